//! Stored data that was changed behind the hub's back is reported, and never passed on.

use super::helpers::*;

/// A hub whose audit has six records.
async fn audited() -> Hub {
    let (hub, coder, reviewer) = pair().await;
    for _ in 0..3 {
        reviewer.ack(&coder.send("reviewer", "").await).await;
    }
    hub
}

async fn drop_triggers(hub: &Hub) {
    let table = if hub.postgres_url().is_some() { " ON audit" } else { "" };
    hub.sql(&format!("DROP TRIGGER audit_never_changes{table}; DROP TRIGGER audit_is_only_pruned{table}"))
        .await
        .unwrap();
}

#[tokio::test]
async fn triggers_refuse_to_change_or_remove_a_record() {
    let hub = audited().await;
    let engines_own = match hub.postgres_url() {
        Some(_) => "TRUNCATE audit",
        None => "INSERT OR REPLACE INTO audit SELECT * FROM audit WHERE seq = 4",
    };
    for statement in ["UPDATE audit SET outcome = 'expired'", "DELETE FROM audit WHERE seq = 6", engines_own] {
        assert_has(hub.sql(statement).await.expect_err(statement), "audit records");
    }
    assert_like(&hub.admin.get("audit/verify").await.is(200), json!({ "ok": true, "records": 6 }));
}

#[tokio::test]
async fn verify_names_the_first_record_that_was_edited_removed_or_moved() {
    let swap = "UPDATE audit SET seq = -seq WHERE seq IN (4, 5); UPDATE audit SET seq = 9 + seq WHERE seq < 0";
    let hide_start = "UPDATE head SET pruned_seq = 2, pruned_hash = (SELECT hash FROM audit WHERE seq = 2);
                      DELETE FROM audit WHERE seq <= 2";
    for (statement, seq) in [
        ("UPDATE audit SET outcome = 'expired' WHERE seq = 4", 4),
        ("UPDATE audit SET class = 'demo:' || class WHERE seq >= 5", 5),
        ("DELETE FROM audit WHERE seq = 3", 3),
        ("DELETE FROM audit WHERE seq > 4", 5),
        (swap, 4),
        (hide_start, 2),
        ("UPDATE audit SET nth = nth + 100 WHERE seq = 6", 6),
    ] {
        let mut hub = audited().await;
        hub.stop().await;
        drop_triggers(&hub).await;
        hub.sql(statement).await.unwrap();
        let verified = hub.run(&["audit", "verify"]).await;
        assert_eq!(verified.code, Some(1), "{statement}");
        assert_has(verified.stdout, &format!("record {seq} "));
    }
}

#[tokio::test]
async fn a_prune_does_not_hide_a_broken_record() {
    let hub = audited().await;
    drop_triggers(&hub).await;
    hub.sql("UPDATE audit SET actor = 'someone' WHERE seq = 4").await.unwrap();
    hub.admin.advance(DAY * 181).await;
    assert_has(hub.run(&["audit", "prune"]).await.failure(), "record 4 ");
    assert_like(&hub.admin.get("audit/verify").await.is(200), json!({ "ok": false, "bad_seq": 4 }));
}

#[tokio::test]
async fn an_altered_body_is_named_never_signed_and_its_sender_is_told() {
    let (mut hub, coder, reviewer) = pair().await;
    let (altered, whole) = (coder.send("reviewer", "Pay 10").await, coder.send("reviewer", "Hello").await);
    hub.stop().await;
    hub.sql("UPDATE contents SET json = replace(json, 'Pay 10', 'Pay 99')").await.unwrap();
    assert_has(hub.run(&["audit", "verify"]).await.failure(), &altered);

    hub.restart().await;
    let page = reviewer.get("mailbox").await.is(200);
    assert_like(&page, json!({ "items": [{ "task_id": whole }], "damaged": [altered] }));
    assert_like(&coder.notices().await, json!([{ "task_id": altered, "state": "failed" }]));
    coder.act(&altered, "retry").await.refused(404, "TASK_NOT_FOUND");
}

#[tokio::test]
async fn an_altered_result_is_named_by_verify() {
    let (mut hub, coder, reviewer) = pair().await;
    let id = coder.send("reviewer", "How much?").await;
    reviewer.post(&format!("tasks/{id}/result"), json!({ "state": "completed", "result": 10 })).await.is(202);
    hub.stop().await;
    hub.sql("UPDATE reports SET result = '99'").await.unwrap();
    assert_has(hub.run(&["audit", "verify"]).await.failure(), &id);
}

#[tokio::test]
async fn a_letter_whose_row_cannot_be_read_holds_up_no_other() {
    let (mut hub, coder, reviewer) = pair().await;
    let hurried = json!({ "to": "reviewer", "content": { "body": "", "deadline": "1h" } });
    coder.submit(hurried.clone()).await;
    let (timed, waiting) = (coder.submit(hurried).await, coder.send("reviewer", "").await);
    hub.stop().await;
    hub.sql("UPDATE letters SET priority = 'soup' WHERE id = (SELECT min(id) FROM letters)").await.unwrap();
    hub.restart().await;
    hub.admin.advance(HOUR).await;
    assert_eq!(coder.task(&timed).await["state"], "failed");
    assert_eq!(reviewer.mail("").await.each("task_id"), [waiting]);
}

#[tokio::test]
async fn a_truncated_or_missing_file_is_refused_and_never_replaced_by_an_empty_one() {
    let (mut hub, coder, _) = pair_on(Hub::with().on_sqlite()).await;
    coder.send("reviewer", &"x".repeat(100_000)).await;
    hub.stop().await;
    let (file, whole) = (hub.sqlite_file(), std::fs::read(hub.sqlite_file()).unwrap());
    for kept in [Some(whole.len() - 4096), Some(4096), Some(100), Some(0), None] {
        kept.map_or_else(|| std::fs::remove_file(&file), |length| std::fs::write(&file, &whole[..length])).unwrap();
        for command in [&["--hub"][..], &["audit", "verify"]] {
            assert_has(hub.run(command).await.failure(), "kizuna.db");
        }
        assert_eq!(std::fs::read(&file).ok().map(|bytes| bytes.len()), kept);
    }
}

//! Reading, exporting and pruning the audit, and erasing old content.

use sha2::{Digest, Sha256};

use super::helpers::*;

/// Sends a task, and ends its delivery with an ack or a cancel.
async fn settled(coder: &Agent, reviewer: &Agent, delivered: bool) -> String {
    let id =
        coder.submit(json!({ "to": "reviewer", "content": { "title": "Private title", "body": "Private" } })).await;
    match delivered {
        true => reviewer.report(&id, "completed", "Private answer").await.is(202),
        false => coder.act(&id, "cancel").await.is(200),
    };
    id
}

async fn whole_chain(hub: &Hub) -> Value {
    json_lines(&hub.admin.get("audit/export?type=all&include_demo=all").await.text)
}

/// Recomputes every hash from the exported members alone, and gives the last.
fn follow_chain(mut previous: Vec<u8>, records: &Value) -> String {
    for record in records.list() {
        let text = |key: &str| record[key].as_str().unwrap_or_default().as_bytes().to_vec();
        let number = |key: &str| record[key].as_i64().unwrap().to_be_bytes().to_vec();
        let time = |key: &str| record[key].as_str().map_or(0, millis).to_be_bytes().to_vec();
        let demo = if record["is_demo"] == true { &b"demo:"[..] } else { b"" };
        let class = [demo, &text(if record["type"] == "outcome" { "outcome" } else { "type" })].concat();
        let numbers = [number("seq"), time("dequeued_at"), time("enqueued_at"), number("attempt_count")];
        let names = ["task_id", "from", "to", "outcome"].map(text);
        let rest = [record["attempts"].to_string().into(), text("note"), hex::decode(text("content_digest")).unwrap()];
        let parts = [&[b"kizuna-audit-1".to_vec(), previous][..], &numbers, &[class], &names, &rest].concat();
        let hash = parts
            .iter()
            .fold(Sha256::new(), |hash, part| hash.chain_update((part.len() as u64).to_be_bytes()).chain_update(part));
        previous = hash.finalize().to_vec();
        assert_eq!(record["hash"], hex::encode(&previous), "{record}");
    }
    hex::encode(previous)
}

#[tokio::test]
async fn filters_and_pages_agree_with_their_totals_and_with_the_export() {
    let (hub, coder, reviewer) = pair().await;
    let mut ids = Vec::new();
    for delivered in [true, false, true, true, false] {
        ids.push(settled(&coder, &reviewer, delivered).await);
        hub.admin.advance(DAY * 2).await;
    }
    let all = hub.admin.get("audit").await.is(200);
    assert_like(&all, json!({ "total": 5, "demo_total": 0, "limit": 50, "offset": 0, "include_demo": "false" }));
    assert_like(&all["items"][0], json!({ "from": coder.id, "to": reviewer.id, "is_demo": false }));
    assert_members(&all["items"][0], "log_id enqueued_at outcome attempt_count attempts content_digest note");
    let at = |n: usize| all["items"][4 - n]["dequeued_at"].str();
    for (query, expected) in [
        ("outcome=&from=&to=".to_owned(), &[0, 1, 2, 3, 4][..]),
        ("outcome=cancelled".to_owned(), &[1, 4]),
        ("outcome=expired".to_owned(), &[]),
        (format!("from={}&to={}", at(1), at(3)), &[1, 2, 3]),
        (format!("from={}&to={}", at(3), at(1)), &[]),
        (format!("from={0}&to={0}", &at(2)[..10]), &[2]),
        (format!("outcome=delivered_confirmed&from={}", at(1)), &[2, 3]),
        ("include_demo=only".to_owned(), &[]),
    ] {
        let mut expected: Vec<&str> = expected.iter().map(|n| &*ids[*n]).collect();
        let exported = json_lines(&hub.admin.get(&format!("audit/export?{query}")).await.text);
        assert_eq!(exported.each("task_id"), expected, "{query}");
        expected.reverse();
        let page = hub.admin.get(&format!("audit?{query}&limit=2&offset=1")).await.is(200);
        assert_eq!(page["total"], expected.len(), "{query}");
        assert_eq!(page["items"].each("task_id"), Vec::from_iter(expected.into_iter().skip(1).take(2)), "{query}");
    }
}

#[tokio::test]
async fn an_export_longer_than_a_page_is_whole_and_its_chain_can_be_recomputed_by_anyone() {
    let (hub, coder, reviewer) = pair_on(open()).await;
    hub.anonymous().post("/demo/run", json!({})).await.is(201);
    settled(&coder, &reviewer, true).await;
    hub.lift_limits().await;
    for _ in 0..21 {
        let ids = futures_util::future::join_all((0..100).map(|_| coder.send("reviewer", ""))).await;
        reviewer.post("mailbox/ack", json!({ "task_ids": ids })).await.is(200);
    }
    let (chain, verdict) = (whole_chain(&hub).await, hub.run(&["audit", "verify", "--json"]).await.json());
    assert_like(
        &verdict,
        json!({ "ok": true, "records": chain.list().len(), "head_hash": follow_chain(vec![0; 32], &chain) }),
    );
    assert_eq!(hub.admin.get("audit/verify").await.is(200), verdict);
    assert!(json_lines(&hub.run(&["audit", "export"]).await.ok()) == chain);
    assert!(!chain.to_string().contains("Private"));
}

#[tokio::test]
async fn a_csv_export_has_the_originals_form_and_no_cell_is_a_formula() {
    let (hub, _, reviewer) = pair().await;
    hub.set(json!({ "content_minimized": false })).await;
    for from in ["=1+1", "@SUM(A1)", " -2", "$(id)"] {
        let request = json!({ "to": "reviewer", "from": from, "content": { "body": "", "title": "a \"b\",\n=c" } });
        reviewer.ack(&hub.admin.submit(request).await).await;
    }
    let export = hub.admin.get("audit/export?format=csv").await;
    assert_eq!(export.header("content-type"), "text/csv; charset=utf-8");
    let filename = export.header("content-disposition").strip_prefix("attachment; filename=\"kizuna-audit-").unwrap();
    assert!(!filename.strip_suffix(".csv\"").unwrap().contains([':', '.']));
    let header =
        "log_id,task_id,from,to,enqueued_at,dequeued_at,outcome,attempt_count,attempts_json,content_digest,note";
    assert!(export.text.starts_with(&format!("{header}\n\"AL-")) && !export.text.contains('\r'), "{}", export.text);

    let rows: Vec<_> = csv::Reader::from_reader(export.text.as_bytes()).records().map(Result::unwrap).collect();
    assert_eq!(Vec::from_iter(rows.iter().map(|row| &row[2])), ["'=1+1", "'@SUM(A1)", "' -2", "$(id)"]);
    assert_eq!(&rows[0][10], "title: a \"b\",\n=c");
    assert_eq!(hub.run(&["audit", "export", "--format", "csv", "--type", "outcome"]).await.ok(), export.text);
    assert_eq!(hub.admin.get("audit/export").await.header("content-type"), "application/x-ndjson; charset=utf-8");
}

#[tokio::test]
async fn what_the_admin_does_is_recorded_without_its_secrets() {
    let hub = Hub::start().await;
    let (coder, admin) = (hub.agent("coder").await, &hub.admin);
    let invite = admin.post("invites", json!({})).await.is(201);
    admin.delete(&format!("invites/{}", invite["invite_id"].str())).await.is(200);
    hub.set(json!({ "jitter_s": 1 })).await;
    let id = coder.send("coder", "").await;
    admin.act(&id, "cancel").await.is(200);
    admin.act(&id, "retry").await.is(200);
    admin.patch("agents/coder", json!({ "enabled": false })).await.is(200);
    admin.raw("agents/coder/revoke", "").await.is(200);
    admin.delete("agents/coder").await.is(200);

    let export = admin.get("audit/export?type=admin").await.text;
    let actions = "agent.join invite.create invite.revoke settings.update task.cancel task.retry agent.update agent.revoke agent.remove";
    assert_eq!(json_lines(&export).each("outcome"), Vec::from_iter(actions.split(' ')));
    assert_eq!(json_lines(&export).each("from"), ["admin"; 9]);
    for secret in [invite["token"].str(), &coder.secret, coder.token.as_ref().unwrap()] {
        assert!(!export.contains(secret));
    }
}

#[tokio::test]
async fn only_a_prune_removes_records_never_within_the_retention_and_the_rest_still_verifies() {
    let (hub, coder, reviewer) = pair().await;
    let old = settled(&coder, &reviewer, false).await;
    let before = whole_chain(&hub).await;
    hub.admin.advance(DAY * 179).await;
    let recent = settled(&coder, &reviewer, false).await;
    assert_eq!(hub.run(&["audit", "prune", "--json"]).await.json()["removed"], 0);
    assert_has(hub.run(&["audit", "prune", "--older-than-days", "179"]).await.failure(), "audit_retention_days");

    hub.admin.advance(DAY * 2).await;
    assert_eq!(hub.admin.items("audit").await.each("task_id"), [&*recent, &old]);
    assert_eq!(hub.run(&["audit", "prune", "--json"]).await.json()["removed"], before.list().len());
    assert_like(&hub.admin.get("audit").await.is(200), json!({ "total": 1, "items": [{ "task_id": recent }] }));
    let (after, cut) = (whole_chain(&hub).await, before.list().last().unwrap()["hash"].str());
    assert_has(after.list().last().unwrap()["note"].str(), cut);
    assert_has(hub.run(&["audit", "verify"]).await.ok(), &follow_chain(hex::decode(cut).unwrap(), &after));
}

/// Everything that the two parties can still fetch.
async fn all_they_see(agents: [&Agent; 2], id: &str) -> String {
    let mut seen = String::new();
    for agent in agents {
        for path in [&format!("tasks/{id}"), &format!("tasks/{id}/result"), "mailbox?view=all", "me/tasks"] {
            seen += &agent.get(path).await.is(200).to_string();
        }
    }
    seen
}

#[tokio::test]
async fn content_is_erased_thirty_days_after_its_last_letter_was_read() {
    let (hub, coder, reviewer) = pair().await;
    let id = settled(&coder, &reviewer, true).await;
    hub.admin.advance(DAY * 45).await;
    assert!(coder.ack(coder.mail("").await[0]["task_id"].str()).await);
    hub.admin.advance(DAY * 29).await;
    assert_has(all_they_see([&coder, &reviewer], &id).await, "Private answer");

    hub.admin.advance(DAY).await;
    let seen = all_they_see([&coder, &reviewer], &id).await;
    assert!(!seen.contains("Private"), "{seen}");
    assert_like(&coder.task(&id).await, json!({ "state": "completed", "report": { "erased": true } }));
    assert_like(&coder.get("mailbox?view=all").await.is(200), json!({ "items": [], "total": 0 }));
    hub.run(&["audit", "verify"]).await.ok();
    // A backup copies rows, so it holds exactly what the store still has.
    hub.run(&["backup", "rows.db"]).await.ok();
    assert!(!String::from_utf8_lossy(&std::fs::read(hub.machine.path("project/rows.db")).unwrap()).contains("Private"));
}

#[tokio::test]
async fn content_stays_while_minimising_is_off() {
    let (hub, coder, reviewer) = pair().await;
    hub.set(json!({ "content_minimized": false })).await;
    let id = settled(&coder, &reviewer, true).await;
    coder.ack(coder.mail("").await[0]["task_id"].str()).await;
    for _ in 0..3 {
        hub.admin.advance(DAY * 31).await;
    }
    assert_has(all_they_see([&coder, &reviewer], &id).await, "Private answer");
}

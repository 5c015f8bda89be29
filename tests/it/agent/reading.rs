//! The inbox: nothing is consumed unseen, and everything can be reached.

use super::pair;
use crate::support::*;

#[tokio::test]
async fn letters_wait_for_a_client_that_ignores_notifications() {
    let (machine, mut coder, mut reviewer) = pair().await;
    let bodies: Vec<String> = (0..10).map(|n| format!("Letter {n}")).collect();
    for body in &bodies {
        coder.send("reviewer", body).await;
    }
    machine.local_hub().advance(std::time::Duration::from_secs(3)).await;
    let listing = reviewer.call("directory", json!({})).await;
    assert_eq!(listing["unread"], 10, "any result shows the count");
    assert_has(listing["next"].str(), "kizuna_inbox");

    let mail = reviewer.inbox().await;
    assert_eq!(mail["letters"].each("body"), bodies);
    assert_eq!((&mail["unread"], &mail["remaining"]), (&json!(0), &json!(0)));
    assert_eq!(reviewer.inbox().await["letters"], json!([]));
    let older = reviewer.call("inbox", json!({ "all": true, "limit": 2, "offset": 1 })).await;
    assert_eq!(
        (older["letters"].each("body"), &older["remaining"]),
        (vec![json!("Letter 8"), json!("Letter 7")], &json!(7))
    );
}

#[tokio::test]
async fn a_task_that_was_read_is_still_open_after_a_crash() {
    let (machine, mut coder, mut reviewer) = pair().await;
    let id = coder.send("reviewer", "Review the parser\nIt is long.").await;
    reviewer.inbox().await;
    coder.call("task", json!({ "task_id": id })).await;
    until("the ack lands", async || (machine.local_hub().task(&id).await["finalized"] == true).then_some(())).await;
    reviewer.kill().await;

    let mut reviewer = Mcp::joined(&machine, "reviewer").await;
    let mail = reviewer.inbox().await;
    assert_eq!(
        (mail["open"].each("task_id"), mail["open"].each("title")),
        (vec![json!(id)], vec![json!("Review the parser")])
    );
    assert_eq!(
        reviewer.call("inbox", json!({ "letter_id": id })).await["letters"].each("body"),
        ["Review the parser\nIt is long."]
    );
}

#[tokio::test]
async fn a_cancelled_wait_ends_and_consumes_nothing() {
    let (machine, mut coder, mut reviewer) = pair().await;
    let waiting = reviewer.begin("inbox", json!({ "wait": 40 })).await;
    machine.local_hub().until_waiting(1).await;
    reviewer.notify("notifications/cancelled", json!({ "requestId": waiting })).await;
    machine.local_hub().until_waiting(0).await;

    coder.send("reviewer", "Still here").await;
    let reading = reviewer.begin("inbox", json!({})).await;
    assert_eq!(reviewer.finish(reading).await["letters"].each("body"), ["Still here"]);
    // Some hosts cancel a call that has already succeeded, which must undo nothing.
    reviewer.notify("notifications/cancelled", json!({ "requestId": reading })).await;
    assert_eq!(reviewer.inbox().await["letters"], json!([]));
}

#[tokio::test]
async fn a_server_whose_host_leaves_in_mid_wait_exits_and_consumes_nothing() {
    let (machine, mut coder, mut reviewer) = pair().await;
    reviewer.begin("inbox", json!({ "wait": 40 })).await;
    machine.local_hub().until_waiting(1).await;
    reviewer.close().await;
    coder.send("reviewer", "Later").await;
    assert_eq!(Mcp::joined(&machine, "reviewer").await.inbox().await["letters"].each("body"), ["Later"]);
}

/// Text that is awkward for JSON, numbered so that a piece out of place shows.
fn long_text(bytes: usize) -> String {
    let mut text = String::new();
    while text.len() < bytes {
        text += &format!("{} \"絆\" \\ 😀\u{1}\r\n", text.len());
    }
    text
}

#[tokio::test]
async fn every_page_fits_and_all_text_can_be_reached() {
    let (_machine, mut coder, mut reviewer) = pair().await;
    let mut bodies: Vec<String> = (0..40).map(|n| format!("{n} {}", "x".repeat(4_096))).collect();
    bodies.insert(17, long_text(200_000));
    for body in &bodies {
        coder.send("reviewer", body).await;
    }

    let mut read: Vec<String> = Vec::new();
    while read.len() < bodies.len() {
        let page = reviewer.inbox().await;
        for letter in page["letters"].list() {
            let (mut body, mut next) = (letter["body"].str().to_owned(), letter["next_offset"].clone());
            while !next.is_null() {
                let rest = reviewer.call("inbox", json!({ "letter_id": letter["letter_id"], "offset": next })).await["letters"][0].take();
                (body, next) = (body + rest["body"].str(), rest["next_offset"].clone());
            }
            read.push(body);
        }
        assert_eq!(page["remaining"], bodies.len() - read.len());
    }
    assert!(read == bodies);
}

#[tokio::test]
async fn a_long_answer_is_read_in_pieces() {
    let (_machine, mut coder, mut reviewer) = pair().await;
    let (id, message) = (coder.send("reviewer", "Say a lot").await, long_text(100_000));
    reviewer.call("reply", json!({ "task_id": id, "message": message, "result": "[1, 2]" })).await;
    assert_has(coder.call("task", json!({})).await["next"].str(), "too long");

    let (mut whole, mut next) = (String::new(), json!(0));
    while !next.is_null() {
        let piece = coder.call("task", json!({ "task_id": id, "offset": next })).await;
        (whole, next) = (whole + piece["message"].str(), piece["next_offset"].clone());
    }
    assert!(whole == format!("{message}\n\nResult (JSON): [1, 2]"));
}

#[tokio::test]
async fn a_large_directory_is_paged_within_the_budget() {
    let (machine, mut coder, _reviewer) = pair().await;
    for n in 0..30 {
        machine
            .local_hub()
            .post("agents", json!({ "name": format!("agent {n}"), "capabilities": "翻".repeat(2_000) }))
            .await
            .is(201);
    }
    let mut names = Vec::new();
    while names.len() < 32 {
        let page = coder.call("directory", json!({ "offset": names.len() })).await;
        assert!(page["total"] == 32 && !page["agents"].list().is_empty());
        names.extend(page["agents"].each("name"));
    }
    assert_eq!([&names[0], &names[31]], ["agent 29", "coder"]);
}

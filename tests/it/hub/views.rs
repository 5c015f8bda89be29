//! Unread mail is mostly served from memory and the rest from the database, and the two never differ.

use super::helpers::*;

fn ids(items: &[&Value]) -> Vec<String> {
    items.iter().map(|item| item["task_id"].str().to_owned()).collect()
}

#[tokio::test]
async fn the_unread_view_is_always_the_pending_part_of_the_whole_mailbox() {
    let (_hub, coder, reviewer) = pair().await;
    let (mut random, mut sent, mut most_unread) = (fastrand::Rng::with_seed(7), Vec::<String>::new(), 0);
    for step in 0..160 {
        let some = random.choice(&sent).cloned().unwrap_or_default();
        match (step, random.u8(0..8)) {
            // The reader falls behind, and then catches up.
            (60, _) => sent.extend(futures_util::future::join_all((0..70).map(|_| coder.send("reviewer", "x"))).await),
            (70, _) => drop(reviewer.post("mailbox/ack", json!({ "task_ids": sent[..sent.len() - 3] })).await.is(200)),
            (0, _) | (_, 0..3) => sent.push(coder.send("reviewer", &format!("letter {step}")).await),
            (_, 3) => drop(reviewer.ack(&some).await),
            (_, 4) => drop(reviewer.post("mailbox/ack", json!({ "task_ids": [some], "read": false })).await.is(200)),
            (_, 5) => drop(coder.post(&format!("tasks/{some}/cancel"), json!({})).await),
            (_, 6) => drop(reviewer.report(&some, "completed", "Done").await),
            _ => drop(reviewer.post(&format!("tasks/{some}/claim"), json!({})).await),
        }

        let page = async |query: &str| reviewer.get(&format!("mailbox?limit=500&{query}")).await.is(200);
        let (all, unread, open) = (page("view=all").await, page("view=unread").await, page("view=open").await);
        let pending = Vec::from_iter(all["items"].list().iter().rev().filter(|item| item["state"] == "pending"));
        let shown = Vec::from_iter(unread["items"].list());
        assert_eq!(ids(&shown), ids(&pending), "step {step}");
        assert_eq!((&unread["total"], &unread["open_total"]), (&json!(pending.len()), &open["total"]), "step {step}");
        for (shown, stored) in shown.iter().zip(&pending) {
            assert_eq!((&shown["payload"], &shown["task_state"]), (&stored["payload"], &stored["task_state"]));
        }
        if let Some(first) = pending.first() {
            let rest = page(&format!("view=unread&after={}&offset=1", first["seq"])).await;
            assert_eq!(ids(&Vec::from_iter(rest["items"].list())), ids(pending.get(2..).unwrap_or_default()));
        }
        most_unread = most_unread.max(pending.len());
    }
    assert!(most_unread > 64);
}

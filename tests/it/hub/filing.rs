//! On SQLite, letters enter their indexes in bulk. Nobody can tell which have.

use super::helpers::*;

/// A hub with six tasks, every other one urgent, and their ids.
async fn six_tasks() -> (Hub, Agent, Agent, Vec<String>) {
    let (hub, coder, reviewer) = pair_on(Hub::with().on_sqlite()).await;
    let mut ids = Vec::new();
    for priority in ["normal", "high"].repeat(3) {
        let content = json!({ "body": "Review this", "priority": priority, "deadline": "1h" });
        ids.push(coder.submit(json!({ "to": "reviewer", "content": content })).await);
    }
    (hub, coder, reviewer, ids)
}

#[tokio::test]
async fn lists_are_the_same_however_many_letters_are_filed() {
    let (hub, coder, reviewer, ids) = six_tasks().await;
    let lists: [(&Api, _, _, _); 6] = [
        (&hub.admin, "tasks", "items", [5, 3, 1, 4, 2, 0]),
        (&coder, "tasks", "items", [5, 3, 1, 4, 2, 0]),
        (&reviewer, "tasks", "items", [5, 3, 1, 4, 2, 0]),
        (&hub.admin, "letters?view=waiting", "items", [5, 4, 3, 2, 1, 0]),
        (&reviewer, "mailbox?view=all", "items", [5, 4, 3, 2, 1, 0]),
        (&coder, "me/tasks", "unfinished", [0, 1, 2, 3, 4, 5]),
    ];
    for filed in [0, 3, 6] {
        hub.file_only(filed).await;
        for (caller, path, member, order) in lists {
            let page = caller.get(path).await.is(200);
            let shown = Vec::from_iter(page[member].list().iter().map(|item| item["task_id"].str()));
            assert_eq!(shown, order.map(|place| &ids[place]), "{path} with {filed} filed");
        }
    }
}

#[tokio::test]
async fn deadlines_pass_however_many_letters_are_filed() {
    for filed in [0, 3, 6] {
        let (hub, coder, _, ids) = six_tasks().await;
        hub.file_only(filed).await;
        hub.admin.advance(2 * HOUR).await;
        for id in &ids {
            assert_eq!(coder.task(id).await["state"], "failed", "with {filed} filed");
        }
    }
}

#[tokio::test]
async fn what_a_burst_leaves_unfiled_is_filed_with_no_further_letter() {
    let (hub, coder, _) = pair_on(Hub::with().on_sqlite()).await;
    futures_util::future::join_all((0..100).map(|_| coder.send("reviewer", "x"))).await;
    hub.file_only(0).await;
    hub.admin.advance(SECOND).await;
    let file = rusqlite::Connection::open(hub.sqlite_file()).unwrap();
    assert_eq!(file.query_one("SELECT sum(filed) FROM letters", [], |row| row.get(0)), Ok(100));
}

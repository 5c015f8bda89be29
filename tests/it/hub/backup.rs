//! `kizuna backup` of a running hub, and its restore.

use std::{cell::RefCell, os::unix::fs::PermissionsExt};

use super::helpers::*;

#[tokio::test]
async fn a_backup_taken_under_load_restores_agents_mail_keys_and_the_audit() {
    let (mut hub, coder, reviewer) = pair().await;
    hub.lift_limits().await;
    let kept = coder.keyed("k", "tasks", &letter("reviewer", "Kept")).await.is(202);
    let answered = RefCell::new(Vec::new());
    let load = async {
        loop {
            let id = reviewer.send("coder", "").await;
            coder.report(&id, "completed", "").await.is(202);
            answered.borrow_mut().push(id);
        }
    };
    let backup = async {
        let last = until("there is load", async || answered.borrow().last().cloned()).await;
        (last, hub.run(&["backup", "hub.backup", "--json"]).await.json())
    };
    let (answered_before, backed_up) = tokio::select! { done = backup => done, () = load => unreachable!() };
    assert_eq!(backed_up["audit"]["ok"], true);
    assert_eq!(hub.machine.path("project/hub.backup").metadata().unwrap().permissions().mode() & 0o777, 0o600);
    coder.send("reviewer", "After the backup").await;

    hub.kill().await;
    match hub.postgres_url() {
        Some(url) => hub.options.database_url = Some(Hub::new_database(url).await),
        None => std::fs::write(hub.sqlite_file(), "ruined").unwrap(),
    }
    hub.run(&["backup", "--restore", "hub.backup"]).await.ok();
    hub.restart().await;
    assert_eq!(hub.admin.get("audit/verify").await.is(200), backed_up["audit"]);
    assert_eq!(coder.keyed("k", "tasks", &letter("reviewer", "Kept")).await.is(202), kept);
    assert_eq!(reviewer.task(&answered_before).await["state"], "completed");
    let mut mail = reviewer.mail("limit=500").await.each("/content/body");
    mail.retain(Value::is_string);
    assert_eq!(mail, ["Kept"]);
    assert_eq!(hub.admin.get("settings").await.is(200)["settings"]["mailbox_limit"], 0);
}

#[tokio::test]
async fn neither_a_backup_nor_a_restore_destroys_what_is_there() {
    let (mut hub, coder, reviewer) = pair().await;
    hub.run(&["backup", "hub.backup"]).await.ok();
    let id = coder.send("reviewer", "Newer than the backup").await;
    assert_has(hub.run(&["backup", "hub.backup"]).await.failure(), "exists");
    assert_has(hub.run(&["backup", "--restore", "hub.backup"]).await.failure(), "already");

    hub.stop().await;
    std::fs::write(hub.machine.path("project/notes.txt"), "Not a backup. ".repeat(100)).unwrap();
    for file in ["notes.txt", "missing"] {
        assert_has(hub.run(&["backup", "--restore", file]).await.failure(), file);
    }
    hub.restart().await;
    assert_eq!(reviewer.mail("").await.each("task_id"), [id]);
}

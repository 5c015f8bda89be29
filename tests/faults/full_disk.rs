//! The storm's full disk is a limit on file size. This one is real: 8 MiB of tmpfs, in a mount namespace of its own.

use std::process::Stdio;

use reqwest::Method;
use tokio::io::AsyncReadExt;

use crate::support::*;

#[tokio::test]
#[ignore = "needs user and mount namespaces"]
async fn a_hub_on_a_full_file_system_loses_nothing_and_recovers() {
    let machine = Sandbox::new();
    let disk = machine.folder("disk");
    let mount = "mount -t tmpfs -o size=8m none \"$1\" && head -c 5M /dev/zero >\"$1/ballast\" && echo && exec cat";
    let mut holder = machine.program("unshare");
    holder.args(["--map-root-user", "--mount", "sh", "-c", mount, "sh"]).arg(&disk);
    let mut holder = holder.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    holder.stdout.take().unwrap().read_u8().await.expect("the file system is mounted");
    let (pid, disk) = (holder.id().unwrap(), disk.display());
    let inside = format!(
        "exec nsenter -t {pid} --user --mount --preserve-credentials kizuna --hub --db-path '{disk}/kizuna.db'"
    );
    let mut hub = HubOptions { shell_setup: Some(inside), ..Hub::with().on_sqlite() }.start().await;
    let (coder, reviewer) = (hub.agent("coder").await, hub.agent("reviewer").await);

    let send = async |number: usize| {
        let letter = json!({ "to": "reviewer", "content": { "body": "x".repeat(20_000) } });
        Reply::to(coder.request(Method::POST, "tasks").header("idempotency-key", number).json(&letter)).await
    };
    let mut accepted = Vec::new();
    let refused = loop {
        match send(accepted.len()).await {
            reply if reply.status == 202 => accepted.push(reply.is(202)["task_id"].take()),
            reply => break reply,
        }
    };
    assert_has(refused.refused(503, "UNAVAILABLE"), "disk is full");
    assert!(accepted.len() > 10);

    // Killed and started again with no room, it still shows all that it has acknowledged.
    hub.restart().await;
    assert_eq!(reviewer.mail("limit=500").await.each("task_id"), accepted);
    std::fs::remove_file(format!("/proc/{pid}/root{disk}/ballast")).unwrap();
    accepted.push(send(accepted.len()).await.is(202)["task_id"].take());
    assert_eq!(reviewer.mail("limit=500").await.each("task_id"), accepted);
    assert_eq!(hub.admin.get("audit/verify").await.is(200)["ok"], true);
}

//! A kill leaves the page cache whole, so it cannot show a missing sync. A trace of system calls can: each letter's id
//! must have been written to the log, and the log synced, before that id first goes out in a promise.

use std::{
    collections::{HashMap, HashSet},
    path::Path,
};

use futures_util::future::join_all;
use nix::sys::signal::Signal;
use reqwest::Method;

use crate::{
    letterbox::{Letterbox, join, pending},
    process::kizuna_after,
    support::*,
};

/// With `-D` the traced program itself is our child. Strings are shown whole, however large a write is.
const TRACED: &str = "exec strace -D -f -y -s 16777216 -o \"$HOME/trace\" \
                      -e trace=pwrite64,pwritev,pwritev2,write,writev,sendto,sendmsg,fsync,fdatasync kizuna";

/// A text that is stored with a letter, and one that only its promise holds.
struct Promise {
    stored: String,
    said: [String; 2],
}

/// The promises that went out before their sync had ended, or never.
fn broken<'a>(trace: &str, log: &str, promises: &'a [Promise]) -> Vec<&'a str> {
    let (mut written, mut synced, mut judged) = (HashSet::new(), HashSet::new(), HashMap::new());
    // A call that another thread interrupts has two lines. A write counts from its end, and a sync for what came before its start.
    let (mut writing, mut syncing) = (HashMap::new(), HashMap::new());
    for (thread, call) in trace.lines().filter_map(|line| line.split_once(' ')) {
        let (target, _) = call.split_once('>').unwrap_or_default();
        let named = |is_named: &dyn Fn(&Promise) -> bool| {
            Vec::from_iter((0..promises.len()).filter(|n| is_named(&promises[*n])))
        };
        if target.ends_with(log) && target.contains("sync(") {
            syncing.insert(thread, written.clone());
        } else if target.ends_with(log) {
            writing.insert(thread, named(&|promise| call.contains(&promise.stored)));
        } else if target.contains("<socket:") {
            for promise in named(&|promise| promise.said.iter().all(|part| call.contains(part))) {
                judged.entry(promise).or_insert(synced.contains(&promise));
            }
        }
        if !call.ends_with("<unfinished ...>") {
            written.extend(writing.remove(thread).unwrap_or_default());
            synced.extend(syncing.remove(thread).filter(|_| call.ends_with("= 0")).unwrap_or_default());
        }
    }
    (0..promises.len()).filter(|n| judged.get(n) != Some(&true)).map(|n| &*promises[n].stored).collect()
}

/// Checks the trace of a process that has been told to stop, and that the check would notice missing syncs.
async fn check(trace: &Path, pid: u32, log: &str, promises: &[Promise]) {
    let has_ended =
        |trace: &String| trace.lines().any(|line| line.starts_with(&format!("{pid} ")) && line.contains("+++ exited"));
    let trace = until("the trace is whole", async || std::fs::read_to_string(trace).ok().filter(has_ended)).await;
    assert_eq!(broken(&trace, log, promises), [""; 0]);
    let unsynced: Vec<&str> = trace.lines().filter(|line| !line.contains("sync(")).collect();
    assert_eq!(broken(&unsynced.join("\n"), log, promises).len(), promises.len());
    println!("{} promises, each after a sync of {log}", promises.len());
}

#[tokio::test]
async fn the_hub_syncs_each_letter_and_report_before_it_says_so() {
    let options = HubOptions { shell_setup: Some(format!("{TRACED} --hub")), ..Hub::with().on_sqlite() };
    let mut hub = options.start().await;
    let (coder, reviewer) = (hub.agent("coder").await, hub.agent("reviewer").await);
    // Many at once, so that they share commits.
    let promises = join_all((0..8).map(async |sender| {
        let mut promises = Vec::new();
        let mut expect =
            |stored: String, said: [&str; 2]| promises.push(Promise { stored, said: said.map(str::to_owned) });
        for round in 0..4 {
            let [sent, over_a2a, reported] =
                ["sent", "a2a", "reported"].map(|what| format!("{what}-{sender}-{round}."));
            let task = coder.send("reviewer", &sent).await;
            expect(sent, ["HTTP/1.1 202", &task]);

            let message = json!({ "messageId": "m", "role": "ROLE_USER", "parts": [{ "text": over_a2a }] });
            let request = coder.request(Method::POST, "/a2a/reviewer/message:send").header("a2a-version", "1.0");
            let reply =
                Reply::to(request.json(&json!({ "message": message, "configuration": { "returnImmediately": true } })));
            expect(over_a2a, ["HTTP/1.1 200", reply.await.is(200)["task"]["id"].str()]);

            let receipt = reviewer.report(&task, "completed", &reported).await.is(202);
            expect(reported, ["HTTP/1.1 202", receipt["relayed"]["task_id"].str()]);
        }
        promises
    }));
    let (promises, pid) = (Vec::from_iter(promises.await.into_iter().flatten()), hub.pid());
    hub.stop().await;
    check(&hub.machine.path("trace"), pid, "kizuna.db-wal", &promises).await;
}

#[tokio::test]
async fn the_box_syncs_each_letter_before_its_receipt_and_each_report_that_it_keeps() {
    let (mut hub, machine) = (Hub::start().await, Sandbox::new());
    join(&hub, &machine, "boxed").await;
    let letterbox = Letterbox::of(kizuna_after(&format!("{TRACED} \"$@\""), &machine), &machine, &[]).await;
    let (coder, mut promises, mut tasks) = (hub.agent("coder").await, Vec::new(), Vec::new());
    let mut expect = |stored: String, said: [&str; 2]| promises.push(Promise { stored, said: said.map(str::to_owned) });

    for number in 0..20 {
        let body = format!("pulled-{number}.");
        tasks.push(coder.send("boxed", &body).await);
        expect(body, ["task_ids", &tasks[number]]);
    }
    until("all are receipted", async || (hub.admin.metric("kizuna_queue_depth").await == 0.0).then_some(())).await;
    let secret = endpoint_secret(&machine);
    hub.kill().await;

    for (number, task) in tasks.iter().enumerate() {
        let (id, body, now) =
            (format!("PUSH-{number:02}"), format!("pushed-{number}."), jiff::Timestamp::now().to_string());
        let envelope = json!({ "task_id": id, "content": { "body": body } }).to_string();
        let push = letterbox.request(Method::POST, "/kizuna/deliver").header("x-kizuna-task-id", &id);
        let signature = kizuna::protocol::signature::sign(&secret, &now, envelope.as_bytes());
        Reply::to(push.header("x-kizuna-timestamp", now).header("x-kizuna-signature", signature).body(envelope))
            .await
            .is(200);
        expect(body, ["HTTP/1.1 200", &id]);

        let message = format!("kept-{number}.");
        letterbox
            .post(&format!("/tasks/{task}/result"), json!({ "state": "completed", "message": message }))
            .await
            .is(202);
        expect(message, ["queued_locally", task]);
    }
    pending(&letterbox, tasks.len()).await;
    let pid = letterbox.pid();
    letterbox.end(Signal::SIGTERM).await;
    check(&machine.path("trace"), pid, "box.db-wal", &promises).await;
}

/// Of a machine's only agent.
fn endpoint_secret(machine: &Sandbox) -> String {
    let mut files = std::fs::read_dir(machine.home.join("agents")).unwrap().map(|file| file.unwrap().path());
    let file = files.find(|file| file.extension().is_some_and(|kind| kind == "json")).unwrap();
    kizuna::files::read_json::<Value>(&file).unwrap().unwrap()["endpoint_secret"].str().to_owned()
}

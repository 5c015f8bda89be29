//! `--exec`

use nix::sys::signal::Signal;

use super::*;

/// Writes the ids of the shell and of a child that ignores SIGTERM, and never ends.
const STUBBORN: &str = "echo $$ >>pids; sh -c 'trap \"\" TERM; echo $$ >>pids; exec sleep 600' & wait";

async fn answer(sender: &Api, body: &str) -> (String, String) {
    let task = ended(sender, &sender.send("worker", body).await).await;
    (task["state"].str().to_owned(), task["report"]["message"].str().to_owned())
}

/// A worker that runs each letter as a script, so that one box can show many behaviours.
async fn shell_worker(args: &[&str]) -> (Letterbox, Hub, Agent, Sandbox) {
    let (hub, coder, machine) = scene().await;
    (Letterbox::start(&machine, &[&["--exec", "eval \"$(cat)\""], args].concat()).await, hub, coder, machine)
}

async fn until_tree_is_gone(machine: &Sandbox) {
    for pid in lines(machine, "pids", 2).await {
        until_gone(pid.parse().unwrap()).await;
    }
}

#[tokio::test]
async fn the_letter_reaches_the_command_as_text_only() {
    let (hub, _, machine) = scene().await;
    let (hostile, sender) = ("$(touch hit) `touch hit` '\"; touch hit", hub.agent("$(touch hit)").await);
    let command = r#"printf '%s|' "$KIZUNA_TASK_ID" "$KIZUNA_FROM" "$KIZUNA_FROM_ID" "$KIZUNA_TITLE"; cat"#;
    let _letterbox = Letterbox::start(&machine, &["--exec", command]).await;

    let body = format!("{hostile}\n絆\n");
    let task = sender.submit(json!({ "to": "worker", "content": { "title": hostile, "body": body } })).await;
    let message = format!("{task}|$(touch hit)|{}|{hostile}|{body}", sender.id);
    assert_like(&ended(&sender, &task).await, json!({ "state": "completed", "report": { "message": message } }));
    assert!(!machine.path("project/hit").exists());

    let task = sender.submit(json!({ "to": "worker", "content": { "format": "json", "body": { "n": 1 } } })).await;
    assert!(ended(&sender, &task).await["report"]["message"].str().ends_with(r#"||{"n":1}"#));
}

#[tokio::test]
async fn a_failure_gives_the_end_of_stderr() {
    let (_letterbox, _hub, coder, _machine) = shell_worker(&[]).await;
    assert_eq!(answer(&coder, "echo noise >&2").await, ("completed".into(), String::new()));
    for (script, part) in [("seq 100000 >&2; exit 3", "status: 3"), ("kill -9 $$", "SIGKILL"), ("no-such", "not found")]
    {
        let (state, message) = answer(&coder, script).await;
        assert_eq!(state, "failed");
        assert_has(&message, part);
        assert!(message.len() < 5_000 && message.ends_with("\n100000") == script.starts_with("seq"), "{message}");
    }
}

#[tokio::test]
async fn huge_or_binary_output_is_cut_to_a_message() {
    let (_letterbox, _hub, coder, _machine) = shell_worker(&[]).await;
    assert_eq!(answer(&coder, r"printf 'a\377\000b'").await.1, "a\u{fffd}\0b");
    for source in ["yes", "cat /dev/zero", "cat /dev/urandom"] {
        let (state, message) = answer(&coder, &format!("{source} | head -c 3000000")).await;
        assert_eq!(state, "completed");
        assert!(message.len() > 100_000 && message.ends_with("wrote 3000000 bytes, more than a message holds.]"));
    }
}

#[tokio::test]
async fn a_command_need_not_read_a_large_letter() {
    let (_hub, coder, machine) = scene().await;
    let _letterbox = Letterbox::start(&machine, &["--exec", "printf unread"]).await;
    assert_eq!(answer(&coder, &"x".repeat(500_000)).await, ("completed".into(), "unread".into()));
}

#[tokio::test]
async fn the_commands_own_final_report_wins() {
    let (letterbox, _hub, coder, machine) = shell_worker(&[]).await;
    let script = r#"kizuna reply "$KIZUNA_TASK_ID" Mine --state failed; kizuna directory; echo >>went-on"#;
    assert_eq!(answer(&coder, script).await, ("failed".into(), "Mine".into()));
    lines(&machine, "went-on", 1).await;
    assert_eq!(answer(&coder, "printf next").await.1, "next");
    assert_eq!(coder.mail("").await.each("/content/body/message"), ["Mine", "next"]);
    assert_eq!(letterbox.items("/tasks/pending").await.list(), NOTHING);
}

#[tokio::test]
async fn a_command_is_stopped_at_its_time_limit() {
    let (_letterbox, _hub, coder, machine) = shell_worker(&["--exec-timeout", "2s"]).await;
    let (state, message) = answer(&coder, STUBBORN).await;
    assert_eq!(state, "failed");
    assert_has(message, "time limit of 2s");
    until_tree_is_gone(&machine).await;
}

#[tokio::test]
async fn what_a_command_leaves_behind_ends_with_it() {
    let (_letterbox, _hub, coder, _machine) = shell_worker(&[]).await;
    until_gone(answer(&coder, "sleep 600 & printf $!").await.1.parse().unwrap()).await;
}

#[tokio::test]
async fn a_cancel_kills_the_whole_tree_and_frees_the_worker() {
    let (_letterbox, _hub, coder, machine) = shell_worker(&[]).await;
    let task = coder.send("worker", STUBBORN).await;
    lines(&machine, "pids", 2).await;
    let queued = coder.send("worker", "touch ran").await;
    for task in [&queued, &task] {
        coder.act(task, "cancel").await.is(200);
    }
    until_tree_is_gone(&machine).await;
    assert_eq!(answer(&coder, "ls").await.1, "pids\n");
    assert_eq!(coder.mail("").await.each("kind"), ["result"]);
}

#[tokio::test]
async fn no_more_than_the_limit_run_and_high_priority_goes_first() {
    let (letterbox, _hub, coder, machine) = shell_worker(&["--exec-concurrency", "2"]).await;
    let hold = "echo held >>runs; exec sleep 600";
    let held = [coder.send("worker", hold).await, coder.send("worker", hold).await];
    lines(&machine, "runs", 2).await;
    coder.send("worker", "echo normal >>runs").await;
    coder.submit(json!({ "to": "worker", "content": { "body": "echo high >>runs", "priority": "high" } })).await;
    pending(&letterbox, 2).await;

    coder.act(&held[0], "cancel").await.is(200);
    assert_eq!(lines(&machine, "runs", 4).await, ["held", "held", "high", "normal"]);
    assert_eq!(coder.task(&held[1]).await["state"], "working");
}

#[tokio::test]
async fn a_half_run_task_fails_and_leaves_no_process() {
    for (by, code) in [(Signal::SIGKILL, None), (Signal::SIGTERM, Some(0))] {
        let (letterbox, _hub, coder, machine) = shell_worker(&[]).await;
        let task = coder.send("worker", STUBBORN).await;
        lines(&machine, "pids", 2).await;
        assert_eq!(letterbox.end(by).await, code);
        until_tree_is_gone(&machine).await;

        let _letterbox = Letterbox::start(&machine, &["--exec", "echo $KIZUNA_TASK_ID >>runs"]).await;
        let task = ended(&coder, &task).await;
        assert_eq!(task["state"], "failed");
        assert_has(task["report"]["message"].str(), "may be partly done");
        let next = coder.send("worker", "Next").await;
        assert_eq!(lines(&machine, "runs", 1).await, [next]);
    }
}

#[tokio::test]
async fn two_workers_of_one_agent_run_each_task_once() {
    let ((hub, coder, reviewer), machines) = (pair().await, [Sandbox::new(), Sandbox::new()]);
    let command = format!("echo $KIZUNA_TASK_ID >>'{}'", machines[0].folder("project").join("runs").display());
    let (mut boxes, mut tasks) = (Vec::new(), Vec::new());
    for _ in 0..20 {
        tasks.push(coder.send("reviewer", "Hello").await);
    }
    for machine in &machines {
        write_config(machine, &hub.url, &reviewer, "");
        boxes.push(Letterbox::start(machine, &["--exec", &command]).await);
    }
    for task in &tasks {
        assert_eq!(ended(&coder, task).await["state"], "completed");
    }
    let mut runs = lines(&machines[0], "runs", 20).await;
    runs.sort();
    assert_eq!(runs, tasks);
}

#[tokio::test]
async fn notes_and_guests_run_nothing_unless_the_guest_is_named() {
    let ((hub, coder, reviewer), machine) = (pair_on(open()).await, Sandbox::new());
    write_config(&machine, &hub.url, &reviewer, "");
    let letterbox = Letterbox::start(&machine, &["--exec", "cat >>runs"]).await;
    let stranger = guest(&hub, json!({ "name": "stranger" })).await;
    let left = [stranger.send("reviewer", "unnamed\n").await, coder.submit(note("reviewer", "note\n")).await];
    ended(&coder, &coder.send("reviewer", "invited\n").await).await;
    assert_eq!(pending(&letterbox, 2).await.each("task_id"), left);

    reviewer.patch("me", json!({ "accept_from": ["*", stranger.id] })).await.is(200);
    ended(&stranger, &stranger.send("reviewer", "named\n").await).await;
    assert_eq!(lines(&machine, "runs", 2).await, ["invited", "named"]);
}

#[tokio::test]
async fn tools_inside_see_only_their_task() {
    let (_letterbox, _hub, coder, machine) = shell_worker(&[]).await;
    let other = coder.submit(note("worker", "Not for the command")).await;
    let outside = machine.run(&["send", "coder", "From outside", "--json"]).await.json()["task_id"].take();
    let script = format!(
        "kizuna send coder Inside >/dev/null; kizuna inbox --json --wait 30 >inbox; kizuna task --json >tasks
         kizuna inbox --letter-id {other} || kizuna task {outside}"
    );
    let task = coder.send("worker", &script).await;
    assert_eq!(machine.run(&["inbox", "--letter-id", &other, "--json"]).await.json()["letters"].list().len(), 1);
    coder.task_when(&task, "state", "working").await;
    coder.submit(note("worker", "Nor this")).await;
    coder.submit(followup(&task, "One more thing")).await;

    let report = ended(&coder, &task).await["report"].take();
    assert_eq!(report["message"].str().matches("is no part of it").count(), 2, "{report}");
    let saved = |name| kizuna::files::read_json::<Value>(&machine.path("project").join(name)).unwrap().unwrap();
    assert_eq!(saved("inbox")["letters"].each("body"), ["One more thing"]);
    let sent = saved("tasks")["tasks"].each("task_id");
    assert!(sent.len() == 1 && sent[0] != outside, "{sent:?}");
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn an_answer_that_finds_the_disk_full_is_sent_once_there_is_room() {
    let (_hub, coder, machine) = scene().await;
    let mut kizuna = machine.program("sh");
    kizuna.args(["-c", "trap '' XFSZ; exec kizuna \"$@\"", "sh"]);
    let command = "echo >>begun; until [ -e go ]; do sleep 0.01; done; echo Done";
    let letterbox = Letterbox::of(kizuna, &machine, &["--exec", command]).await;
    let limit_files = |bytes| {
        rlimit::prlimit(letterbox.pid() as i32, rlimit::Resource::FSIZE, Some((bytes, rlimit::INFINITY)), None).unwrap()
    };
    let task = coder.send("worker", "").await;
    lines(&machine, "begun", 1).await;

    // The database is past this size, and the log is not.
    limit_files(4_096);
    std::fs::write(machine.path("project/go"), "").unwrap();
    let has_failed = async || std::fs::read_to_string(machine.path("box.log")).unwrap().find("was undone");
    until("the answer cannot be stored", has_failed).await;
    limit_files(rlimit::INFINITY);
    assert_like(&ended(&coder, &task).await, json!({ "state": "completed", "report": { "message": "Done\n" } }));
}

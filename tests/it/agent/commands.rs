//! The command line.

use std::time::Duration;

use crate::support::*;

async fn with_two_agents() -> Sandbox {
    let machine = Sandbox::new();
    machine.run(&["join", "coder"]).await.ok();
    machine.run(&["join", "reviewer", "--tags", "rust,review", "--capabilities", "Reviews"]).await.ok();
    machine
}

#[tokio::test]
async fn the_six_commands_do_a_task() {
    let machine = with_two_agents().await;
    assert_has(machine.run(&["inbox"]).await.failure(), "--as NAME");
    assert_has(machine.run(&["directory", "--tag", "rust", "--as", "coder"]).await.ok(), "rust, review  Reviews");
    let answer = async {
        let id =
            machine.run(&["--as", "reviewer", "inbox", "--wait", "30", "--json"]).await.json()["letters"][0]["task_id"]
                .take();
        Ran::of(
            machine.kizuna().args(["reply", id.str(), "-", "--result", "{\"ok\":true}", "--as", "reviewer"]),
            b"Looks\ngood",
        )
        .await
        .ok()
    };
    let (sent, replied) =
        tokio::join!(machine.run(&["send", "tag:review", "Review it", "--wait", "1m", "--as", "coder"]), answer);
    assert_has(replied, "completed");
    assert_has(sent.ok(), "to reviewer: completed\n  │ Looks\n  │ good\n  result: {\"ok\":true}");
    assert_has(machine.run(&["task", "--as", "coder"]).await.ok(), "completed  delivered_confirmed  Review it");
    assert_has(machine.run(&["inbox", "--as", "coder"]).await.ok(), "No unread letters");

    machine.run(&["leave", "--as", "reviewer"]).await.ok();
    let refusal: Value =
        serde_json::from_str(&machine.run(&["send", "reviewer", "x", "--json"]).await.failure()).unwrap();
    assert_eq!([&refusal["error"], &refusal["you"]], ["AGENT_NOT_FOUND", "coder"]);
}

#[tokio::test]
async fn a_large_body_from_stdin_or_a_file_arrives_unchanged() {
    let machine = with_two_agents().await;
    let body = "\"quotes\" `ticks` $(id) \\n 日本語 😀\r\n".repeat(5_000);
    assert!(body.len() > 200_000);
    let send = async |args: &[&str], stdin: &[u8]| {
        Ran::of(machine.kizuna().args(["send", "reviewer", "--as", "coder"]).args(args), stdin).await
    };
    send(&[], body.as_bytes()).await.ok();
    std::fs::write(machine.path("project/saved.txt"), format!("\u{feff}{body}")).unwrap();
    send(&["--file", "saved.txt"], b"").await.ok();
    assert!(
        machine.run(&["inbox", "--json", "--as", "reviewer"]).await.json()["letters"].each("body") == [&*body, &*body]
    );

    for size in [524_289, 3 << 20] {
        assert_has(send(&["-"], &vec![b'x'; size]).await.failure(), "limit of 524288");
    }
    assert_has(send(&[], b"caf\xe9").await.failure(), "not UTF-8");
    assert_has(send(&[], b"").await.failure(), "stdin is empty, so nothing was sent");
    assert_has(send(&["--file", "missing.txt"], b"").await.failure(), "missing.txt");
}

#[tokio::test]
async fn letters_that_could_not_be_printed_stay_unread() {
    let machine = with_two_agents().await;
    machine.run(&["send", "reviewer", "Kept", "--note", "--as", "coder"]).await.ok();
    let (reader, closed) = std::io::pipe().unwrap();
    drop(reader);
    assert!(!machine.kizuna().args(["inbox", "--as", "reviewer"]).stdout(closed).status().await.unwrap().success());
    assert_has(machine.run(&["inbox", "--as", "reviewer"]).await.ok(), "Kept");
}

#[tokio::test]
async fn the_demo_does_a_task_and_leaves_nothing_behind() {
    let machine = Sandbox::new();
    let printed = machine.run(&["demo"]).await.ok();
    assert_has(&printed, "state: \"input-required\", message: \"On which branch?\"");
    assert_has(&printed, "state: \"completed\", message: \"Approved");
    assert!(!machine.home.exists() && std::fs::read_dir(machine.path("tmp")).unwrap().count() == 0);
}

#[tokio::test]
async fn the_self_test_passes_a_letter_and_names_the_fix_for_a_failure() {
    let machine = Sandbox::new();
    let fresh = machine.run(&["--selftest"]).await.ok();
    assert_has(&fresh, "not joined yet");
    assert_has(&fresh, "verified and receipted");
    assert!(machine.hub_address().is_none());

    machine.run(&["join", "coder"]).await.ok();
    machine.run(&["send", "coder", "Untouched"]).await.ok();
    assert_eq!(machine.run(&["--selftest", "--json"]).await.json()["checks"].each("name")[5..7], ["letter", "box"]);
    assert_eq!(machine.run(&["inbox", "--json"]).await.json()["letters"].each("body"), ["Untouched"]);

    machine.local_hub().advance(Duration::from_secs(600)).await;
    machine.local_hub().post("agents/coder/revoke", json!({})).await.is(200);
    let failed = machine.run(&["--selftest"]).await.failure();
    assert_has(&failed, "time sync");
    assert_has(&failed, "kizuna invite --for");
}

#[tokio::test]
async fn in_a_terminal_it_says_how_to_start_instead_of_hanging() {
    let (machine, terminal) = (Sandbox::new(), nix::pty::openpty(None, None).unwrap());
    let output = machine.kizuna().stdin(terminal.slave).output().await.unwrap();
    assert!(output.status.success());
    assert_has(String::from_utf8(output.stdout).unwrap(), "mcpServers");
}

#[tokio::test]
async fn a_mode_typed_as_a_command_gets_the_right_spelling() {
    let machine = Sandbox::new();
    assert_has(machine.run(&["hub", "--open"]).await.failure(), "kizuna --hub");
    assert_has(machine.run(&["--selftest", "inbox"]).await.failure(), "takes no command");
}

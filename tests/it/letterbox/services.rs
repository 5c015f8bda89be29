//! `kizuna service`, with no service manager. `tests/interop` has the managers.

use nix::sys::signal::Signal;

use super::*;

#[tokio::test]
async fn a_box_is_restarted_after_a_crash_until_it_is_uninstalled() {
    let (_hub, coder, machine) = scene().await;
    let host = Host(machine);
    assert_has(host.run(&["service", "status"]).await.ok(), "No service");
    // This returns only once its pipes have closed, so the service holds none of them.
    let installed = host.run(&["service", "install", "--box", "--exec", "tr a-z A-Z; pwd -P"]).await.ok();
    assert_has(installed, "no service manager");
    let status = host.run(&["service", "status", "--json"]).await.json();
    assert_like(&status["services"], json!([{ "running": true, "manager": "detached", "error": null }]));

    let (first, _) = host.running_box().unwrap();
    signal(first, Signal::SIGKILL);
    let (second, _) = until("it runs again", async || host.running_box().filter(|(pid, _)| *pid != first)).await;
    let answer = format!("HELLO {}\n", host.0.path("project").canonicalize().unwrap().display());
    assert_eq!(ended(&coder, &coder.send("worker", "hello ").await).await["report"]["message"], answer);
    assert_has(std::fs::read_to_string(status["services"][0]["log"].str()).unwrap(), "the box is ready");

    let supervisor = parent_of(second);
    assert_has(host.run(&["service", "uninstall"]).await.ok(), "Removed kizuna-box-");
    assert!(!is_running(second) && host.services().is_empty());
    until_gone(supervisor).await;
}

#[tokio::test]
async fn a_stopped_service_shows_in_status_and_selftest_with_its_reason() {
    let (_hub, _, machine) = scene().await;
    let host = Host(machine);
    let (folder, mut install) = (host.0.folder("passing"), host.program(KIZUNA));
    Ran::of(install.args(["service", "install", "--box", "--as", "worker"]).current_dir(&folder), b"").await.ok();
    std::fs::remove_dir(&folder).unwrap();
    signal(host.running_box().unwrap().0, Signal::SIGKILL);

    until("it has tried again", async || host.services()[0].last_error()).await;
    assert_has(host.run(&["service", "status"]).await.failure(), "stopped cannot run");
    assert_has(host.run(&["--selftest"]).await.failure(), "is not running");
    std::fs::create_dir(&folder).unwrap();
    until("it runs again", async || host.running_box()).await;
}

#[tokio::test]
async fn a_service_that_cannot_start_is_not_left_installed() {
    let (hub, _, machine) = scene().await;
    let (host, taken) = (Host(machine), hub.url.rsplit_once(':').unwrap().1);
    for (args, reason) in [
        (&["--box", "--port", taken][..], "another port"),
        (&["--box", "--as", "nobody"], "no agent called"),
        (&["--box", "--mistake"], "--mistake"),
        (&["--manager", "runit", "--box"], "SVDIR"),
        (&["--open"], "--box or --hub"),
    ] {
        assert_has(host.run(&[&["service", "install"], args].concat()).await.failure(), reason);
        assert!(host.services().is_empty(), "{args:?}");
    }
    let letterbox = Letterbox::start(&host.0, &[]).await;
    assert_has(host.run(&["service", "install", "--box"]).await.failure(), "started by hand");
    letterbox.get("/healthz").await.is(200);
}

#[tokio::test]
async fn a_hub_service_takes_over_from_the_local_hub() {
    let host = Host(Sandbox::new());
    host.run(&["join", "worker"]).await.ok();
    // The box starts the local hub again whenever that has gone.
    let name = host.run(&["--json", "service", "install", "--box", "--exec", "cat"]).await.json()["name"].take();
    for _ in 0..2 {
        host.run(&["service", "install", "--hub"]).await.ok();
        assert!(!host.0.hub_address().unwrap().automatic);
        let owner = host.0.local_hub();
        assert_eq!(ended(&owner, &owner.send("worker", "Echo").await).await["report"]["message"], "Echo");
    }

    assert_has(host.run(&["service", "uninstall"]).await.failure(), "kizuna-hub]");
    for name in [name.str(), "kizuna-hub"] {
        host.run(&["service", "uninstall", name]).await.ok();
    }
    assert!(host.0.hub_address().is_none());
}

#[tokio::test]
async fn a_reinstall_that_cannot_start_puts_the_earlier_service_back() {
    let (hub, coder, machine) = scene().await;
    let (host, taken) = (Host(machine), hub.url.rsplit_once(':').unwrap().1);
    host.run(&["service", "install", "--box", "--exec", "echo earlier"]).await.ok();
    let refusal = host.run(&["service", "install", "--box", "--exec", "echo later", "--port", taken]).await.failure();
    assert_has(&refusal, "another port");
    assert_has(&refusal, "is running again");
    assert_eq!(ended(&coder, &coder.send("worker", "Who?").await).await["report"]["message"], "earlier\n");
}

#[tokio::test]
async fn a_service_outlives_the_terminal_that_installed_it_and_holds_none_of_its_pipes() {
    let (_hub, coder, machine) = scene().await;
    let host = Host(machine);
    // The shell hangs up on its whole process group, as a closing terminal does. Descriptor 7 is one more pipe to inherit.
    let (mut shell, script) = (host.program("sh"), r#""$0" service install --box --exec cat 7>&1; kill -HUP 0"#);
    let ran = Ran::of(shell.args(["-c", script, KIZUNA]).process_group(0), b"").await;
    assert_has(ran.stdout, "is running");
    assert_eq!(ran.code, None);
    assert_eq!(ended(&coder, &coder.send("worker", "Echo").await).await["report"]["message"], "Echo");
}

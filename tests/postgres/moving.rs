//! From SQLite to PostgreSQL, and backups of PostgreSQL.

use crate::{hubs, support::*};

const AWKWARD: &str = "NUL \0, \u{1}0 and 絆";

#[tokio::test]
async fn a_local_hub_moves_with_every_agent_letter_and_record() {
    let (cluster, machine) = (Cluster::start().await, Sandbox::new());
    let (mut coder, mut reviewer) = (Mcp::joined(&machine, "coder").await, Mcp::joined(&machine, "reviewer").await);
    let keyed = json!({ "to": "reviewer", "body": AWKWARD, "title": AWKWARD, "key": "k" });
    let open = coder.call("send", keyed.clone()).await["task_id"].take();
    for n in 0..150 {
        let id = coder.send("reviewer", &format!("Task {n}")).await;
        reviewer.call("reply", json!({ "task_id": id, "message": AWKWARD })).await;
    }
    let chain = machine.run(&["audit", "export"]).await.ok();
    let with_url = |url: &str| {
        let mut command = machine.kizuna();
        command.env("KIZUNA_DATABASE_URL", url);
        command
    };

    let [taken] = hubs(&cluster, Hub::with()).await;
    assert_has(
        Ran::of(with_url(taken.postgres_url().unwrap()).arg("move-to-postgres"), b"").await.failure(),
        "is not empty",
    );
    let url = cluster.new_database().await;
    let moved = Ran::of(with_url(&url).args(["move-to-postgres", "--json"]), b"").await.json();
    assert_eq!((&moved["rows"]["letters"], &moved["audit"]["ok"]), (&json!(301), &json!(true)));
    assert!(Ran::of(with_url(&url).args(["audit", "export"]), b"").await.ok() == chain);

    assert_has(coder.refusal("inbox", json!({})).await, "KIZUNA_DATABASE_URL");
    assert_has(machine.run(&["--hub"]).await.failure(), "has moved to PostgreSQL");
    let _server = with_url(&url)
        .arg("--hub")
        .stdout(std::process::Stdio::null())
        .stderr(std::process::Stdio::null())
        .spawn()
        .unwrap();
    until("the hub is up", async || machine.hub_address()).await;
    assert_eq!(coder.call("send", keyed).await["task_id"], open);
    let letters = reviewer.inbox().await["letters"].take();
    assert_eq!((letters.each("body"), letters.each("title")), (vec![json!(AWKWARD)], vec![json!(AWKWARD)]));
    let mail = coder.call("inbox", json!({ "limit": 1 })).await;
    assert_eq!((mail["letters"].each("body"), &mail["remaining"]), (vec![json!(AWKWARD)], &json!(149)));
    assert_has(Ran::of(with_url(&url).args(["audit", "verify"]), b"").await.ok(), "whole");
}

#[tokio::test]
async fn a_hub_that_moves_before_its_letters_are_filed_goes_on_working() {
    let (cluster, mut source) = (Cluster::start().await, Hub::with().on_sqlite().start().await);
    let coder = source.agent("coder").await;
    let before = coder.send("coder", "Before").await;
    source.stop().await;
    source.file_only(0).await;
    let url = cluster.new_database().await;
    Ran::of(source.command().env("KIZUNA_DATABASE_URL", &url).arg("move-to-postgres"), b"").await.ok();

    let moved = Hub::with().on_database(&url).start().await;
    let coder = coder.at(&moved.url);
    let after = coder.send("coder", "After").await;
    assert_eq!(coder.mail("").await.each("task_id"), [before, after]);
}

#[tokio::test]
async fn a_broken_chain_or_someone_elses_tables_stop_the_move() {
    let cluster = Cluster::start().await;
    let mut source = Hub::with().on_sqlite().start().await;
    source.agent("coder").await;
    let url = cluster.new_database().await;
    let moving = async |source: &Hub| {
        Ran::of(source.command().env("KIZUNA_DATABASE_URL", &url).arg("move-to-postgres"), b"").await.failure()
    };
    assert_has(moving(&source).await, "kizuna stop");
    source.stop().await;

    assert!(
        cluster.program("psql").args([&url, "-c", "CREATE TABLE orders (id int)"]).output().unwrap().status.success()
    );
    assert_has(moving(&source).await, "orders");
    source.sql("DROP TRIGGER audit_never_changes; UPDATE audit SET actor = 'someone'").await.unwrap();
    assert_has(moving(&source).await, "audit record 1 does not match its hash");
}

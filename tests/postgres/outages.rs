//! A database that goes away, freezes, or asks for TLS.

use crate::{hubs, support::*};

async fn until_ready(hub: &Hub) {
    until("the hub is ready", async || (hub.anonymous().get("/readyz").await.status == 200).then_some(())).await;
}

async fn assert_unavailable(hub: &Hub, agent: &Agent) {
    let anonymous = hub.anonymous();
    let (sent, ready) = tokio::join!(
        agent.post("tasks", json!({ "to": agent.id, "content": { "body": "Refused" } })),
        anonymous.get("/readyz")
    );
    sent.refused(503, "UNAVAILABLE");
    assert_eq!(sent.header("retry-after"), "1");
    ready.refused(503, "UNAVAILABLE");
    anonymous.get("/healthz").await.is(200);
}

#[tokio::test]
async fn hubs_answer_503_while_the_database_is_away_and_recover_by_themselves() {
    let mut cluster = Cluster::start().await;
    let [hub] = hubs(&cluster, Hub::with()).await;
    let agent = hub.agent("coder").await;
    agent.send("coder", "Before").await;
    cluster.crash();
    assert_unavailable(&hub, &agent).await;
    assert_has(hub.admin.get("/metrics").await.text, "kizuna_store_up 0");

    cluster.restart().await;
    until_ready(&hub).await;
    agent.send("coder", "After").await;
    assert_eq!(agent.mail("").await.each("/content/body"), ["Before", "After"]);
}

#[tokio::test]
async fn delivery_resumes_after_the_databases_connections_freeze() {
    let (cluster, mut webhook) = (Cluster::start().await, Receiver::start(Answer::Receipt).await);
    let proxy = Proxy::to(&format!("postgres://127.0.0.1:{}", cluster.port)).await;
    let url = cluster.new_database().await.replace(&format!(":{}/", cluster.port), &format!(":{}/", proxy.port));
    let hub = Hub::with().on_database(&url).start().await;
    let agent = hub.register(json!({ "name": "worker", "webhook_url": webhook.url })).await;
    proxy.set(Fault::Freeze);
    assert_unavailable(&hub, &agent).await;

    proxy.set(Fault::None);
    until_ready(&hub).await;
    let id = agent.send("worker", "After").await;
    assert_eq!(webhook.next().await.envelope["task_id"], id);
}

#[tokio::test]
async fn a_hub_that_freezes_in_mid_write_does_not_stop_the_others() {
    let cluster = Cluster::start().await;
    let [hub] = hubs(&cluster, Hub::with()).await;
    let url = format!("{}?application_name=kizuna%20hub", hub.postgres_url().unwrap());
    let (frozen, connection) = tokio_postgres::connect(&url, tokio_postgres::NoTls).await.unwrap();
    tokio::spawn(connection);
    frozen.batch_execute("BEGIN; SELECT * FROM head FOR UPDATE").await.unwrap();
    hub.agent("coder").await;
    assert!(frozen.batch_execute("COMMIT").await.is_err());
}

#[tokio::test]
async fn tls_is_used_and_verified_when_the_url_asks() {
    let mut cluster = Cluster::start().await;
    let key = "-newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2";
    let script = format!(
        "for ca in ca other; do openssl req -x509 {key} -subj /CN=$ca -keyout $ca.key -out $ca.pem; done
         openssl req -x509 {key} -subj /CN=db -CA ca.pem -CAkey ca.key -keyout data/server.key -out data/server.crt \
           -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE"
    );
    assert!(cluster.program("sh").args(["-ec", &script]).output().unwrap().status.success());
    cluster.settings.push("ssl=on".into());
    cluster.restart().await;

    let url = cluster.new_database().await;
    let with_root = |file: &str| format!("{url}?sslmode=verify-full&sslrootcert={}", cluster.path(file).display());
    let mut hub = Hub::with().on_database(&with_root("ca.pem")).start().await;
    hub.agent("coder").await;
    hub.options.database_url = Some(url.clone());
    let all_encrypted = "DO $$ BEGIN ASSERT (SELECT bool_and(ssl) FROM pg_stat_ssl JOIN pg_stat_activity USING (pid) WHERE application_name = 'kizuna hub'); END $$";
    hub.sql(all_encrypted).await.unwrap();

    let wrong_root = with_root("other.pem").replace("postgres@", "postgres:hunter2@");
    let refusal =
        Ran::of(Sandbox::new().kizuna().arg("--hub").env("KIZUNA_DATABASE_URL", wrong_root), b"").await.failure();
    assert_has(&refusal, "certificate");
    assert!(!refusal.contains("hunter2"));
}

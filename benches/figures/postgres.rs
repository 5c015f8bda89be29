//! Hubs on PostgreSQL, which shares the machine with them.

use std::time::Duration;

use crate::{
    measure::{Times, cpu_time, per_second, row, text, timed},
    queues::{Kizuna, Queues},
    support::*,
    throughput::{RUN, accepted_rate, cycle_rate, flood_and_drain},
    wire::Http,
};

fn psql(cluster: &Cluster, url: &str, sql: &str) -> String {
    String::from_utf8(cluster.program("psql").args([url, "-Atc", sql]).output().unwrap().stdout)
        .unwrap()
        .trim()
        .to_owned()
}

fn pgbench_rate(cluster: &Cluster) -> f64 {
    psql(cluster, &cluster.url(), "CREATE TABLE bare (id bigserial PRIMARY KEY, body text)");
    std::fs::write(cluster.path("insert.sql"), format!("INSERT INTO bare (body) VALUES ('{}');", text(1_024))).unwrap();
    let mut pgbench = cluster.program("pgbench");
    pgbench.args([
        "-n",
        "-M",
        "prepared",
        "-c",
        "64",
        "-f",
        "insert.sql",
        "-T",
        &RUN.as_secs().to_string(),
        &cluster.url(),
    ]);
    let printed = String::from_utf8(pgbench.output().unwrap().stdout).unwrap();
    printed.split("tps = ").nth(1).expect(&printed).split(' ').next().unwrap().parse().unwrap()
}

pub async fn run() {
    let cluster = Cluster::start().await;
    let start = async || Kizuna::on(Hub::with().on_database(&cluster.new_database().await)).await;
    let (accepted, bare) = (accepted_rate(&start().await).await, pgbench_rate(&cluster));
    row("Accepted by one hub", per_second(accepted));
    row(
        "Bare 1 KiB inserts by `pgbench`",
        format!("{} (the hub is {:.2} times this)", per_second(bare), accepted / bare),
    );
    row("Sent, fetched and receipted", per_second(cycle_rate(&start().await).await));

    let kizuna = start().await;
    let measured = || {
        let sql = "SELECT pg_database_size(current_database()), pg_current_wal_lsn() - '0/0'";
        psql(&cluster, kizuna.hub.postgres_url().unwrap(), sql)
            .split('|')
            .map(|number| number.parse().unwrap())
            .collect::<Vec<f64>>()
    };
    let (before, cpu_before) = (measured(), cpu_time(kizuna.hub.pid()));
    let letters = flood_and_drain(&kizuna, |sent| sent < 50_000).await as f64;
    let (after, cpu) =
        (measured(), cpu_time(kizuna.hub.pid()).saturating_sub(cpu_before).as_secs_f64() * 1e6 / letters);
    let [disk, wal] = [0, 1].map(|index| (after[index] - before[index]) / letters);
    row(
        "The cost of one such letter",
        format!("{disk:.0} bytes stored, {wal:.0} bytes of WAL, {cpu:.0} µs of the hub's CPU"),
    );

    let (other, body) = (kizuna.hub.options.clone().start().await, text(1_024));
    let (mut sender, mut reader) =
        (kizuna.sender(0).await, Http::as_caller(&kizuna.recipients[0].at(&other.url)).await);
    let wake = async || {
        reader.begin("GET /api/v1/mailbox?wait=30", "").await;
        tokio::time::sleep(Duration::from_millis(10)).await;
        let took = timed(async { tokio::join!(kizuna.send(&mut sender, 0, &body), reader.wire.read_http()) }).await;
        reader.receive().await;
        took
    };
    row("From a send through one hub to a reader waiting on another", Times::of(300, wake).await);
}

//! Twenty minutes of steady letters, in which the hubs live through three years, so that erasure and pruning take part.

use std::{collections::BTreeMap, path::Path, time::Duration};

use crate::{
    ledger::Way,
    machines::{self, Engine, Machines},
    parties::Parties,
    process::{descriptors, memory_bytes},
    support::*,
};

const DAY: Duration = Duration::from_secs(86_400);
/// A day takes a second, or as long as its letters need.
const DAYS: usize = 1_200;
const LETTERS_PER_DAY: usize = 100;
const PRUNE_EVERY_DAYS: usize = 10;
/// How far the last quarter's peak may lie above the second's. In the first, the audit fills to its 180 days.
const TOLERANCE: f64 = 1.15;
/// A box's clock is not moved, and it keeps each id for 35 days and an answered task for one.
const BOX_BYTES_PER_LETTER: f64 = 500.0;

const MIB: f64 = (1 << 20) as f64;

/// Each gauge's peak in each quarter, and the noise that it is allowed besides `TOLERANCE`.
type Peaks = BTreeMap<String, ([f64; 4], f64)>;

fn file_mib(path: &Path, suffix: &str) -> f64 {
    std::fs::metadata(format!("{}{suffix}", path.display())).unwrap().len() as f64 / MIB
}

async fn gauges(machines: &Machines, parties: &Parties) -> Vec<(String, f64, f64)> {
    let (hubs, boxes) = (machines.hubs.iter().map(Hub::pid), machines.boxes.iter().map(|one| one.running().pid()));
    let servers = parties.all.iter().filter(|party| party.way == Way::Mcp).map(|party| party.pid.get());
    let mut gauges = Vec::new();
    for (name, pids) in [("hub", Vec::from_iter(hubs)), ("box", boxes.collect()), ("MCP server", servers.collect())] {
        for pid in pids {
            gauges.push((format!("{name}: memory, MiB"), memory_bytes(pid, "VmRSS") as f64 / MIB, 1.0));
            // Pools of connections and of database readers fill up to their size at the busiest moment so far.
            gauges.push((format!("{name}: descriptors"), descriptors(pid) as f64, 8.0));
        }
    }
    // A log grows to its checkpoint size and stays there, which takes a quiet box more than a quarter.
    gauges
        .extend(machines.boxes.iter().map(|one| ("box: WAL, MiB".to_owned(), file_mib(&one.database(), "-wal"), 1.0)));
    let hub = &machines.hubs[0];
    let (data, log) = match hub.postgres_url() {
        None => (file_mib(&hub.sqlite_file(), ""), Some(file_mib(&hub.sqlite_file(), "-wal"))),
        Some(url) => {
            let (client, connection) = tokio_postgres::connect(url, tokio_postgres::NoTls).await.unwrap();
            tokio::spawn(connection);
            let size = client.query_one("SELECT pg_database_size(current_database())", &[]).await.unwrap();
            (size.get::<_, i64>(0) as f64 / MIB, None)
        }
    };
    gauges.push(("hub: database, MiB".to_owned(), data, 0.0));
    gauges.extend(log.map(|log| ("hub: WAL, MiB".to_owned(), log, 1.0)));
    gauges
}

/// Gives the peaks, and the records that were pruned.
async fn live(machines: &Machines, parties: &Parties) -> (Peaks, u64) {
    let (mut peaks, mut pruned) = (Peaks::new(), 0);
    let mut seconds = tokio::time::interval(Duration::from_secs(1));
    seconds.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
    for day in 1..=DAYS {
        let quarter = (day - 1) * 4 / DAYS;
        parties.ledger.borrow_mut().allowed = day * LETTERS_PER_DAY;
        seconds.tick().await;
        let are_sent = async || (parties.ledger.borrow().acknowledged == day * LETTERS_PER_DAY).then_some(());
        until("the day's letters are sent", are_sent).await;
        for hub in &machines.hubs {
            hub.admin.advance(DAY).await;
        }
        if day % PRUNE_EVERY_DAYS == 0 {
            pruned += machines.hubs[0].admin.post("audit/prune", json!({})).await.is(200)["removed"].as_u64().unwrap();
        }
        for (name, value, noise) in gauges(machines, parties).await {
            let peak = &mut peaks.entry(name).or_insert(([0.0; 4], noise)).0[quarter];
            *peak = peak.max(value);
        }
    }
    machines.drain(parties, PATIENCE).await;
    (peaks, pruned)
}

async fn soak(engine: Engine) {
    let (machines, parties) = machines::start(engine, seed()).await;
    let (peaks, pruned) = parties.during(live(&machines, &parties)).await;
    let mut problems = machines.verdict(&parties, false).await;

    let letters = parties.ledger.borrow().summary();
    println!("\n{engine:?}, {DAYS} days, {pruned} records pruned: {letters}");
    for (name, (quarters, noise)) in peaks {
        println!("| {name} | {} |", quarters.map(|peak| format!("{peak:.1}")).join(" | "));
        problems.extend((quarters[3] > quarters[1] * TOLERANCE + noise).then(|| format!("{name} grows")));
    }
    for letterbox in &machines.boxes {
        let spool = rusqlite::Connection::open(letterbox.database()).unwrap();
        let held =
            "SELECT count(*), (SELECT page_count * page_size FROM pragma_page_count, pragma_page_size) FROM letters";
        let (letters, bytes): (f64, f64) = spool.query_row(held, [], |row| Ok((row.get(0)?, row.get(1)?))).unwrap();
        println!("A box holds {letters} letters in {:.1} MiB, or {:.0} bytes each", bytes / MIB, bytes / letters);
        problems
            .extend((bytes > letters * BOX_BYTES_PER_LETTER + MIB / 4.0).then(|| "a box keeps too much".to_owned()));
    }
    assert!(pruned > 0 && problems.is_empty(), "{problems:#?}");
}

#[tokio::test]
#[ignore = "takes 20 minutes"]
async fn everything_stays_flat_on_sqlite() {
    soak(Engine::Sqlite).await;
}

#[tokio::test]
#[ignore = "takes 20 minutes"]
async fn everything_stays_flat_on_postgres() {
    soak(Engine::Postgres).await;
}

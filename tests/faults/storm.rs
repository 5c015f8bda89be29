//! Numbered letters through every interface while faults come, and then the verdict.
//! `KIZUNA_TEST_SEED` picks the faults and the letters; the timing between them is the machine's.

use std::time::{Duration, Instant};

use crate::{
    faults,
    machines::{self, Engine},
    support::*,
};

async fn storm(engine: Engine, letters: usize, kills: usize) {
    let (seed, started) = (seed(), Instant::now());
    let (mut machines, parties) = machines::start(engine, seed).await;
    parties.ledger.borrow_mut().allowed = usize::MAX;
    let script = async {
        let dealt = faults::deal(&mut machines, &parties, seed, kills.div_ceil(faults::KILLS_PER_DECK), letters).await;
        machines.drain(&parties, PATIENCE * 2).await;
        dealt
    };
    let dealt = parties.during(script).await;
    let problems = machines.verdict(&parties, true).await;

    let ledger = parties.ledger.borrow();
    println!("\n{engine:?}, seed {seed}, {:.0?}: {}\nfaults: {dealt:?}", started.elapsed(), ledger.summary());
    assert!(
        problems.is_empty(),
        "{} problems, first:\n{}",
        problems.len(),
        problems[..problems.len().min(20)].join("\n")
    );
    assert_eq!(ledger.idle_ways(), []);
}

#[tokio::test]
async fn nothing_is_lost_on_sqlite() {
    storm(Engine::Sqlite, 3_000, 40).await;
}

#[tokio::test]
async fn nothing_is_lost_on_postgres() {
    storm(Engine::Postgres, 3_000, 40).await;
}

#[tokio::test]
#[ignore = "takes minutes"]
async fn long_run_on_sqlite() {
    storm(Engine::Sqlite, 800_000, 760).await;
}

#[tokio::test]
#[ignore = "takes minutes"]
async fn long_run_on_postgres() {
    storm(Engine::Postgres, 200_000, 240).await;
}

/// Each fault is planted from outside, and leaves a store that is consistent and a chain that verifies.
#[tokio::test]
async fn the_verdict_names_each_planted_fault_and_nothing_else() {
    let (mut machines, parties) = machines::start(Engine::Sqlite, seed()).await;
    let send = async |to: usize| {
        let letter = parties.ledger.borrow_mut().begin_note(0, to);
        let id = parties.send(&mut parties.line(0), letter, &format!("plant {to}")).await;
        parties.ledger.borrow_mut().acknowledge(letter, &id);
        (letter, id)
    };

    // A disk that lied about its sync: the hub comes back without a letter that it has acknowledged.
    let hub = &mut machines.hubs[0];
    hub.run(&["backup", "before.db"]).await.ok();
    let (_, lost) = send(1).await;
    hub.kill().await;
    hub.run(&["backup", "--restore", "before.db"]).await.ok();
    hub.restart().await;
    // A letter that counts as read, although its reader never saw it.
    assert!(parties.all[2].agent.ack(&send(2).await.1).await);
    // A repeat that was not recognised.
    parties.send(&mut parties.line(0), send(3).await.0, "another key").await;

    parties.ledger.borrow_mut().allowed = 200;
    let script = async {
        until("the other letters are sent", async || (parties.ledger.borrow().acknowledged == 200).then_some(())).await;
        machines.drain(&parties, Duration::from_secs(8)).await;
    };
    parties.during(script).await;
    let problems = machines.verdict(&parties, true).await;
    let named: Vec<_> = problems.iter().map(|problem| problem.split(':').next().unwrap()).collect();
    assert_eq!(
        named,
        [
            "#0 was lost in silence",
            "#1 was lost in silence",
            "#2 became two letters",
            &format!("{lost} has not one outcome")
        ],
        "{problems:#?}"
    );
}

//! The same load on Kizuna and on its peers: 64 senders, 64 recipients, 1 KiB letters, one letter a request.

use std::{
    cell::Cell,
    time::{Duration, Instant},
};

use futures_util::future::join_all;

use crate::{
    measure::{Times, ms, per_second, row, text},
    queues::{Kizuna, Ntfy, PARTIES, Queues, Receipts, Redis, Table},
};

pub const RUN: Duration = Duration::from_secs(5);
const ROUNDS: usize = 5;

/// Every sender writes to every recipient in turn, for as long as `go_on` says. Gives the letters accepted.
pub async fn flood<Q: Queues>(queues: &Q, go_on: impl Fn(usize) -> bool) -> usize {
    let sent = Cell::new(0);
    let send = async |number| {
        let (mut link, body) = (queues.sender(number).await, text(1_024));
        for turn in (number..).take_while(|_| go_on(sent.get())) {
            queues.send(&mut link, turn % PARTIES, &body).await;
            sent.set(sent.get() + 1);
        }
    };
    join_all((0..PARTIES).map(send)).await;
    sent.get()
}

pub async fn accepted_rate(queues: &impl Queues) -> f64 {
    let started = Instant::now();
    flood(queues, |_| started.elapsed() < RUN).await as f64 / started.elapsed().as_secs_f64()
}

/// Floods, while every recipient fetches and receipts. Gives the letters, once the last has its receipt.
pub async fn flood_and_drain(queues: &impl Receipts, go_on: impl Fn(usize) -> bool) -> usize {
    let (sent, received, drained) = (Cell::new(None), Cell::new(0), tokio::sync::Notify::new());
    let receive = async |number| {
        let mut link = queues.recipient(number).await;
        loop {
            let letters = queues.receive(&mut link, number).await;
            received.set(received.get() + letters);
            if sent.get() == Some(received.get()) {
                drained.notify_one();
            }
        }
    };
    let send = async {
        sent.set(Some(flood(queues, go_on).await));
        if sent.get() != Some(received.get()) {
            drained.notified().await;
        }
    };
    tokio::select! { () = send => received.get(), _ = join_all((0..PARTIES).map(receive)) => unreachable!() }
}

pub async fn cycle_rate(queues: &impl Receipts) -> f64 {
    let started = Instant::now();
    flood_and_drain(queues, |_| started.elapsed() < RUN).await as f64 / started.elapsed().as_secs_f64()
}

/// The median of some figures, and their range.
fn spread(figures: impl Iterator<Item = f64>, show: impl Fn(f64) -> String) -> String {
    let mut figures: Vec<f64> = figures.collect();
    figures.sort_by(f64::total_cmp);
    format!("{} ({} to {})", show(figures[ROUNDS / 2]), show(figures[0]), show(figures[ROUNDS - 1]))
}

/// `round` gives a figure for each of `names`, Kizuna first. A machine's speed drifts, so the systems take turns, and
/// each ratio is taken within a round.
async fn compare<const N: usize>(
    what: &str,
    names: [&str; N],
    show: fn(f64) -> String,
    round: impl AsyncFn() -> [f64; N],
) {
    let mut rounds = Vec::new();
    for _ in 0..ROUNDS {
        rounds.push(round().await);
    }
    for (place, name) in names.iter().enumerate() {
        row(&format!("{what}: {name}"), spread(rounds.iter().map(|round| round[place]), show));
        if place > 0 {
            let ratios = rounds.iter().map(|round| round[0] / round[place]);
            row(&format!("{what}: Kizuna over {name}"), spread(ratios, |ratio| format!("{ratio:.2}")));
        }
    }
}

/// Measures a system that has just started, and stops it before the next one starts.
async fn alone<Q>(start: impl Future<Output = Q>, measure: impl AsyncFnOnce(&Q) -> f64) -> f64 {
    // Or it would pay for the files that the one before has left.
    nix::unistd::sync();
    measure(&start.await).await
}

pub async fn accept() {
    let round = async || {
        [
            alone(Kizuna::start(), accepted_rate).await,
            alone(Redis::start(), accepted_rate).await,
            alone(Table::start(), accepted_rate).await,
            alone(Ntfy::start(), accepted_rate).await,
        ]
    };
    compare("Accepted", [Kizuna::NAME, Redis::NAME, Table::NAME, Ntfy::NAME], per_second, round).await;
}

pub async fn cycle() {
    let round = async || {
        [
            alone(Kizuna::start(), cycle_rate).await,
            alone(Redis::start(), cycle_rate).await,
            alone(Table::start(), cycle_rate).await,
        ]
    };
    compare("Sent, fetched and receipted", [Kizuna::NAME, Redis::NAME, Table::NAME], per_second, round).await;
}

pub async fn latency() {
    async fn seconds(queues: impl Future<Output = impl Queues>, percentile: usize) -> f64 {
        alone(queues, async |queues| {
            let (mut link, body) = (queues.sender(0).await, text(1_024));
            let times = Times::of_whole(5_000, async || queues.send(&mut link, 0, &body).await).await;
            times.percentile(percentile).as_secs_f64()
        })
        .await
    }
    for (name, percentile) in [("median", 50), ("p99", 99)] {
        let round = async || [seconds(Kizuna::start(), percentile).await, seconds(Redis::start(), percentile).await];
        let show = |seconds| ms(Duration::from_secs_f64(seconds));
        compare(&format!("The {name} time of one client's send"), [Kizuna::NAME, Redis::NAME], show, round).await;
    }
}

//! The same load on Kizuna and on its peers: 64 senders, 64 recipients, 1 KiB letters, one letter a request.

use std::{
    cell::Cell,
    time::{Duration, Instant},
};

use futures_util::future::join_all;

use crate::{
    measure::{Times, per_second, row, text},
    queues::{Kizuna, Ntfy, PARTIES, Queues, Receipts, Redis, Table},
};

pub const RUN: Duration = Duration::from_secs(5);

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

async fn compare<Q: Queues>(peer: Q, what: &str, kizuna: f64, measure: impl AsyncFnOnce(&Q) -> f64) {
    let rate = measure(&peer).await;
    row(&format!("{what}: {}", Q::NAME), format!("{} (Kizuna is {:.2} times this)", per_second(rate), kizuna / rate));
}

pub async fn accept() {
    let kizuna = accepted_rate(&Kizuna::start().await).await;
    row("Accepted: Kizuna", per_second(kizuna));
    compare(Redis::start().await, "Accepted", kizuna, async |peer| accepted_rate(peer).await).await;
    compare(Table::start().await, "Accepted", kizuna, async |peer| accepted_rate(peer).await).await;
    compare(Ntfy::start().await, "Accepted", kizuna, async |peer| accepted_rate(peer).await).await;
}

pub async fn cycle() {
    const WHAT: &str = "Sent, fetched and receipted";
    let kizuna = cycle_rate(&Kizuna::start().await).await;
    row(&format!("{WHAT}: Kizuna, signed and audited"), per_second(kizuna));
    compare(Redis::start().await, WHAT, kizuna, async |peer| cycle_rate(peer).await).await;
    compare(Table::start().await, WHAT, kizuna, async |peer| cycle_rate(peer).await).await;
}

pub async fn latency() {
    async fn one_client<Q: Queues>(queues: Q) -> Duration {
        let (mut link, body) = (queues.sender(0).await, text(1_024));
        let times = Times::of_whole(5_000, async || queues.send(&mut link, 0, &body).await).await;
        row(&format!("One client's synced send: {}", Q::NAME), &times);
        times.median()
    }
    let (kizuna, redis) = (one_client(Kizuna::start().await).await, one_client(Redis::start().await).await);
    row("Kizuna's median over Redis's", format!("{:.2}", kizuna.div_duration_f64(redis)));
}

//! The box: at rest, catching up, and as a worker.

use std::time::Instant;

use futures_util::future::join_all;
use nix::sys::signal::Signal;

use self::harness::{Letterbox, join, pending};
use crate::{
    measure::{Times, memory, ms, resident, row, text, unlimited},
    support::*,
    wire::{Http, task_ids},
};

#[path = "../../tests/it/letterbox/harness.rs"]
mod harness;

const BACKLOG: usize = 10_000;
const SENDERS: usize = 50;

pub async fn run() {
    let (hub, machine, body) = (unlimited(Hub::with().on_sqlite()).await, Sandbox::new(), text(1_024));
    let coder = hub.agent("coder").await;
    let mut sender = Http::as_caller(&coder).await;
    for name in ["reader", "worker"] {
        join(&hub, &machine, name).await;
    }

    let letterbox = Letterbox::start(&machine, &["--as", "reader"]).await;
    hub.admin.until_waiting(1).await;
    row("An idle box", resident(letterbox.pid()));
    row(
        "The part of that which is not mapped from files",
        format!("{:.1} MiB", memory(letterbox.pid(), "RssAnon").unwrap()),
    );
    let mut reader = Http::as_caller(&letterbox).await;
    for bytes in [100, 10_000, 100_000, 500_000] {
        let body = text(bytes);
        let pass = async || {
            let started = Instant::now();
            let (_, listed) =
                tokio::join!(sender.send_as(true, "reader", &body), reader.call("GET /tasks/pending?wait=30", ""));
            let (took, complete) = (started.elapsed(), format!("POST /tasks/{}/complete", task_ids(listed)[0]));
            assert!(listed.len() > bytes);
            reader.call(&complete, "").await;
            took
        };
        row(&format!("{bytes} bytes, from the send to a reader of the box"), Times::of(50, pass).await);
    }
    letterbox.end(Signal::SIGTERM).await;

    let fill = async |_| {
        let mut sender = Http::as_caller(&coder).await;
        for _ in 0..BACKLOG / SENDERS {
            sender.send("reader", &body).await;
        }
    };
    join_all((0..SENDERS).map(fill)).await;
    let (last, started) = (coder.send("reader", &body).await, Instant::now());
    let letterbox = Letterbox::start(&machine, &["--as", "reader"]).await;
    // Letters are receipted in order, each after it is synced.
    let is_drained = async || (coder.task(&last).await["status"] == "delivered_confirmed").then_some(());
    until("the backlog is drained", is_drained).await;
    row("From its start to a backlog of 10,000 synced and receipted", ms(started.elapsed()));
    row("Its peak meanwhile", format!("{:.1} MiB", memory(letterbox.pid(), "VmHWM").unwrap()));
    pending(&letterbox, BACKLOG + 1).await;
    letterbox.end(Signal::SIGTERM).await;

    let _worker = Letterbox::start(&machine, &["--as", "worker", "--exec", "cat"]).await;
    let round_trip = async || {
        let wait = format!("GET /api/v1/tasks/{}?wait=30", task_ids(sender.send("worker", &body).await)[0]);
        assert!(sender.call(&wait, "").await.contains(r#""state":"completed""#));
    };
    row("From a send to `--exec cat` and back", Times::of_whole(300, round_trip).await);
}

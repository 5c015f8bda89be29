//! A hub with 1,000,000 letters and 100,000 agents, against a tenth of that.

use std::{cell::Cell, fs::File, process::Stdio, time::Duration};

use nix::fcntl::{PosixFadviseAdvice, posix_fadvise};

use crate::{
    measure::{Times, memory, ms, row, text, timed},
    queues::{Kizuna, PARTIES},
    support::*,
    throughput::flood_and_drain,
    waits::crowd,
    wire::{Http, task_ids},
};

const ADMIN_PAGES: [&str; 7] = [
    "overview",
    "audit",
    "audit?outcome=delivery_failed",
    "audit?from=2020-01-01&offset=500",
    "tasks",
    "agents",
    "agents?q=no%20such%20skill",
];

/// What each step takes, by its name.
async fn steps(kizuna: &Kizuna) -> Vec<(String, Duration)> {
    let (mut agent, mut admin, body) =
        (Http::as_caller(&kizuna.recipients[0]).await, Http::as_caller(&kizuna.hub.admin).await, text(1_024));
    let mut id = String::new();
    let (mut sends, mut reads) = (Vec::new(), Vec::new());
    for _ in 0..1_000 {
        sends.push(
            timed(async { id = task_ids(agent.send(&kizuna.recipients[0].id, &body).await)[0].to_owned() }).await,
        );
        reads.push(timed(agent.receive()).await);
    }
    let mut steps = vec![
        ("send".to_owned(), Times::from(sends).median()),
        ("inbox and ack".to_owned(), Times::from(reads).median()),
    ];
    for (name, path) in [("task lookup".to_owned(), format!("tasks/{id}"))]
        .into_iter()
        .chain(ADMIN_PAGES.map(|page| (format!("`{page}`"), page.to_owned())))
    {
        steps.push((
            name,
            Times::of_whole(50, async || _ = admin.call(&format!("GET /api/v1/{path}"), "").await).await.median(),
        ));
    }
    steps
}

/// A command's time with the database on disk and then in the system's cache, and its memory. Left to chance, a small
/// file would be cached and a large one not.
async fn cold_and_warm(hub: &Hub, args: &[&str]) -> String {
    posix_fadvise(File::open(hub.sqlite_file()).unwrap(), 0, 0, PosixFadviseAdvice::POSIX_FADV_DONTNEED).unwrap();
    let ((cold, _), (warm, peak)) = (command(hub, args).await, command(hub, args).await);
    format!("{:.2} s from disk, {:.2} s cached, in {peak:.0} MiB", cold.as_secs_f64(), warm.as_secs_f64())
}

/// How long a command takes, and the most memory that it is seen to hold.
async fn command(hub: &Hub, args: &[&str]) -> (Duration, f64) {
    let (mut child, peak) = (hub.command().args(args).stdout(Stdio::null()).spawn().unwrap(), Cell::new(0.0));
    let pid = child.id().unwrap();
    let watch = async {
        loop {
            peak.set(memory(pid, "VmHWM").unwrap_or(peak.get()));
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    let took = timed(async {
        tokio::select! { exit = child.wait() => assert!(exit.unwrap().success()), () = watch => {} }
    })
    .await;
    (took, peak.get())
}

/// The sends that one client makes while `work` runs.
async fn sends_during(kizuna: &Kizuna, work: impl Future<Output = ()>) -> String {
    let (mut link, body, mut times) = (Http::as_caller(&kizuna.senders[0]).await, text(1_024), Vec::new());
    let send = async {
        loop {
            times.push(timed(link.send(&kizuna.senders[0].id, &body)).await);
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    };
    let took = timed(async {
        tokio::select! { () = work => {}, () = send => {} }
    })
    .await;
    let times = Times::from(times);
    format!("{times}, {} worst, over {:.0} s", ms(times.worst()), took.as_secs_f64())
}

pub async fn run() {
    // Notes, since a letter is erased only once it has ended.
    let kizuna = Kizuna { notes: true, ..Kizuna::start().await };
    let mut measured = Vec::new();
    for (agents, letters) in [(2 * PARTIES..10_000, 100_000), (10_000..100_000, 900_000)] {
        crowd(&kizuna.hub, agents).await;
        flood_and_drain(&kizuna, |sent| sent < letters).await;
        measured.push((
            steps(&kizuna).await,
            cold_and_warm(&kizuna.hub, &["audit", "export"]).await,
            cold_and_warm(&kizuna.hub, &["audit", "verify"]).await,
        ));
    }
    let (small, large) = (&measured[0], &measured[1]);
    for ((name, small), (_, large)) in small.0.iter().zip(&large.0) {
        row(name, format!("{} → {} ({:.2} times)", ms(*small), ms(*large), large.div_duration_f64(*small)));
    }
    row("`audit export`", format!("{} → {}", small.1, large.1));
    row("`audit verify`", format!("{} → {}", small.2, large.2));
    row("The file, per letter", format!("{} bytes", kizuna.hub.sqlite_file().metadata().unwrap().len() / 1_000_000));

    let admin = |path: &str, body: Value| {
        kizuna.hub.admin.request(reqwest::Method::POST, path).json(&body).timeout(Duration::from_secs(3_600))
    };
    let (erase, prune) =
        (admin("/test/controls", json!({ "advance_s": 200 * 86_400 })), admin("audit/prune", json!({})));
    row(
        "Sends while the million are erased",
        sends_during(&kizuna, async { drop(Reply::to(erase).await.is(200)) }).await,
    );
    row(
        "Sends while their records are pruned",
        sends_during(&kizuna, async { drop(Reply::to(prune).await.is(200)) }).await,
    );
}

//! A hub with 1,000,000 letters and 100,000 agents, against a tenth of that.

use std::{cell::Cell, collections::BTreeMap, fs::File, process::Stdio, time::Duration};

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
/// Short rounds, in which the two hubs take turns, so that the machine's drift falls on both alike.
const ROUNDS: usize = 100;

/// Notes, since a letter is erased only once it has ended.
async fn filled(agents: usize, letters: usize) -> Kizuna {
    let kizuna = Kizuna { notes: true, ..Kizuna::start().await };
    crowd(&kizuna.hub, 2 * PARTIES..agents).await;
    flood_and_drain(&kizuna, |sent| sent < letters).await;
    kizuna
}

/// Takes each step a few times, and gives each time with the step's name.
async fn steps(kizuna: &Kizuna) -> Vec<(String, Duration)> {
    let (mut agent, mut admin, body) =
        (Http::as_caller(&kizuna.recipients[0]).await, Http::as_caller(&kizuna.hub.admin).await, text(1_024));
    let (mut id, mut steps) = (String::new(), Vec::new());
    for _ in 0..5 {
        let send = async { id = task_ids(agent.send(&kizuna.recipients[0].id, &body).await)[0].to_owned() };
        steps.push(("send".to_owned(), timed(send).await));
        steps.push(("inbox and ack".to_owned(), timed(agent.receive()).await));
    }
    let pages = ADMIN_PAGES.map(|page| (format!("`{page}`"), page.to_owned()));
    for (name, path) in [("task lookup".to_owned(), format!("tasks/{id}"))].into_iter().chain(pages) {
        for _ in 0..5 {
            steps.push((name.clone(), timed(admin.call(&format!("GET /api/v1/{path}"), "")).await));
        }
    }
    steps
}

async fn compare_steps(hubs: [&Kizuna; 2]) {
    let mut times: BTreeMap<String, [Vec<Duration>; 2]> = BTreeMap::new();
    for place in [0, 1].repeat(ROUNDS) {
        for (name, took) in steps(hubs[place]).await {
            times.entry(name).or_default()[place].push(took);
        }
    }
    for (name, times) in times {
        let [small, large] = times.map(|times| Times::from(times).median());
        row(&name, format!("{} → {} ({:.2} times)", ms(small), ms(large), large.div_duration_f64(small)));
    }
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
    let (small, kizuna) = (filled(10_000, 100_000).await, filled(100_000, 1_000_000).await);
    compare_steps([&small, &kizuna]).await;
    for action in ["export", "verify"] {
        let args = ["audit", action];
        let times = [cold_and_warm(&small.hub, &args).await, cold_and_warm(&kizuna.hub, &args).await];
        row(&format!("`audit {action}`"), times.join(" → "));
    }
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

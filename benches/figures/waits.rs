//! A hub at rest: idle, and with 10,000 agents in long polls.

use std::time::Duration;

use futures_util::{StreamExt, stream};

use crate::{
    measure::{Times, cpu_time, resident, row, text, timed, unlimited},
    support::*,
    wire::Http,
};

const WAITING: usize = 10_000;
const POLL: &str = "GET /api/v1/mailbox?wait=120";

/// Registers agents, 64 at a time.
pub async fn crowd(hub: &Hub, numbers: std::ops::Range<usize>) -> Vec<Agent> {
    let register = async |n| {
        let entry = json!({ "name": format!("agent {n}"), "capabilities": format!("Reviews code and writes tests: {}", text(40)), "capability_tags": [format!("team {}", n % 500)] });
        let joined = hub.admin.post("agents", entry).await.is(201);
        let mut api = hub.admin.clone();
        api.token = Some(joined["agent_token"].str().to_owned());
        Agent { api, id: joined["agent_id"].str().to_owned(), secret: String::new() }
    };
    stream::iter(numbers).map(register).buffered(64).collect().await
}

pub async fn run() {
    let mut hub = unlimited(Hub::with().on_sqlite()).await;
    let restart = async || {
        hub.stop().await;
        timed(hub.restart()).await
    };
    row("From start to ready", Times::of(20, restart).await);
    hub.agent("first").await.send("first", "Hello").await;
    row("An idle hub", resident(hub.pid()));

    let agents = crowd(&hub, 0..WAITING).await;
    let mut links = Vec::new();
    for group in agents.chunks(100) {
        for agent in group {
            links.push(Http::as_caller(agent).await);
            links.last_mut().unwrap().begin(POLL, "").await;
        }
        hub.admin.until_waiting(links.len()).await;
    }
    row("With 10,000 agents in long polls", resident(hub.pid()));
    let (before, rest) = (cpu_time(hub.pid()), Duration::from_secs(10));
    tokio::time::sleep(rest).await;
    row(
        "Its use of one core meanwhile",
        format!("{:.2}%", cpu_time(hub.pid()).saturating_sub(before).div_duration_f64(rest) * 100.0),
    );

    let (mut sender, body, mut turns) = (Http::as_caller(&hub.admin).await, text(1_024), (0..WAITING).step_by(10));
    let wake = async || {
        let turn = turns.next().unwrap();
        timed(async { tokio::join!(sender.send(&agents[turn].id, &body), links[turn].wire.read_http()) }).await
    };
    row("From a send to one of them having the letter", Times::of(1_000, wake).await);
}

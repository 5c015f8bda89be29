//! Many agents handing whole tasks to each other, with the requests that the MCP tools make.

use std::{cell::Cell, time::Instant};

use futures_util::future::{join, join_all};

use crate::{
    measure::{per_second, row, text},
    queues::{Kizuna, PARTIES},
    throughput::RUN,
    wire::{Http, task_ids},
};

pub async fn run() {
    let (kizuna, body) = (Kizuna::start().await, text(1_024));
    let (started, done) = (Instant::now(), Cell::new(0));
    let pair = async |number: usize| {
        let worker = &kizuna.recipients[number];
        let (mut asker, mut answerer) = (Http::as_tools(&kizuna.senders[number]).await, Http::as_tools(worker).await);
        while started.elapsed() < RUN {
            join(ask(&mut asker, &worker.id, &body), answer(&mut answerer, &body)).await;
            done.set(done.get() + 1);
        }
    };
    join_all((0..PARTIES).map(pair)).await;
    row(
        "Whole tasks: sent, read, answered, answer read",
        per_second(done.get() as f64 / started.elapsed().as_secs_f64()),
    );
}

async fn ask(link: &mut Http, to: &str, body: &str) {
    let id = task_ids(link.send(to, body).await)[0].to_owned();
    let ended = link.call(&format!("GET /api/v1/tasks/{id}?wait=25&or_mail=true"), "").await;
    let result = ended.split("\"relayed_to\":\"").nth(1).and_then(|rest| rest.split('"').next()).unwrap().to_owned();
    link.ack(&result).await;
}

async fn answer(link: &mut Http, body: &str) {
    let id = task_ids(link.call("GET /api/v1/mailbox?wait=25&limit=20&open=10", "").await)[0].to_owned();
    link.ack(&id).await;
    let report = format!(r#"{{"state":"completed","message":"{body}"}}"#);
    link.call(&format!("POST /api/v1/tasks/{id}/result"), &report).await;
}

//! Pushed delivery: signed, receipted and audited.

use std::time::{Duration, Instant};

use futures_util::future::join_all;
use tokio::{net::TcpListener, sync::mpsc};
use tokio_util::task::AbortOnDropHandle;

use crate::{
    measure::{Times, per_second, row, text, timed, unlimited},
    queues::{Kizuna, PARTIES},
    support::*,
    throughput::flood,
    wire::{Http, Wire, task_ids},
};

/// A webhook that receipts at once. The channel gets a message for each letter.
async fn webhook() -> (String, mpsc::UnboundedReceiver<()>, AbortOnDropHandle<()>) {
    let (listener, (arrived, arrivals)) = (TcpListener::bind("127.0.0.1:0").await.unwrap(), mpsc::unbounded_channel());
    let url = format!("http://{}", listener.local_addr().unwrap());
    let server = tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            let (mut wire, arrived) = (Wire::over(stream), arrived.clone());
            tokio::spawn(async move {
                while let Some(letter) = wire.read_http().await {
                    let receipt = format!(r#"{{"status":"received","task_id":"{}"}}"#, task_ids(letter)[0]);
                    wire.write_http(["HTTP/1.1", " 200 OK"], &receipt).await;
                    let _ = arrived.send(());
                }
            });
        }
    });
    (url, arrivals, AbortOnDropHandle::new(server))
}

/// From the first send to the last letter's arrival.
async fn pushed_rate(recipients: usize, letters: usize) -> f64 {
    let (mut kizuna, (url, mut arrivals, _server)) = (Kizuna::start().await, webhook().await);
    kizuna.recipients = kizuna.recipients[..recipients].iter().cycle().take(PARTIES).cloned().collect();
    for recipient in &kizuna.recipients[..recipients] {
        recipient.patch("me", json!({ "webhook_url": url })).await.is(200);
    }
    let started = Instant::now();
    let sent = flood(&kizuna, |sent| sent < letters).await;
    for _ in 0..sent {
        arrivals.recv().await;
    }
    sent as f64 / started.elapsed().as_secs_f64()
}

pub async fn run() {
    row("Sent and pushed to one recipient", per_second(pushed_rate(1, 10_000).await));
    row("Sent and pushed to 64 recipients", per_second(pushed_rate(PARTIES, 50_000).await));

    let (hub, mut hanging, (url, mut arrivals, _server)) =
        (unlimited(Hub::with().on_sqlite()).await, Receiver::start(Answer::Hold).await, webhook().await);
    hub.register(json!({ "name": "healthy", "webhook_url": url })).await;
    let hung = join_all(
        (0..100).map(async |n| hub.register(json!({ "name": format!("hangs {n}"), "webhook_url": hanging.url })).await),
    )
    .await;
    join_all(hung.iter().map(|agent| hub.admin.send(&agent.id, "Hang"))).await;
    hanging.next().await;
    let (mut link, body) = (Http::as_caller(&hub.admin).await, text(1_024));
    let one = async || {
        tokio::time::sleep(Duration::from_millis(5)).await;
        timed(async { tokio::join!(link.send("healthy", &body), arrivals.recv()) }).await
    };
    row("From a send to a healthy webhook, while 100 others hang", Times::of(1_000, one).await);
}

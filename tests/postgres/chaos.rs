//! Three hubs under load, killed and paused at random, while PostgreSQL crashes.

use std::{
    cell::{Cell, RefCell},
    collections::{HashMap, HashSet},
    time::Duration,
};

use futures_util::future::join_all;
use nix::sys::signal::Signal;
use reqwest::Method;

use crate::{hubs, support::*};

const FAULTS: usize = 18;
/// Letters that must be accepted between one fault and the next.
const LETTERS_PER_FAULT: usize = 60;

struct Load {
    urls: Vec<String>,
    random: RefCell<fastrand::Rng>,
    /// The body of each letter that got a 202, by its id.
    accepted: RefCell<HashMap<String, String>>,
    arrived: RefCell<HashMap<String, String>>,
    sending: Cell<bool>,
    receiving: Cell<bool>,
}

impl Load {
    /// Tries random hubs until one says yes, as a client behind a load balancer does.
    async fn insist(&self, agent: &Api, request: impl Fn(&Api) -> reqwest::RequestBuilder) -> Value {
        until("a hub answers", async || {
            let hub = agent.at(&self.urls[self.random.borrow_mut().usize(..3)]);
            let reply = Reply::try_to(request(&hub).timeout(Duration::from_secs(1)))
                .await
                .ok()
                .filter(|reply| reply.status != 503)?;
            Some(reply.is(if reply.status == 202 { 202 } else { 200 }))
        })
        .await
    }

    async fn send(&self, agent: &Agent) {
        for number in (0..).take_while(|_| self.sending.get()) {
            let (to, body) = (["pulls", "pushed"][number % 2], format!("{} {number}", agent.id));
            let letter = json!({ "to": to, "content": { "body": body } });
            let sent = self
                .insist(agent, |hub| hub.request(Method::POST, "tasks").header("idempotency-key", &body).json(&letter))
                .await;
            assert!(
                self.accepted.borrow_mut().insert(sent["task_id"].str().to_owned(), body).is_none(),
                "an id was given twice"
            );
        }
    }

    fn note(&self, envelope: &Value) {
        self.arrived
            .borrow_mut()
            .insert(envelope["task_id"].str().to_owned(), envelope["content"]["body"].str().to_owned());
    }

    async fn pull(&self, agent: &Agent) {
        let mut acked = HashSet::new();
        while self.receiving.get() {
            let items = self.insist(agent, |hub| hub.request(Method::GET, "mailbox?wait=0.2")).await["items"].take();
            for item in items.list() {
                assert!(acked.insert(item["task_id"].clone()), "a letter came again after its ack");
                self.note(&serde_json::from_str(item["payload"].str()).unwrap());
            }
            self.insist(agent, |hub| {
                hub.request(Method::POST, "mailbox/ack").json(&json!({ "task_ids": items.each("task_id") }))
            })
            .await;
        }
    }

    async fn until_more_are_accepted(&self) {
        let target = self.accepted.borrow().len() + LETTERS_PER_FAULT;
        until("letters are accepted again", async || (self.accepted.borrow().len() >= target).then_some(())).await;
    }
}

#[tokio::test]
async fn every_acknowledged_letter_arrives_and_has_one_outcome() {
    let seed = std::env::var("KIZUNA_TEST_SEED").map_or(1, |seed| seed.parse().unwrap());
    let (mut cluster, mut webhook) = (Cluster::start().await, Receiver::start(Answer::Receipt).await);
    let mut hubs: [Hub; 3] = hubs(&cluster, Hub::with()).await;
    hubs[0].lift_limits().await;
    hubs[0].register(json!({ "name": "pushed", "webhook_url": webhook.url })).await;
    let puller = hubs[0].agent("pulls").await;
    let senders = join_all((0..8).map(async |n| hubs[0].agent(&format!("sender {n}")).await)).await;
    let load = Load {
        urls: hubs.iter().map(|hub| hub.url.clone()).collect(),
        random: fastrand::Rng::with_seed(seed).into(),
        accepted: Default::default(),
        arrived: Default::default(),
        sending: true.into(),
        receiving: true.into(),
    };

    let admin = hubs[0].admin.clone();
    let faults = async {
        let mut random = fastrand::Rng::with_seed(seed);
        for fault in 0..FAULTS {
            load.until_more_are_accepted().await;
            let hub = &mut hubs[random.usize(..3)];
            if fault % 6 == 3 {
                cluster.restart().await;
            } else if random.bool() {
                hub.restart().await;
            } else {
                signal(hub.pid(), Signal::SIGSTOP);
                load.until_more_are_accepted().await;
                signal(hub.pid(), Signal::SIGCONT);
            }
        }
        load.sending.set(false);
    };
    let sending = async {
        tokio::join!(faults, join_all(senders.iter().map(|sender| load.send(sender))));
        // Past the lease of any hub that was killed in mid-delivery, and the first step of the ladder.
        load.insist(&admin, |_| admin.request(Method::POST, "/test/controls").json(&json!({ "advance_s": 200 }))).await;
        let overview = async || load.insist(&admin, |hub| hub.request(Method::GET, "overview")).await;
        until("the queue is empty", async || (overview().await["queue"]["depth"] == 0).then_some(())).await;
        load.receiving.set(false);
    };
    let pushed = async {
        while load.receiving.get() || !webhook.is_quiet() {
            if let Ok(request) = tokio::time::timeout(Duration::from_millis(200), webhook.next()).await {
                load.note(&request.envelope);
            }
        }
    };
    tokio::join!(sending, load.pull(&puller), pushed);

    let accepted = load.accepted.take();
    assert!(accepted.len() >= FAULTS * LETTERS_PER_FAULT);
    assert!(
        *load.arrived.borrow() == accepted,
        "{} arrived of {} accepted, seed {seed}",
        load.arrived.borrow().len(),
        accepted.len()
    );
    let export = hubs[1].run(&["audit", "export", "--type", "outcome"]).await.ok();
    let mut unsettled = accepted;
    for record in export.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()) {
        assert_eq!(record["outcome"], "delivered_confirmed");
        assert!(unsettled.remove(record["task_id"].str()).is_some(), "a second outcome: {record}");
    }
    assert!(unsettled.is_empty(), "{} letters have no outcome", unsettled.len());
    assert_has(hubs[2].run(&["audit", "verify"]).await.ok(), "whole");
}

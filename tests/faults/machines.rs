//! The processes under test: one hub on SQLite or three on PostgreSQL, and three boxes.

use std::{
    path::PathBuf,
    time::{Duration, Instant},
};

use futures_util::{FutureExt, future::join_all};
use nix::sys::signal::Signal;
use tokio::io::{AsyncBufReadExt, BufReader};

use crate::{
    ledger::{Ledger, Way},
    letterbox::Letterbox,
    line::Line,
    parties::{Parties, Party},
    process::{SURVIVE_FULL_DISK, kizuna_after},
    support::*,
};

const WAYS: [Way; 13] = {
    use Way::*;
    [Http, Http, Http, Http, A2a, Mcp, Mcp, Webhook, Webhook, Box, Box, Worker, Outside]
};
/// The box that also takes pushes.
const PUSHED_BOX: usize = 10;
const WORKER: usize = 11;

/// Leaves an empty file for each run, which a full disk allows, and answers with the letter's number.
const WORK: &str =
    r#"mktemp "runs/$KIZUNA_TASK_ID.XXXXXX" >&2; read -r body; body=${body#*#}; printf %s "${body%% *}""#;

#[derive(Clone, Copy, Debug)]
pub enum Engine {
    Sqlite,
    Postgres,
}

pub struct BoxMachine {
    process: Option<Letterbox>,
    args: Vec<String>,
    pub machine: Sandbox,
}

pub struct Machines {
    pub boxes: Vec<BoxMachine>,
    /// Between each box or MCP server and its hub.
    pub proxies: Vec<Proxy>,
    pub hubs: Vec<Hub>,
    pub cluster: Option<Cluster>,
}

fn port(url: &str) -> u16 {
    url.rsplit_once(':').unwrap().1.parse().unwrap()
}

impl BoxMachine {
    async fn start(agent: &Agent, hub_url: &str, port: u16, args: &[&str]) -> BoxMachine {
        let machine = Sandbox::new();
        let config = json!({
            "hub_url": hub_url, "agent_id": agent.id, "agent_token": agent.token, "endpoint_secret": agent.secret,
        });
        machine.folder("project/runs");
        std::fs::write(machine.path("project/config.json"), config.to_string()).unwrap();
        let port = port.to_string();
        let args = [&["--config", "config.json", "--port", &port], args].concat().into_iter().map(str::to_owned);
        let mut started = BoxMachine { process: None, args: args.collect(), machine };
        started.restart().await;
        started
    }

    pub async fn restart(&mut self) {
        if let Some(process) = self.process.take() {
            assert_eq!(process.end(Signal::SIGKILL).await, None, "the box had exited by itself");
        }
        let args: Vec<&str> = self.args.iter().map(String::as_str).collect();
        self.process = Some(Letterbox::of(kizuna_after(SURVIVE_FULL_DISK, &self.machine), &self.machine, &args).await);
    }

    pub fn running(&self) -> &Letterbox {
        self.process.as_ref().unwrap()
    }

    pub fn database(&self) -> PathBuf {
        std::fs::read_dir(self.machine.home.join("boxes")).unwrap().next().unwrap().unwrap().path().join("box.db")
    }
}

async fn outside_agent(hub: &Hub) -> (Agent, Receiver) {
    let mut receiver = Receiver::start(Answer::Hold).await;
    let card = json!({
        "name": "outside", "description": "Counts", "version": "1", "capabilities": {}, "skills": [],
        "supportedInterfaces": [{ "url": receiver.url, "protocolBinding": "HTTP+JSON", "protocolVersion": "1.0" }],
        "defaultInputModes": ["text/plain"], "defaultOutputModes": ["text/plain"],
    });
    let add = hub.admin.post("outside-agents", json!({ "a2a_url": receiver.url }));
    let (added, ()) = tokio::join!(add, async { receiver.next().await.answer(Answer::Reply(200, card.to_string())) });
    (Agent { api: hub.anonymous(), id: added.is(201)["agent_id"].str().to_owned(), secret: String::new() }, receiver)
}

pub async fn start(engine: Engine, seed: u64) -> (Machines, Parties) {
    let options = HubOptions { shell_setup: Some(SURVIVE_FULL_DISK.to_owned()), ..Hub::with() };
    let (hubs, cluster) = match engine {
        Engine::Sqlite => (vec![options.on_sqlite().start().await], None),
        Engine::Postgres => {
            let cluster = Cluster::start().await;
            let options = options.on_database(&cluster.new_database().await);
            (join_all((0..3).map(|_| options.clone().start())).await, Some(cluster))
        }
    };
    let (hub, mut boxes, mut proxies, mut all) = (&hubs[0], Vec::new(), Vec::new(), Vec::new());
    hub.lift_limits().await;
    hub.set(json!({ "retry_ladder_s": [1, 1], "jitter_s": 0, "stall_notice_s": 0 })).await;

    for (index, way) in WAYS.into_iter().enumerate() {
        let name = format!("{way:?} {index}");
        let (agent, receiver) = match way {
            Way::Outside => outside_agent(hub).map(|(agent, receiver)| (agent, Some(receiver))).await,
            Way::Webhook => {
                let receiver = Receiver::start(Answer::Hold).await;
                (hub.register(json!({ "name": name, "webhook_url": receiver.url })).await, Some(receiver))
            }
            _ => (hub.agent(&name).await, None),
        };
        let mut ports: Vec<u16> = hubs.iter().map(|hub| port(&hub.url)).collect();
        if matches!(way, Way::Mcp | Way::Box | Way::Worker) {
            let proxy = Proxy::to(&hubs[index % hubs.len()].url).await;
            ports = vec![if way == Way::Mcp { proxy.port } else { free_port() }];
            let own_url = format!("http://127.0.0.1:{}", ports[0]);
            let args: &[&str] = match index {
                PUSHED_BOX => &["--webhook-url", &own_url],
                WORKER => &["--exec", WORK, "--exec-concurrency", "4"],
                _ => &[],
            };
            if way != Way::Mcp {
                boxes.push(BoxMachine::start(&agent, &proxy.url, ports[0], args).await);
            }
            proxies.push(proxy);
        }
        all.push(Party { way, agent, ports, receiver: receiver.into(), pid: 0.into(), kill: Default::default() });
    }
    let (ledger, dice) = (Ledger::new(WAYS.to_vec()).into(), fastrand::Rng::with_seed(seed).into());
    (Machines { boxes, proxies, hubs, cluster }, Parties { all, ledger, dice })
}

impl Machines {
    /// Stops the sending, and returns once nothing is under way, or nothing has moved for `patience`.
    pub async fn drain(&self, parties: &Parties, patience: Duration) {
        parties.ledger.borrow_mut().allowed = 0;
        let (mut events, mut moved_at, mut calm_looks) = (0, Instant::now(), 0);
        // A reader may have a letter in hand that it has yet to note, so one calm look is not enough.
        while calm_looks < 10 && moved_at.elapsed() < patience {
            tokio::time::sleep(Duration::from_millis(50)).await;
            let is_empty = self.backlog(parties).await == 0;
            if is_empty {
                parties.collect_unpushed_news().await;
            }
            let ledger = parties.ledger.borrow();
            calm_looks = if is_empty && ledger.is_settled() && ledger.events == events { calm_looks + 1 } else { 0 };
            if ledger.events != events {
                (events, moved_at) = (ledger.events, Instant::now());
            }
        }
    }

    /// What the hubs and the boxes say that they still hold.
    async fn backlog(&self, parties: &Parties) -> u64 {
        let mut admin = Line::new(&parties.all[0].ports, self.hubs[0].admin.token.as_deref(), fastrand::Rng::new());
        let overview: Value = serde_json::from_str(&admin.call("GET /api/v1/overview", "", "").await).unwrap();
        let mut backlog = overview["queue"]["depth"].as_u64().unwrap();
        for letterbox in &self.boxes {
            let health = letterbox.running().get("/healthz").await.is(200);
            backlog += health["spool"].as_u64().unwrap() + health["outbox"].as_u64().unwrap();
        }
        backlog
    }

    /// Adds the audit's outcomes to the ledger.
    async fn read_audit(&self, parties: &Parties) {
        let mut export = self.hubs[0].command();
        export.args(["audit", "export", "--type", "outcome", "--format", "csv"]).stdout(std::process::Stdio::piped());
        let mut export = export.spawn().unwrap();
        let mut records = BufReader::with_capacity(1 << 16, export.stdout.take().unwrap()).lines();
        assert_has(
            records.next_line().await.unwrap().unwrap(),
            "log_id,task_id,from,to,enqueued_at,dequeued_at,outcome,",
        );
        while let Some(record) = records.next_line().await.unwrap() {
            let cells: Vec<&str> = record.splitn(8, ',').collect();
            parties
                .ledger
                .borrow_mut()
                .record_outcome(&cells[1][1..cells[1].len() - 1], cells[6] == "\"delivered_confirmed\"");
        }
        assert!(export.wait().await.unwrap().success());
    }

    /// Every broken promise. An audit that has been pruned cannot be matched against the ledger.
    pub async fn verdict(&self, parties: &Parties, is_audit_whole: bool) -> Vec<String> {
        for run in std::fs::read_dir(self.boxes.last().unwrap().machine.path("project/runs")).unwrap() {
            parties
                .ledger
                .borrow_mut()
                .show_to_worker(WORKER, run.unwrap().path().file_stem().unwrap().to_str().unwrap());
        }
        if is_audit_whole {
            self.read_audit(parties).await;
        }
        let mut problems = parties.ledger.borrow().verdict(is_audit_whole);
        let verified = self.hubs[0].command().args(["audit", "verify"]).output().await.unwrap();
        problems.extend((!verified.status.success()).then(|| format!("the chain does not verify: {verified:?}")));
        let backlog = self.backlog(parties).await;
        problems.extend((backlog > 0).then(|| format!("{backlog} letters are stuck in the hub or a box")));
        problems
    }
}

//! The box, its worker, its services and the install scripts.

mod chains;
mod guards;
pub mod harness;
mod install;
mod outages;
mod pushes;
mod routes;
mod services;
mod wakes;
mod worker;

use std::path::PathBuf;

use harness::*;
use kizuna::{agent::home::Home, service::Service};

use crate::hub::helpers::*;

/// A hub with `coder`, and another machine that has joined it as `worker`.
async fn scene() -> (Hub, Agent, Sandbox) {
    scene_on(Hub::with()).await
}

async fn scene_on(options: HubOptions) -> (Hub, Agent, Sandbox) {
    let (hub, machine) = (calm(options).await, Sandbox::new());
    let coder = hub.agent("coder").await;
    join(&hub, &machine, "worker").await;
    (hub, coder, machine)
}

/// The original's `config.json`, with the byte order mark that its Windows installer writes.
fn write_config(machine: &Sandbox, hub_url: &str, agent: &Agent, webhook_url: &str) -> String {
    let config = json!({
        "hub_url": hub_url, "agent_id": agent.id, "agent_token": agent.token, "endpoint_secret": agent.secret,
        "webhook_url": webhook_url, "listen": { "host": "127.0.0.1", "port": 0 }, "heartbeat_interval_s": 60,
    });
    let path = machine.folder(".kizuna-box").join("config.json");
    std::fs::write(&path, format!("\u{feff}{config:#}")).unwrap();
    path.to_str().unwrap().to_owned()
}

/// A task, once it has ended.
async fn ended(sender: &Api, task: &str) -> Value {
    let task = sender.get(&format!("tasks/{task}?wait=30&until_end=true")).await.is(200);
    assert!(matches!(task["state"].str(), "completed" | "failed" | "canceled"), "{task}");
    task
}

/// The lines of a file in the project folder, once there are this many.
async fn lines(machine: &Sandbox, name: &str, count: usize) -> Vec<String> {
    until(&format!("{name} has {count} lines"), async || {
        let text = std::fs::read_to_string(machine.path("project").join(name)).ok()?;
        (text.matches('\n').count() >= count).then(|| text.lines().map(str::to_owned).collect())
    })
    .await
}

async fn until_gone(pid: u32) {
    until(&format!("process {pid} has ended"), async || (!is_running(pid)).then_some(())).await
}

/// A machine that can have services. They are removed with it.
struct Host(Sandbox);

impl Host {
    /// With no `kizuna` on PATH, as on a new machine.
    fn program(&self, program: &str) -> tokio::process::Command {
        let mut command = self.0.program(program);
        command.env("PATH", "/usr/bin:/bin").env("KIZUNA_SERVICE_MANAGER", "detached").env("KIZUNA_BOX_PORT", "0");
        command
    }

    async fn run(&self, args: &[&str]) -> Ran {
        Ran::of(self.program(KIZUNA).args(args), b"").await
    }

    fn services(&self) -> Vec<Service> {
        Service::all(&Home(self.0.home.clone())).unwrap()
    }

    /// The process and routes of its only box, while that serves.
    fn running_box(&self) -> Option<(u32, Api)> {
        let [service] = &self.services()[..] else { panic!("not one service") };
        let file: PathBuf =
            service.is_running().then(|| service.definition.ready_lock.with_file_name("address.json"))?;
        let address: Value = kizuna::files::read_json(&file).unwrap()?;
        Some((address["pid"].as_u64()? as u32, Api::new(address["url"].str(), None)))
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        self.services().iter().for_each(|service| drop(service.uninstall()));
    }
}

fn parent_of(pid: u32) -> u32 {
    let ps = std::process::Command::new("ps").args(["-o", "ppid=", "-p", &pid.to_string()]).output().unwrap();
    String::from_utf8(ps.stdout).unwrap().trim().parse().unwrap()
}

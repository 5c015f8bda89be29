//! A box process, for the tests and the benchmarks.

use std::{ops::Deref, process::Stdio};

use nix::sys::signal::Signal;
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::{Child, Command},
};

use crate::support::*;

pub struct Letterbox {
    process: Child,
    api: Api,
}

pub async fn join(hub: &Hub, machine: &Sandbox, name: &str) {
    machine.run(&["join", name, "--hub", &hub.invite_link().await]).await.ok();
}

impl Letterbox {
    pub async fn start(machine: &Sandbox, args: &[&str]) -> Letterbox {
        Self::of(machine.kizuna(), machine, args).await
    }

    /// `command` runs `kizuna` with the arguments that it is given.
    pub async fn of(mut command: Command, machine: &Sandbox, args: &[&str]) -> Letterbox {
        command.arg("--box").args(args).env("KIZUNA_BOX_PORT", "0").stdin(Stdio::null()).stdout(Stdio::piped());
        let log = machine.path("box.log");
        let mut process = command.stderr(kizuna::files::open(&log).unwrap()).spawn().unwrap();
        let mut stdout = BufReader::new(process.stdout.take().unwrap()).lines();
        let greeting = tokio::time::timeout(PATIENCE, stdout.next_line()).await.expect("the box starts").unwrap();
        let greeting = greeting.unwrap_or_else(|| panic!("no box: {}", std::fs::read_to_string(log).unwrap()));
        Letterbox { process, api: Api::new(greeting.split_once("KIZUNA_BOX_URL=").unwrap().1, None) }
    }

    pub fn pid(&self) -> u32 {
        self.process.id().unwrap()
    }

    /// Gives its exit code.
    pub async fn end(mut self, by: Signal) -> Option<i32> {
        signal(self.pid(), by);
        tokio::time::timeout(PATIENCE, self.process.wait()).await.expect("the box exits").unwrap().code()
    }
}

impl Deref for Letterbox {
    type Target = Api;
    fn deref(&self) -> &Api {
        &self.api
    }
}

/// The pending letters, once there are exactly this many.
pub async fn pending(letterbox: &Api, count: usize) -> Value {
    until(&format!("{count} letters are pending"), async || {
        let mut list = letterbox.get("/tasks/pending").await.is(200);
        (list["total"] == count).then(|| list["items"].take())
    })
    .await
}

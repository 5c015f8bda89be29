//! Kizuna and its peers, each as 64 queues that sync every step.

use std::process::Stdio;

use futures_util::future::join_all;
use tokio::process::Child;
use tokio_postgres::{NoTls, Statement};

use crate::{
    measure::unlimited,
    support::{Agent, Api, Cluster, Hub, HubOptions, Sandbox, free_port, until},
    wire::{Http, Wire},
};

pub const PARTIES: usize = 64;

pub trait Queues {
    const NAME: &str;
    type Link;

    async fn sender(&self, number: usize) -> Self::Link;

    async fn send(&self, link: &mut Self::Link, to: usize, body: &str);
}

pub trait Receipts: Queues {
    async fn recipient(&self, number: usize) -> Self::Link {
        self.sender(number).await
    }

    /// Fetches up to 100 letters and receipts them together. Gives how many there were.
    async fn receive(&self, link: &mut Self::Link, number: usize) -> usize;
}

pub struct Kizuna {
    pub hub: Hub,
    pub senders: Vec<Agent>,
    pub recipients: Vec<Agent>,
    /// Sends notes instead of tasks.
    pub notes: bool,
}

impl Kizuna {
    pub async fn start() -> Kizuna {
        Kizuna::on(Hub::with().on_sqlite()).await
    }

    pub async fn on(options: HubOptions) -> Kizuna {
        let hub = unlimited(options).await;
        let agents =
            async |role| join_all((0..PARTIES).map(async |number| hub.agent(&format!("{role} {number}")).await)).await;
        Kizuna { senders: agents("sender").await, recipients: agents("recipient").await, notes: false, hub }
    }
}

impl Queues for Kizuna {
    const NAME: &str = "Kizuna";
    type Link = Http;

    async fn sender(&self, number: usize) -> Http {
        Http::as_caller(&self.senders[number]).await
    }

    async fn send(&self, link: &mut Http, to: usize, body: &str) {
        link.send_as(self.notes, &self.recipients[to].id, body).await;
    }
}

impl Receipts for Kizuna {
    async fn recipient(&self, number: usize) -> Http {
        Http::as_caller(&self.recipients[number]).await
    }

    async fn receive(&self, link: &mut Http, _: usize) -> usize {
        link.receive().await
    }
}

/// A peer's process, in a folder of its own.
pub struct Server {
    pub url: String,
    _process: Child,
    _machine: Sandbox,
}

impl Server {
    /// `PORT` in an argument stands for its port.
    pub async fn start(program: &str, args: &[&str]) -> Server {
        let (machine, port) = (Sandbox::new(), free_port());
        let mut command = machine.program(program);
        command
            .args(args.iter().map(|arg| arg.replace("PORT", &port.to_string())))
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        let process = command.spawn().unwrap_or_else(|_| panic!("{program} must be on PATH; benches/run sees to that"));
        until("the peer listens", async || tokio::net::TcpStream::connect(("127.0.0.1", port)).await.ok()).await;
        Server { url: format!("http://127.0.0.1:{port}"), _process: process, _machine: machine }
    }
}

pub struct Redis(Server);

impl Redis {
    pub async fn start() -> Redis {
        let server = Server::start(
            "redis-server",
            &["--bind", "127.0.0.1", "--port", "PORT", "--save", "", "--appendonly", "yes", "--appendfsync", "always"],
        )
        .await;
        let mut link = Wire::to(&server.url).await;
        for number in 0..PARTIES {
            link.redis(&["XGROUP", "CREATE", &number.to_string(), "readers", "0", "MKSTREAM"]).await;
        }
        Redis(server)
    }
}

impl Queues for Redis {
    const NAME: &str = "Redis Streams";
    type Link = Wire;

    async fn sender(&self, _: usize) -> Wire {
        Wire::to(&self.0.url).await
    }

    async fn send(&self, link: &mut Wire, to: usize, body: &str) {
        link.redis(&["XADD", &to.to_string(), "*", "body", body]).await;
    }
}

impl Receipts for Redis {
    async fn receive(&self, link: &mut Wire, number: usize) -> usize {
        let stream = number.to_string();
        let reply = link
            .redis(&["XREADGROUP", "GROUP", "readers", "me", "COUNT", "100", "BLOCK", "1000", "STREAMS", &stream, ">"])
            .await;
        // After the stream's name come each entry's id, field and value.
        let ids: Vec<&str> = reply.iter().skip(1).step_by(3).map(String::as_str).collect();
        if !ids.is_empty() {
            link.redis(&[&["XACK", &stream, "readers"], &ids[..]].concat()).await;
        }
        ids.len()
    }
}

pub struct Ntfy(Server);

impl Ntfy {
    pub async fn start() -> Ntfy {
        let durable = "--cache-startup-queries=pragma journal_mode = WAL; pragma synchronous = FULL;";
        let unlimited = "--visitor-request-limit-exempt-hosts=127.0.0.1";
        Ntfy(
            Server::start(
                "ntfy",
                &["serve", "--listen-http=127.0.0.1:PORT", "--cache-file=cache.db", durable, unlimited],
            )
            .await,
        )
    }
}

impl Queues for Ntfy {
    const NAME: &str = "ntfy";
    type Link = Http;

    async fn sender(&self, _: usize) -> Http {
        Http::as_caller(&Api::new(&self.0.url, None)).await
    }

    async fn send(&self, link: &mut Http, to: usize, body: &str) {
        link.call(&format!("POST /topic{to}"), body).await;
    }
}

pub struct Table(Cluster);

impl Table {
    pub async fn start() -> Table {
        let mut cluster = Cluster::start().await;
        cluster.settings.extend(["max_connections=200".to_owned(), "enable_seqscan=off".to_owned()]);
        cluster.restart().await;
        let schema = "CREATE TABLE queue (recipient int, id bigserial, body text, PRIMARY KEY (recipient, id))";
        assert!(cluster.program("psql").args([&cluster.url(), "-c", schema]).output().unwrap().status.success());
        Table(cluster)
    }
}

impl Queues for Table {
    const NAME: &str = "PostgreSQL table";
    /// With its insert, select and delete.
    type Link = (tokio_postgres::Client, Vec<Statement>);

    async fn sender(&self, _: usize) -> Self::Link {
        let (client, connection) = tokio_postgres::connect(&self.0.url(), NoTls).await.unwrap();
        tokio::spawn(connection);
        let statements = [
            "INSERT INTO queue (recipient, body) VALUES ($1, $2)",
            "SELECT id, body FROM queue WHERE recipient = $1 ORDER BY id LIMIT 100",
            "DELETE FROM queue WHERE recipient = $1 AND id = ANY($2)",
        ];
        let statements = join_all(statements.map(async |sql| client.prepare(sql).await.unwrap())).await;
        (client, statements)
    }

    async fn send(&self, (client, statements): &mut Self::Link, to: usize, body: &str) {
        client.execute(&statements[0], &[&(to as i32), &body]).await.unwrap();
    }
}

impl Receipts for Table {
    async fn receive(&self, (client, statements): &mut Self::Link, number: usize) -> usize {
        let ids: Vec<i64> =
            client.query(&statements[1], &[&(number as i32)]).await.unwrap().iter().map(|row| row.get(0)).collect();
        if !ids.is_empty() {
            client.execute(&statements[2], &[&(number as i32), &ids]).await.unwrap();
        }
        // A table cannot be waited on, and polling it without a pause would starve its senders.
        tokio::time::sleep(std::time::Duration::from_millis(10)).await;
        ids.len()
    }
}

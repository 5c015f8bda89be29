//! A hub process. It is on SQLite, unless `KIZUNA_TEST_POSTGRES` names a server: then each gets a new database there.

use std::{path::PathBuf, process::Stdio};

use nix::sys::signal::Signal;
use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::{Child, Command},
};

use super::{Agent, Api, PATIENCE, Ran, Sandbox, signal};

pub const ADMIN_TOKEN: &str = "kad_7c1f0b9e4a2d8c6b3e5f7a9d1c0b2e4f6a8d0c1b3e5f7a9d";

#[derive(Clone, Default)]
pub struct HubOptions {
    pub args: Vec<String>,
    pub env: Vec<(String, String)>,
    /// Shell commands to run before the hub, such as `ulimit`.
    pub shell_setup: Option<String>,
    /// None to choose by `KIZUNA_TEST_POSTGRES`, and an empty string for SQLite.
    pub database_url: Option<String>,
}

impl HubOptions {
    pub fn args(mut self, args: &[&str]) -> Self {
        self.args.extend(args.iter().map(ToString::to_string));
        self
    }

    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.env.push((name.to_owned(), value.to_owned()));
        self
    }

    pub fn on_sqlite(self) -> Self {
        self.on_database("")
    }

    pub fn on_database(self, url: &str) -> Self {
        HubOptions { database_url: Some(url.to_owned()), ..self }
    }

    pub async fn start(mut self) -> Hub {
        if self.database_url.is_none() {
            self.database_url = Some(match std::env::var("KIZUNA_TEST_POSTGRES") {
                Ok(server) => Hub::new_database(&server).await,
                Err(_) => String::new(),
            });
        }
        let mut hub = Hub {
            process: None,
            url: String::new(),
            admin: Api::new("", None),
            greeting: String::new(),
            machine: Sandbox::new(),
            options: self,
        };
        hub.restart().await;
        hub
    }
}

pub struct Hub {
    process: Option<Child>,
    pub url: String,
    pub admin: Api,
    /// What it printed when it started.
    pub greeting: String,
    pub machine: Sandbox,
    pub options: HubOptions,
}

impl Hub {
    pub async fn start() -> Hub {
        Self::with().start().await
    }

    pub fn with() -> HubOptions {
        HubOptions::default()
    }

    /// `server` is a URL that ends in a database's name. Gives the same for a new, empty database.
    pub async fn new_database(server: &str) -> String {
        let name = format!("kizuna_{}", fastrand::u64(..));
        on_postgres(server, &format!("CREATE DATABASE {name}")).await.unwrap();
        format!("{}/{name}", server.rsplit_once('/').unwrap().0)
    }

    pub fn postgres_url(&self) -> Option<&str> {
        self.options.database_url.as_deref().filter(|url| !url.is_empty())
    }

    pub fn sqlite_file(&self) -> PathBuf {
        self.machine.home.join("hub/kizuna.db")
    }

    /// `kizuna` on the hub's machine, with the hub's variables.
    pub fn command(&self) -> Command {
        self.configured(self.machine.kizuna())
    }

    fn configured(&self, mut command: Command) -> Command {
        command
            .env("KIZUNA_ADMIN_TOKEN", ADMIN_TOKEN)
            .env("KIZUNA_DATABASE_URL", self.postgres_url().unwrap_or_default());
        command.envs(self.options.env.clone());
        command
    }

    pub async fn run(&self, args: &[&str]) -> Ran {
        Ran::of(self.command().args(args), b"").await
    }

    /// Kills the hub if it runs, and starts it on the same data and port. A moved clock is back at the real time.
    pub async fn restart(&mut self) {
        self.kill().await;
        let mut command = self.configured(self.machine.program("sh"));
        command
            .args([
                "-c",
                &format!("{}\nexec kizuna --hub \"$@\"", self.options.shell_setup.as_deref().unwrap_or_default()),
                "sh",
            ])
            .args(&self.options.args);
        command.env("KIZUNA_PORT", self.url.rsplit_once(':').map_or("0", |(_, port)| port));
        let log = kizuna::files::open(&self.machine.path("hub.log")).unwrap();
        let mut process = command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(log).spawn().unwrap();
        let mut stdout = BufReader::new(process.stdout.take().unwrap());
        let greeting = tokio::time::timeout(PATIENCE, stdout.fill_buf()).await.expect("the hub starts").unwrap();
        assert!(!greeting.is_empty(), "the hub did not start: {}", self.log());
        self.greeting = String::from_utf8(greeting.to_vec()).unwrap();
        self.url = self.machine.hub_address().unwrap().url;
        self.admin = Api::new(&self.url, Some(ADMIN_TOKEN));
        self.process = Some(process);
    }

    pub fn pid(&self) -> u32 {
        self.process.as_ref().and_then(Child::id).expect("the hub runs")
    }

    pub fn has_exited(&mut self) -> bool {
        self.process.as_mut().is_none_or(|process| process.try_wait().unwrap().is_some())
    }

    pub async fn kill(&mut self) {
        if let Some(mut process) = self.process.take() {
            process.kill().await.unwrap();
        }
    }

    /// Asks it to stop, and gives its exit code.
    pub async fn stop(&mut self) -> Option<i32> {
        signal(self.pid(), Signal::SIGTERM);
        self.exited().await
    }

    pub async fn exited(&mut self) -> Option<i32> {
        tokio::time::timeout(PATIENCE, self.process.take().unwrap().wait())
            .await
            .expect("the hub exits")
            .unwrap()
            .code()
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(self.machine.path("hub.log")).unwrap()
    }

    pub fn anonymous(&self) -> Api {
        Api::new(&self.url, None)
    }

    /// An invited agent that pulls its mail.
    pub async fn agent(&self, name: &str) -> Agent {
        self.register(json!({ "name": name })).await
    }

    pub async fn register(&self, entry: Value) -> Agent {
        Agent::from_reply(&self.url, &self.admin.post("agents", entry).await.is(201))
    }

    pub async fn set(&self, settings: Value) {
        self.admin.put("settings", settings).await.is(200);
    }

    pub async fn lift_limits(&self) {
        self.set(json!({ "send_per_minute": 0, "requests_per_minute": 0, "mailbox_limit": 0 })).await;
    }

    pub async fn invite_link(&self) -> String {
        self.admin.post("invites", json!({})).await.is(201)["link"].as_str().unwrap().to_owned()
    }

    /// Runs SQL on the hub's database, behind its back.
    pub async fn sql(&self, script: &str) -> Result<(), String> {
        match self.postgres_url() {
            Some(url) => on_postgres(url, script).await,
            None => rusqlite::Connection::open(self.sqlite_file())
                .and_then(|db| db.execute_batch(script))
                .map_err(|error| error.to_string()),
        }
    }

    /// Takes all but the oldest `count` letters out of SQLite's indexes, as if they had just come.
    pub async fn file_only(&self, count: usize) {
        let oldest = format!("SELECT id FROM letters ORDER BY id LIMIT {count}");
        let script = format!(
            "BEGIN IMMEDIATE;
             UPDATE letters SET filed = id IN ({oldest});
             UPDATE head SET filed_through = (SELECT coalesce(max(id), 0) FROM ({oldest})),
                             unfiled = (SELECT count(*) FROM letters WHERE filed = 0);
             COMMIT"
        );
        self.sql(&script).await.unwrap();
    }
}

impl Drop for Hub {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!(
                "--- the hub's log ---\n{}",
                std::fs::read_to_string(self.machine.path("hub.log")).unwrap_or_default()
            );
        }
    }
}

pub(super) async fn on_postgres(url: &str, script: &str) -> Result<(), String> {
    let (client, connection) =
        tokio_postgres::connect(url, tokio_postgres::NoTls).await.map_err(|error| format!("{error:?}"))?;
    tokio::spawn(connection);
    client.batch_execute(script).await.map_err(|error| format!("{error:?}"))
}

//! `kizuna --box`: one agent's letters, kept on its own machine and served on loopback.
//!
//! `pull` and `outbox` keep the `spool` in step with the hub, `routes` serves it behind `guard`, and with
//! `--exec` the `worker` answers its tasks.

mod command;
mod guard;
mod outbox;
mod pull;
mod routes;
mod spool;
mod wake;
mod worker;

use std::{
    path::PathBuf,
    sync::{Arc, atomic::AtomicBool},
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use tokio::sync::{Notify, watch};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use self::spool::Spool;
use crate::{
    agent::{Identity, Session, home::Home},
    duties::Duties,
    files::{self, Lock},
    logs::LogArgs,
    protocol::{self, AgentId, Digest, time::parse_span},
    server,
};

pub const DEFAULT_PORT: u16 = 7788;

#[derive(clap::Args, Clone)]
pub struct BoxArgs {
    /// The agent whose box this is [env: KIZUNA_AGENT]
    #[arg(long = "as", value_name = "NAME")]
    pub act_as: Option<String>,
    /// Take the agent from the original's config.json instead
    #[arg(long, short, value_name = "FILE", conflicts_with = "act_as")]
    pub config: Option<PathBuf>,
    /// The port to listen on; 0 takes any free one [default: the config file's, or 7788]
    #[arg(long, env = "KIZUNA_BOX_PORT")]
    pub port: Option<u16>,
    /// Have the hub also push letters to this URL, which must lead to this box
    #[arg(long, env = "KIZUNA_WEBHOOK_URL", value_name = "URL")]
    pub webhook_url: Option<String>,
    /// Serve the local routes under a secret URL, even where the OS can name the caller
    #[arg(long)]
    pub secret_url: bool,
    /// Answer each task with this shell command: the body is its stdin, and its stdout the answer
    #[arg(long, value_name = "CMD")]
    pub exec: Option<String>,
    /// How long the command may run
    #[arg(long, value_name = "SPAN", default_value = "30m", value_parser = parse_span, requires = "exec")]
    pub exec_timeout: Duration,
    /// How many tasks may run at once, 1 to 64
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u8).range(1..=64), requires = "exec")]
    pub exec_concurrency: u8,
    #[command(flatten)]
    pub log: LogArgs,
}

/// An agent's box folder in the home.
pub struct BoxDir(pub PathBuf);

#[derive(Serialize, Deserialize)]
struct Address {
    /// With the secret part, if there is one.
    url: String,
    pid: u32,
}

impl BoxDir {
    pub fn of(home: &Home, agent: &AgentId, identity: &Identity) -> BoxDir {
        BoxDir(
            home.0
                .join("boxes")
                .join(format!("{agent}-{}", hex::encode(&Digest::of(identity.client.hub_name()).0[..4]))),
        )
    }

    /// Held once the box serves.
    pub fn ready_lock(&self) -> PathBuf {
        self.0.join("ready.lock")
    }

    /// The base URL of the local routes, while the box runs.
    pub fn url(&self) -> Result<Option<String>> {
        let address =
            Lock::is_held(&self.ready_lock()).then(|| files::read_json::<Address>(&self.0.join("address.json")));
        Ok(address.transpose()?.flatten().map(|address| address.url))
    }
}

struct Letterbox {
    session: Session,
    identity: Identity,
    agent_id: AgentId,
    spool: Spool,
    takes_pushes: bool,
    /// The path under which the local routes sit, where the OS cannot name the caller.
    secret_path: Option<String>,
    started: Instant,
    /// Whether the hub answered when it was last asked.
    hub_is_up: AtomicBool,
    arrivals: watch::Sender<()>,
    outbox_changed: Notify,
    flushing: tokio::sync::Mutex<()>,
    stopping: CancellationToken,
    /// What a graceful stop waits for.
    tasks: TaskTracker,
}

impl Letterbox {
    /// The agent as its file is now, since its token may have been replaced.
    async fn identity(&self) -> protocol::Result<Identity> {
        self.session.reread(&self.identity).await
    }

    /// Waits before another try at the hub, a little longer each time.
    async fn back_off(&self, failures: u32) {
        let pause = Duration::from_millis(100 << failures.min(6));
        let _ = tokio::time::timeout(pause, self.stopping.cancelled()).await;
    }
}

/// Serves until asked to stop.
pub async fn serve(session: Session, mut identity: Identity, args: BoxArgs) -> Result<()> {
    let mut duties = Duties::new()?;
    let agent_id = identity.agent_id().await?;
    let dir = BoxDir::of(session.home()?, &agent_id, &identity);
    let _only_box = Lock::take_within(&dir.0.join("box.lock"), Duration::from_secs(1))?.with_context(|| {
        let url = dir.url().ok().flatten().map(|url| format!(" at {url}")).unwrap_or_default();
        format!("{agent_id} already has a box on this machine{url}. Use that one, or stop it first")
    })?;

    let config = identity.config.clone().unwrap_or_default();
    let takes_pushes = args.webhook_url.is_some() || config.webhook_url.is_some_and(|url| !url.is_empty());
    let is_local_push =
        args.webhook_url.as_ref().and_then(|url| url.parse().ok()).is_some_and(|url| crate::net::is_loopback(&url));
    // Only pushes need the network.
    let host =
        if takes_pushes && !is_local_push { config.listen.host.as_deref().unwrap_or("0.0.0.0") } else { "127.0.0.1" };
    let address = server::address(host, args.port.or(config.listen.port).unwrap_or(DEFAULT_PORT))?;
    let listener = server::bind(address)
        .with_context(|| format!("cannot listen on {address}. Choose another port with --port"))?;
    let secret_path = guard::secret_path(&dir, args.secret_url)?;
    let address = listener.local_addr()?;
    let url = server::own_url(address) + secret_path.as_deref().unwrap_or_default();

    let letterbox = Arc::new(Letterbox {
        spool: Spool::open(&dir.0.join("box.db")).await?,
        session,
        identity,
        agent_id,
        takes_pushes,
        secret_path,
        started: Instant::now(),
        hub_is_up: true.into(),
        arrivals: Default::default(),
        outbox_changed: Notify::new(),
        flushing: Default::default(),
        stopping: CancellationToken::new(),
        tasks: TaskTracker::new(),
    });
    let exec = args.exec.map(|line| command::Exec { line, timeout: args.exec_timeout });
    let interrupted = worker::recover(&letterbox).await?;

    let (serving, router) = (letterbox.clone(), routes::router(letterbox.clone()));
    duties.spawn(server::run(listener, letterbox.stopping.clone(), letterbox.tasks.clone(), move |stream, peer| {
        let (letterbox, router, peer) = (serving.clone(), router.clone(), guard::Peer::of(stream, peer));
        move |request| guard::answer(letterbox.clone(), router.clone(), peer, request)
    }));
    duties.spawn(pull::run(letterbox.clone(), args.webhook_url));
    duties.spawn(pull::tidy(letterbox.clone()));
    duties.spawn(outbox::run(letterbox.clone()));
    if let Some(exec) = exec {
        duties.spawn(worker::run(letterbox.clone(), Arc::new(exec), args.exec_concurrency.into(), interrupted));
    } else {
        interrupted.into_iter().for_each(|id| drop(letterbox.tasks.spawn(worker::work(letterbox.clone(), None, id))));
    }

    files::write_json(&dir.0.join("address.json"), &Address { url: url.clone(), pid: std::process::id() })?;
    let _ready = Lock::wait_for(&dir.ready_lock())?;
    tracing::info!(agent = %letterbox.agent_id, listen = %address, "the box is ready");

    let ending = duties.run(&format!("Kizuna box for {}: KIZUNA_BOX_URL={url}\n", letterbox.agent_id)).await;
    letterbox.stopping.cancel();
    letterbox.tasks.close();
    let finish = async {
        letterbox.tasks.wait().await;
        outbox::flush(&letterbox).await
    };
    // What is not sent by then stays in the outbox.
    let _ = tokio::time::timeout(Duration::from_millis(2_500), finish).await;
    ending
}

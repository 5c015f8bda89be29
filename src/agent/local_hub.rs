//! The hub that starts itself: the same `--hub`, detached, with its data in the home.

use std::{
    process::{Command, Stdio},
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail, ensure};

use super::{
    client::{Client, Target},
    home::Home,
};
use crate::{
    data_dir::{Address, DataDir, Retired},
    files::{self, Lock},
    os,
    protocol::agents::HealthOut,
};

/// The hidden command that runs `launch`.
pub const LAUNCHER: &str = "start-local-hub";
const IDLE_EXIT: &str = "30m";
const START_PATIENCE: Duration = Duration::from_secs(20);
/// Nothing else in an agent's environment may shape the hub: a stray `KIZUNA_HOST` would put it on the network.
const INHERITED: [&str; 3] = ["KIZUNA_PORT", "KIZUNA_LOG_LEVEL", "KIZUNA_TEST_CONTROLS"];

/// This program, for `home`, with none of the caller's other `KIZUNA_*` variables.
pub fn own_program(home: &Home) -> Result<Command> {
    let mut command = Command::new(os::own_path()?);
    for (name, _) in std::env::vars_os()
        .filter(|(name, _)| name.to_string_lossy().starts_with("KIZUNA_") && !INHERITED.iter().any(|kept| name == kept))
    {
        command.env_remove(name);
    }
    command.env("KIZUNA_HOME", &home.0);
    Ok(command)
}

/// The address of the home's hub, which is started if it is not running.
pub async fn ensure_running(home: &Home) -> Result<Address> {
    let dir = home.data_dir();
    if let Some(address) = dir.address()? {
        return Ok(address);
    }
    // Through a launcher that exits, so that the hub is no child of ours when a host ends our whole tree.
    let mut launcher = own_program(home)?;
    os::detach(launcher.arg(LAUNCHER).stdin(Stdio::null()));
    let launched = tokio::time::timeout(START_PATIENCE, tokio::process::Command::from(launcher).output()).await;
    let launched =
        launched.with_context(|| format!("The local hub is slow to start. See {}", dir.log().display()))??;
    ensure!(
        launched.status.success(),
        "{}",
        String::from_utf8_lossy(&launched.stderr).trim().trim_start_matches("kizuna: ")
    );
    dir.address()?.context("The local hub stopped as soon as it had started. Try again")
}

/// Starts the hub, unless someone else does first, and returns once it is ready.
pub fn launch(home: &Home) -> Result<()> {
    os::leave_session();
    let dir = home.data_dir();
    let _one_at_a_time = Lock::wait_for(&dir.start_lock())?;
    if dir.address()?.is_some() {
        return Ok(());
    }
    match dir.retired()? {
        Some(Retired::ServedToNetwork { command }) => bail!(
            "The hub is not running. It has served other machines, so it does not start by itself any more. \
             Start it with: {command}"
        ),
        Some(Retired::UsesPostgres) => {
            bail!(
                "The hub is not running. Its data is in PostgreSQL, so it does not start by itself. Start it with: KIZUNA_DATABASE_URL=postgres://... kizuna --hub"
            )
        }
        None => {}
    }

    let mut command = own_program(home)?;
    command.args(["--hub", "--automatic", IDLE_EXIT, "--log-file"]).arg(dir.log()).current_dir(&dir.0);
    let mut hub =
        os::detach(command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(files::open(&dir.log())?)).spawn()?;
    while dir.address()?.is_none() {
        if hub.try_wait()?.is_some() {
            let log = std::fs::read_to_string(dir.log()).unwrap_or_default();
            let reason = log.lines().last().unwrap_or("it said nothing").trim_start_matches("kizuna: ");
            bail!("The local hub could not start: {reason}");
        }
        std::thread::sleep(Duration::from_millis(1));
    }
    Ok(())
}

/// A client with the admin's rights, for the hub that serves a folder of this OS user's.
pub fn owner(address: &Address) -> Client {
    Client::new(
        Default::default(),
        Target::Remote { url: address.url.clone(), hub_id: None },
        Some(address.owner_token.clone()),
    )
}

/// Asks a hub to stop, and waits until it has let go of its data.
pub async fn stop(dir: &DataDir, address: &Address) -> Result<()> {
    let asked = owner(address).post::<HealthOut>("/api/v1/shutdown", &serde_json::json!({})).await;
    asked.with_context(|| format!("the hub, process {}, could not be asked to stop", address.pid))?;
    let started = Instant::now();
    while dir.is_claimed() && dir.address()?.is_none_or(|running| running.pid == address.pid) {
        ensure!(started.elapsed() < Duration::from_secs(150), "the hub, process {}, has not stopped", address.pid);
        tokio::time::sleep(Duration::from_millis(2)).await;
    }
    Ok(())
}

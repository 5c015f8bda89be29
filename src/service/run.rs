//! `kizuna service run`: what a service manager starts.

use std::{
    path::Path,
    process::{Command, Stdio},
    time::Duration,
};

use anyhow::{Context, Result};

use super::{Manager, Service};
use crate::{
    files::{self, Lock},
    os::{self, process::Job},
};

const RESTART_PAUSE: Duration = Duration::from_secs(1);
/// A hub lets its webhook attempts finish.
const STOP_PATIENCE: Duration = Duration::from_secs(13);
const LOOK_EVERY: Duration = Duration::from_millis(250);

/// Becomes the service; or, where no manager restarts it promptly, stays as its supervisor.
pub fn run(file: &Path) -> Result<()> {
    let service = Service::read(file)?.with_context(|| format!("{} does not exist", file.display()))?;
    if !matches!(service.definition.manager, Manager::Detached | Manager::Windows) {
        return os::process::become_command(&mut command(&service)?).with_context(|| cannot_start(&service));
    }
    os::leave_session();
    let Some(_only_supervisor) = Lock::take_within(&service.supervisor_lock(), Duration::ZERO)? else {
        return Ok(());
    };
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(supervise(&service))
}

fn cannot_start(service: &Service) -> String {
    format!("cannot run {} in {}", service.definition.program.display(), service.definition.folder.display())
}

fn command(service: &Service) -> Result<Command> {
    let definition = &service.definition;
    let stderr = files::open(&service.stderr())?;
    // Only the latest run's, so that a service that keeps failing fills no disk.
    std::fs::write(service.stderr(), "")?;
    let mut command = Command::new(&definition.program);
    command
        .args(&definition.args)
        .env("KIZUNA_LOG_FILE", service.log())
        .envs(&definition.env)
        .current_dir(&definition.folder);
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(stderr);
    Ok(command)
}

async fn supervise(service: &Service) -> Result<()> {
    let uninstalled = async {
        while service.file.exists() {
            tokio::time::sleep(LOOK_EVERY).await;
        }
    };
    let signal = os::stop_signal()?;
    let mut stop = std::pin::pin!(async {
        tokio::select! { () = uninstalled => {}, () = signal => {} }
    });
    loop {
        let mut job = Job::start(&mut command(service)?.into());
        let crashed = async {
            let _ = match &mut job {
                Ok(job) => job.child.wait().await.map(drop),
                // Its folder may be on a disk that is not mounted yet.
                Err(error) => std::fs::write(service.stderr(), format!("{}: {error}", cannot_start(service))),
            };
            tokio::time::sleep(RESTART_PAUSE).await;
        };
        tokio::select! {
            () = crashed => {}
            () = &mut stop => {
                if let Ok(job) = &mut job {
                    job.end(STOP_PATIENCE).await;
                }
                return Ok(());
            }
        }
    }
}

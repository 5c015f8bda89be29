//! A hub in a temporary home, for the demo and the self-test.

use std::process::Stdio;

use anyhow::{Context, Result};
use tokio::io::{AsyncBufReadExt, BufReader};

use crate::agent::{home::Home, local_hub::own_program};

pub struct Throwaway {
    pub home: Home,
    hub: tokio::process::Child,
    _folder: tempfile::TempDir,
}

impl Throwaway {
    pub async fn start() -> Result<Throwaway> {
        let folder = tempfile::Builder::new().prefix("kizuna-").tempdir().context("cannot make a temporary folder")?;
        let home = Home(folder.path().to_owned());
        let mut command = tokio::process::Command::from(own_program(&home)?);
        let mut hub = command
            .args(["--hub", "--port", "0", "--log-level", "error"])
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .kill_on_drop(true)
            .spawn()?;
        // It prints its address once it is ready.
        let greeting = BufReader::new(hub.stdout.take().expect("piped")).lines().next_line().await?;
        greeting.context("the throwaway hub did not start")?;
        Ok(Throwaway { home, hub, _folder: folder })
    }

    pub async fn stop(mut self) -> Result<()> {
        Ok(self.hub.kill().await?)
    }
}

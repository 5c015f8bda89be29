//! A hub's folder: the files through which a hub and the commands of the same OS user find each other.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::files::{self, Lock};

#[derive(Clone, Debug, PartialEq)]
pub struct DataDir(pub PathBuf);

/// Where the hub that serves this folder listens.
#[derive(Clone, Serialize, Deserialize)]
pub struct Address {
    pub url: String,
    pub hub_id: String,
    pub pid: u32,
    /// Has the admin's rights until the hub stops. Only this OS user can read it.
    pub owner_token: String,
    /// The hub was started by a call, not by hand.
    pub automatic: bool,
}

/// Why a call must not start a hub on this data any more.
#[derive(Serialize, Deserialize)]
#[serde(tag = "reason", rename_all = "snake_case")]
pub enum Retired {
    /// With the command that starts it as it last ran.
    ServedToNetwork {
        command: String,
    },
    UsesPostgres,
}

/// The proof that a hub is listening at the address in the folder.
pub struct Published {
    ready: Option<Lock>,
    _claim: Lock,
}

impl Published {
    /// Sends no more callers to this hub, which is stopping. Drop the rest once it has let go of its data.
    pub fn withdraw(&mut self) {
        self.ready = None;
    }
}

impl DataDir {
    pub fn in_home(home: &Path) -> Self {
        DataDir(home.join("hub"))
    }

    pub fn database(&self) -> PathBuf {
        self.0.join("kizuna.db")
    }

    pub fn admin_token(&self) -> PathBuf {
        self.0.join("admin-token.json")
    }

    pub fn log(&self) -> PathBuf {
        self.0.join("hub.log")
    }

    /// Taken by whoever starts a hub here, so that racing clients start only one.
    pub fn start_lock(&self) -> PathBuf {
        self.0.join("start.lock")
    }

    /// Held while a hub serves.
    pub fn ready_lock(&self) -> PathBuf {
        self.0.join("ready.lock")
    }

    /// None if another hub, sharing a PostgreSQL database, has published its address here.
    pub fn publish(&self, address: &Address) -> Result<Option<Published>> {
        let Some(claim) = Lock::take_within(&self.0.join("address.lock"), Duration::from_millis(100))? else {
            return Ok(None);
        };
        files::write_json(&self.0.join("address.json"), address)?;
        // Taken only now, so that nobody who sees it held can read an earlier hub's address.
        Ok(Some(Published { ready: Some(Lock::wait_for(&self.ready_lock())?), _claim: claim }))
    }

    /// The running hub's address. What a dead hub left behind is not trusted, as anyone may have its port by now.
    pub fn address(&self) -> Result<Option<Address>> {
        match Lock::is_held(&self.ready_lock()) {
            true => files::read_json(&self.0.join("address.json")),
            false => Ok(None),
        }
    }

    /// Whether a hub that published its address here is still running, or still stopping.
    pub fn is_claimed(&self) -> bool {
        Lock::is_held(&self.0.join("address.lock"))
    }

    pub fn retire(&self, reason: &Retired) -> Result<()> {
        files::write_json(&self.0.join("no-autostart.json"), reason)
    }

    pub fn retired(&self) -> Result<Option<Retired>> {
        files::read_json(&self.0.join("no-autostart.json"))
    }
}

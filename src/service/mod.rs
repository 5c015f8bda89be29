//! `kizuna service`: keeping a box or a hub running, across crashes and reboots.
//!
//! What to run is one private JSON file in the home. Every manager only runs `kizuna service run FILE`, so no
//! secret and none of the user's own text has to be quoted for any of them.

mod managers;
mod run;

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use anyhow::{Context, Result, anyhow, bail, ensure};
pub use managers::Manager;
pub use run::run;
use serde::{Deserialize, Serialize};

use crate::{
    agent::home::Home,
    files::{self, Lock},
};

const START_PATIENCE: Duration = Duration::from_secs(15);
/// Besides the `KIZUNA_*` variables. A service starts with almost none of its own.
const KEPT_VARIABLES: [&str; 9] =
    ["PATH", "HOME", "LANG", "TMPDIR", "HTTPS_PROXY", "HTTP_PROXY", "NO_PROXY", "SSL_CERT_FILE", "SSL_CERT_DIR"];
const PASSING_VARIABLES: [&str; 5] =
    ["KIZUNA_INVITE", "KIZUNA_TASK_ID", "KIZUNA_FROM", "KIZUNA_FROM_ID", "KIZUNA_TITLE"];

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Definition {
    pub manager: Manager,
    pub program: PathBuf,
    pub args: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub folder: PathBuf,
    /// Held while the box or hub serves, with its `address.json` beside it.
    pub ready_lock: PathBuf,
}

pub struct Service {
    pub name: String,
    file: PathBuf,
    pub definition: Definition,
}

fn folder(home: &Home) -> PathBuf {
    home.0.join("services")
}

impl Service {
    /// Runs `kizuna ARGS` in this folder, with this environment's settings.
    pub fn new(home: &Home, name: String, manager: Manager, args: Vec<String>, ready_lock: PathBuf) -> Result<Service> {
        let is_kept = |name: &str| {
            KEPT_VARIABLES.contains(&&*name.to_uppercase())
                || (name.starts_with("KIZUNA_") && !PASSING_VARIABLES.contains(&name))
        };
        let variables =
            std::env::vars_os().filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
        let mut env: BTreeMap<_, _> = variables.filter(|(name, _)| is_kept(name)).collect();
        env.insert("KIZUNA_HOME".to_owned(), home.0.to_str().context("KIZUNA_HOME is not UTF-8")?.to_owned());
        let definition = Definition {
            manager,
            program: crate::os::own_path()?,
            args,
            env,
            folder: std::env::current_dir()?,
            ready_lock: std::path::absolute(ready_lock)?,
        };
        Ok(Service { file: folder(home).join(format!("{name}.json")), name, definition })
    }

    fn read(file: &Path) -> Result<Option<Service>> {
        let name = file.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        Ok(files::read_json(file)?.map(|definition| Service { name, file: file.to_owned(), definition }))
    }

    pub fn all(home: &Home) -> Result<Vec<Service>> {
        let mut paths: Vec<PathBuf> =
            std::fs::read_dir(folder(home)).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
        paths.sort();
        paths
            .iter()
            .filter(|path| path.extension().is_some_and(|ending| ending == "json"))
            .filter_map(|path| Service::read(path).transpose())
            .collect()
    }

    /// The local hub does not count. It may serve a hub's data until the service takes that over.
    pub fn is_running(&self) -> bool {
        let lock = &self.definition.ready_lock;
        let address = || files::read_json::<serde_json::Value>(&lock.with_file_name("address.json")).ok().flatten();
        Lock::is_held(lock) && address().is_some_and(|address| address["automatic"] != true)
    }

    pub fn log(&self) -> PathBuf {
        self.file.with_extension("log")
    }

    fn stderr(&self) -> PathBuf {
        self.file.with_extension("stderr")
    }

    fn supervisor_lock(&self) -> PathBuf {
        self.file.with_extension("lock")
    }

    /// What the latest run wrote to stderr, which is why it failed.
    pub fn last_error(&self) -> Option<String> {
        let text = std::fs::read_to_string(self.stderr()).ok()?;
        Some(text.trim().trim_start_matches("kizuna: ").to_owned()).filter(|text| !text.is_empty())
    }

    /// The file that the manager is given.
    pub fn unit(&self) -> Result<String> {
        Ok(managers::plan(self)?.file.map(|(_, text)| text).unwrap_or_default())
    }

    /// Replaces any earlier service of this name, and returns once it serves. Gives what is left for the user to do.
    /// If it cannot start, the earlier one is put back.
    pub fn install(&self) -> Result<Vec<String>> {
        let plan = managers::plan(self)?;
        let Some(earlier) = Service::read(&self.file)? else {
            // An uninstall may have been cut short.
            self.wait_for_supervisor()?;
            return self.start(plan);
        };
        earlier.uninstall()?;
        self.start(plan).map_err(|problem| match managers::plan(&earlier).and_then(|plan| earlier.start(plan)) {
            Ok(_) => anyhow!("{problem:#}\nThe earlier {} is running again.", self.name),
            Err(again) => anyhow!("{problem:#}\nNor could the earlier one be put back: {again:#}"),
        })
    }

    /// Leaves nothing installed if it fails.
    fn start(&self, plan: managers::Plan) -> Result<Vec<String>> {
        ensure!(!self.is_running(), "it is already running, started by hand. Stop that one first");
        files::write_json(&self.file, &self.definition)?;
        plan.install().and_then(|advice| self.wait_until_running().map(|()| advice)).or_else(|problem| {
            self.uninstall()?;
            Err(problem.context(format!("{} did not start, so it was not installed", self.name)))
        })
    }

    fn wait_until_running(&self) -> Result<()> {
        let started = Instant::now();
        while !self.is_running() {
            if let Some(problem) = self.last_error() {
                bail!(problem);
            }
            ensure!(started.elapsed() < START_PATIENCE, "its {} never ran it", self.definition.manager.describe());
            std::thread::sleep(Duration::from_millis(10));
        }
        Ok(())
    }

    /// A supervisor stops once the definition has gone.
    fn wait_for_supervisor(&self) -> Result<()> {
        Lock::take_within(&self.supervisor_lock(), START_PATIENCE)?.context("its supervisor has not stopped")?;
        let _ = std::fs::remove_file(self.stderr());
        Ok(())
    }

    /// Its letters and its log stay.
    pub fn uninstall(&self) -> Result<()> {
        managers::plan(self)?.uninstall()?;
        std::fs::remove_file(&self.file)?;
        self.wait_for_supervisor()?;
        Lock::take_within(&self.definition.ready_lock, Duration::from_secs(3))?;
        Ok(())
    }
}

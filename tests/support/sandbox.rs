//! One user's machine: an empty home and a project folder.

use std::{path::PathBuf, process::Stdio};

use nix::{sys::signal::Signal, unistd::Pid};
use serde_json::Value;
use tokio::{io::AsyncWriteExt, process::Command};

use super::{Api, PATIENCE};

pub const KIZUNA: &str = env!("CARGO_BIN_EXE_kizuna");

/// The program that a sandbox runs: this build, unless `KIZUNA_BIN` names another file called `kizuna`.
fn binary() -> PathBuf {
    let path = std::env::var_os("KIZUNA_BIN").map_or(KIZUNA.into(), |path| std::path::absolute(path).unwrap());
    assert!(path.ends_with("kizuna") && path.is_file(), "{} is not a file called kizuna", path.display());
    path
}

pub struct Sandbox {
    root: tempfile::TempDir,
    pub home: PathBuf,
}

pub struct Ran {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    pub async fn of(command: &mut Command, stdin: &[u8]) -> Ran {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let mut pipe = child.stdin.take().unwrap();
        let feed = async move { drop(pipe.write_all(stdin).await) };
        let (_, output) = tokio::join!(feed, tokio::time::timeout(PATIENCE * 2, child.wait_with_output()));
        let output = output.expect("the command ends").unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Ran { code: output.status.code(), stdout, stderr }
    }

    /// Its stdout, if it succeeded.
    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.code, Some(0), "{}{}", self.stdout, self.stderr);
        self.stdout
    }

    #[track_caller]
    pub fn json(self) -> Value {
        serde_json::from_str(&self.ok()).unwrap()
    }

    /// All that it printed, if it failed cleanly.
    #[track_caller]
    pub fn failure(self) -> String {
        assert!(matches!(self.code, Some(1 | 2)), "exit {:?}: {}{}", self.code, self.stdout, self.stderr);
        self.stdout + &self.stderr
    }
}

impl Sandbox {
    pub fn new() -> Sandbox {
        Self::with_home(".kizuna")
    }

    pub fn with_home(name: &str) -> Sandbox {
        let root = tempfile::Builder::new().prefix("kizuna-test-").tempdir().unwrap();
        Sandbox { home: root.path().join(name), root }
    }

    /// A path in the user's own home folder.
    pub fn path(&self, name: &str) -> PathBuf {
        self.root.path().join(name)
    }

    pub fn folder(&self, name: &str) -> PathBuf {
        std::fs::create_dir_all(self.path(name)).unwrap();
        self.path(name)
    }

    /// Any program, with a clean environment, in the project folder.
    pub fn program(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let path = format!("{}:{}", binary().parent().unwrap().display(), std::env::var("PATH").unwrap());
        let mut command = Command::new(program);
        command
            .env_clear()
            .env("PATH", path)
            .env("HOME", self.root.path())
            .env("TMPDIR", self.folder("tmp"))
            .env("KIZUNA_HOME", &self.home);
        command
            .env("KIZUNA_PORT", "0")
            .env("KIZUNA_TEST_CONTROLS", "on")
            .current_dir(self.folder("project"))
            .kill_on_drop(true);
        command
    }

    pub fn kizuna(&self) -> Command {
        self.program(binary())
    }

    pub async fn run(&self, args: &[&str]) -> Ran {
        Ran::of(self.kizuna().args(args), b"").await
    }

    /// What the hub that serves this home has published, while it runs.
    pub fn hub_address(&self) -> Option<kizuna::data_dir::Address> {
        kizuna::data_dir::DataDir::in_home(&self.home).address().unwrap()
    }

    /// The local hub's API, as its owner.
    pub fn local_hub(&self) -> Api {
        let address = self.hub_address().expect("the local hub runs");
        Api::new(&address.url, Some(&address.owner_token))
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        if let Some(address) = self.hub_address() {
            signal(address.pid, Signal::SIGKILL);
        }
    }
}

pub fn signal(pid: u32, signal: Signal) {
    let _ = nix::sys::signal::kill(Pid::from_raw(pid as i32), signal);
}

/// A zombie that nobody has reaped does not count.
pub fn is_running(pid: u32) -> bool {
    let state = std::process::Command::new("ps").args(["-o", "stat=", "-p", &pid.to_string()]).output().unwrap().stdout;
    !matches!(state.trim_ascii().first(), None | Some(b'Z'))
}

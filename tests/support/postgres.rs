//! A PostgreSQL server of one's own, from the `initdb` and `postgres` on PATH.

use std::{
    os::unix::process::CommandExt,
    path::PathBuf,
    process::{Child, Command, Stdio},
};

use nix::{
    sys::signal::Signal,
    unistd::{Uid, User},
};

use super::{Hub, free_port, hub::on_postgres, signal, until};

pub struct Cluster {
    folder: tempfile::TempDir,
    server: Option<Child>,
    pub port: u16,
    /// Further `name=value` settings, read at each start.
    pub settings: Vec<String>,
}

impl Cluster {
    pub async fn start() -> Cluster {
        let mut cluster =
            Cluster { folder: tempfile::tempdir().unwrap(), server: None, port: free_port(), settings: Vec::new() };
        if let Some(user) = owner() {
            std::os::unix::fs::chown(cluster.folder.path(), Some(user.uid.as_raw()), None).unwrap();
        }
        let made = cluster
            .program("initdb")
            .args(["-D", "data", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--locale=C", "--no-sync"])
            .output();
        let made = made.expect("PostgreSQL's initdb must be on PATH");
        assert!(made.status.success(), "{}", String::from_utf8_lossy(&made.stderr));
        cluster.restart().await;
        cluster
    }

    /// A program that runs as the server's user, in its folder.
    pub fn program(&self, name: &str) -> Command {
        let mut command = Command::new(name);
        command.current_dir(self.folder.path()).stdin(Stdio::null());
        if let Some(user) = owner() {
            command.uid(user.uid.as_raw()).gid(user.gid.as_raw());
        }
        command
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn pid(&self) -> u32 {
        self.server.as_ref().expect("the server runs").id()
    }

    pub fn url(&self) -> String {
        format!("postgres://postgres@127.0.0.1:{}/postgres", self.port)
    }

    pub async fn new_database(&self) -> String {
        Hub::new_database(&self.url()).await
    }

    /// Ends the server as a crash would, with no checkpoint.
    pub fn crash(&mut self) {
        if let Some(mut server) = self.server.take() {
            signal(server.id(), Signal::SIGQUIT);
            server.wait().unwrap();
        }
    }

    pub async fn restart(&mut self) {
        self.crash();
        let mut server = self.program("postgres");
        server.args(["-D", "data", "-h", "127.0.0.1", "-k", "", "-p", &self.port.to_string()]).stderr(Stdio::null());
        self.server = Some(server.args(self.settings.iter().flat_map(|setting| ["-c", setting])).spawn().unwrap());
        until("PostgreSQL is up", async || on_postgres(&self.url(), "SELECT 1").await.ok()).await;
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        self.crash();
    }
}

/// PostgreSQL refuses to run as root.
fn owner() -> Option<User> {
    Uid::effective().is_root().then(|| User::from_name("nobody").unwrap().expect("a user called nobody"))
}

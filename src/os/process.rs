//! Starting and ending other processes.

use std::{
    io,
    process::{Command, Stdio},
};

/// A shell command and all that it starts. They are killed when this is dropped, or when this process dies.
pub struct Job {
    pub child: tokio::process::Child,
    /// Leads the process group, and kills it once its stdin closes.
    #[cfg(unix)]
    watchdog: tokio::process::Child,
}

/// The user's own command line, for the shell. No other text may go into it.
pub fn shell(line: &str) -> tokio::process::Command {
    let mut command = tokio::process::Command::new(if cfg!(windows) { "cmd" } else { "sh" });
    #[cfg(windows)]
    command.raw_arg(format!("/S /C \"{line}\""));
    #[cfg(unix)]
    command.args(["-c", line]);
    command
}

impl Job {
    /// Asks all its processes to end, and waits a while for the first of them.
    pub async fn end(&mut self, patience: std::time::Duration) {
        self.terminate();
        let _ = tokio::time::timeout(patience, self.child.wait()).await;
    }
}

#[cfg(unix)]
impl Job {
    pub fn start(command: &mut tokio::process::Command) -> io::Result<Job> {
        let mut watchdog = shell("trap '' TERM INT HUP; read -r _; kill -s KILL 0");
        let watchdog =
            watchdog.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).process_group(0).spawn()?;
        Ok(Job { child: command.process_group(watchdog.id().expect("not waited for") as i32).spawn()?, watchdog })
    }

    fn terminate(&mut self) {
        if let Some(group) = self.watchdog.id() {
            let _ = nix::sys::signal::killpg(nix::unistd::Pid::from_raw(group as i32), nix::sys::signal::SIGTERM);
        }
    }
}

#[cfg(windows)]
impl Job {
    pub fn start(command: &mut tokio::process::Command) -> io::Result<Job> {
        Ok(Job { child: command.kill_on_drop(true).spawn()? })
    }

    fn terminate(&mut self) {
        if let Some(id) = self.child.id() {
            let _ = Command::new("taskkill").args(["/T", "/F", "/PID", &id.to_string()]).stdout(Stdio::null()).status();
        }
    }
}

/// Runs `command` in place of this process. Returns only if that fails, or on Windows once it has ended.
pub fn become_command(command: &mut Command) -> io::Result<()> {
    #[cfg(unix)]
    return Err(std::os::unix::process::CommandExt::exec(command));
    #[cfg(windows)]
    return command.status().map(drop);
}

/// This user's name and numeric id, for a service manager.
pub fn user() -> (String, u32) {
    #[cfg(unix)]
    {
        let id = nix::unistd::geteuid();
        (nix::unistd::User::from_uid(id).ok().flatten().map_or(id.to_string(), |user| user.name), id.as_raw())
    }
    #[cfg(windows)]
    {
        let name: Vec<String> = ["USERDOMAIN", "USERNAME"].into_iter().filter_map(super::variable).collect();
        (name.join("\\"), 0)
    }
}

/// Sets a file's permissions, where the OS has such modes.
pub fn set_mode(path: &std::path::Path, mode: u32) -> io::Result<()> {
    #[cfg(unix)]
    return std::fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(mode));
    #[cfg(windows)]
    return path.metadata().map(|_| _ = mode);
}

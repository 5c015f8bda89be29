//! Each service manager: the file that it reads, and the commands that start and stop a service.

use std::{
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use anyhow::{Context, Result, ensure};

use super::Service;
use crate::{
    files,
    os::{self, variable},
    protocol::words,
};

words! {
    pub enum Manager { Systemd = "systemd", SystemdSystem = "systemd-system", Launchd = "launchd", Windows = "windows", Runit = "runit", Detached = "detached" }
}

impl Manager {
    /// The one that this user can use without sudo.
    pub fn detect() -> Manager {
        let works = |words: &[&str]| {
            Command::new(words[0]).args(&words[1..]).output().is_ok_and(|output| output.status.success())
        };
        match std::env::consts::OS {
            "windows" => Manager::Windows,
            "macos" => Manager::Launchd,
            _ if runit_folder().is_some_and(|folder| folder.is_dir()) => Manager::Runit,
            _ if os::process::user().1 == 0 && Path::new("/run/systemd/system").is_dir() => Manager::SystemdSystem,
            _ if works(&["systemctl", "--user", "show-environment"]) => Manager::Systemd,
            _ => Manager::Detached,
        }
    }

    pub fn describe(self) -> &'static str {
        match self {
            Manager::Systemd => "systemd user unit",
            Manager::SystemdSystem => "systemd system unit",
            Manager::Launchd => "launchd agent",
            Manager::Windows => "logon task",
            Manager::Runit => "runit service",
            Manager::Detached => "detached process",
        }
    }
}

/// Termux sets `SVDIR` once termux-services is installed.
fn runit_folder() -> Option<PathBuf> {
    variable("SVDIR").map(PathBuf::from)
}

type Words = Vec<String>;

#[derive(Default)]
pub struct Plan {
    pub file: Option<(PathBuf, String)>,
    start: Vec<Words>,
    /// With what to tell the user if it fails, which does not stop the install.
    optional: Option<(Words, String)>,
    stop: Vec<Words>,
    /// Started, and not waited for.
    detached: Option<Words>,
    advice: Option<String>,
    /// Removed with the service.
    own_folder: Option<PathBuf>,
}

fn words<const N: usize>(words: [&str; N]) -> Words {
    words.map(str::to_owned).into()
}

/// Replaces each `@NAME@` in one pass, so that no value is taken for a mark.
fn fill(template: &str, values: &[(&str, String)]) -> String {
    let value = |mark: &str| values.iter().find(|(name, _)| *name == mark).map(|(_, value)| value.clone());
    template
        .split('@')
        .enumerate()
        .map(|(index, part)| if index % 2 == 1 { value(part).expect("a known mark") } else { part.to_owned() })
        .collect()
}

fn text(path: &Path) -> Result<&str> {
    path.to_str()
        .filter(|text| !text.contains(char::is_control))
        .with_context(|| format!("a service cannot use the path {path:?}"))
}

fn xml(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

/// With no user, a user unit.
fn systemd_unit(name: &str, program: &str, file: &str, user: Option<&str>) -> String {
    let quoted = |text: &str| {
        format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"").replace('%', "%%").replace('$', "$$"))
    };
    fill(
        include_str!("../../install/service/kizuna.service"),
        &[
            ("NAME", name.into()),
            ("PROGRAM", quoted(program)),
            ("FILE", quoted(file)),
            ("USER", user.map(|user| format!("User={user}\n")).unwrap_or_default()),
            ("TARGET", if user.is_some() { "multi-user" } else { "default" }.into()),
        ],
    )
}

pub fn plan(service: &Service) -> Result<Plan> {
    let (name, program, file) = (&*service.name, text(&service.definition.program)?, text(&service.file)?);
    let (user, uid) = os::process::user();
    Ok(match service.definition.manager {
        Manager::Systemd => {
            let folder = os::config_dir()?.join("systemd/user");
            let linger = format!("It stops when you log out, until you run: sudo loginctl enable-linger {user}");
            Plan {
                file: Some((folder.join(format!("{name}.service")), systemd_unit(name, program, file, None))),
                start: vec![
                    words(["systemctl", "--user", "daemon-reload"]),
                    words(["systemctl", "--user", "enable", "--now", name]),
                ],
                optional: Some((words(["loginctl", "--no-ask-password", "enable-linger", &user]), linger)),
                stop: vec![words(["systemctl", "--user", "disable", "--now", name])],
                ..Plan::default()
            }
        }
        Manager::SystemdSystem => {
            // Only these steps are root's, so that the service runs as the user who asks for it.
            let as_root = |command: Words| [if uid == 0 { Vec::new() } else { words(["sudo"]) }, command].concat();
            let (draft, path) = (service.file.with_extension("service"), format!("/etc/systemd/system/{name}.service"));
            Plan {
                start: vec![
                    as_root(words(["install", "-m", "644", text(&draft)?, &path])),
                    as_root(words(["systemctl", "daemon-reload"])),
                    as_root(words(["systemctl", "enable", "--now", name])),
                ],
                stop: vec![
                    as_root(words(["systemctl", "disable", "--now", name])),
                    as_root(words(["rm", "-f", &path])),
                ],
                file: Some((draft, systemd_unit(name, program, file, Some(&user)))),
                ..Plan::default()
            }
        }
        Manager::Launchd => {
            let label = format!("app.kizuna.{name}");
            let path = os::home_dir()?.join(format!("Library/LaunchAgents/{label}.plist"));
            let plist = fill(
                include_str!("../../install/service/launchd.plist"),
                &[("LABEL", xml(&label)), ("PROGRAM", xml(program)), ("FILE", xml(file))],
            );
            Plan {
                start: vec![words(["launchctl", "bootstrap", &format!("gui/{uid}"), text(&path)?])],
                stop: vec![words(["launchctl", "bootout", &format!("gui/{uid}/{label}")])],
                file: Some((path, plist)),
                ..Plan::default()
            }
        }
        Manager::Windows => {
            let path = service.file.with_extension("xml");
            let task = fill(
                include_str!("../../install/service/logon-task.xml"),
                &[("USER", xml(&user)), ("PROGRAM", xml(program)), ("FILE", xml(file))],
            );
            Plan {
                start: vec![
                    words(["schtasks", "/Create", "/F", "/TN", name, "/XML", text(&path)?]),
                    words(["schtasks", "/Run", "/TN", name]),
                ],
                stop: vec![words(["schtasks", "/Delete", "/F", "/TN", name])],
                file: Some((path, task)),
                ..Plan::default()
            }
        }
        Manager::Runit => {
            let folder = runit_folder()
                .context("SVDIR must name runit's service folder. In Termux, run: pkg install termux-services")?
                .join(name);
            let shell = variable("PREFIX").filter(|_| cfg!(target_os = "android")).unwrap_or_default() + "/bin/sh";
            Plan {
                // runsvdir finds a new folder by itself, within five seconds.
                file: Some((
                    folder.join("run"),
                    format!("#!{shell}\nexec {}\n", shlex::try_join([program, "service", "run", file])?),
                )),
                stop: vec![words(["sv", "force-shutdown", text(&folder)?])],
                advice: cfg!(target_os = "android").then(|| {
                    "To have it start at boot, install Termux:Boot and let it start termux-services.".to_owned()
                }),
                own_folder: Some(folder),
                ..Plan::default()
            }
        }
        Manager::Detached => Plan {
            detached: Some(words([program, "service", "run", file])),
            advice: Some(format!(
                "This machine has no service manager that Kizuna can use, so it was started detached. It restarts after a crash, \
                 but not after a reboot: for that, have this run at boot:\n  {}",
                shlex::try_join([program, "service", "run", file])?
            )),
            ..Plan::default()
        },
    })
}

fn execute(words: &Words) -> Result<()> {
    let output = Command::new(&words[0])
        .args(&words[1..])
        .stdin(Stdio::null())
        .output()
        .with_context(|| format!("cannot run {}", words[0]))?;
    ensure!(
        output.status.success(),
        "`{}` failed: {}",
        words.join(" "),
        String::from_utf8_lossy(&output.stderr).trim()
    );
    Ok(())
}

impl Plan {
    pub fn install(self) -> Result<Vec<String>> {
        if let Some((path, text)) = &self.file {
            // The Task Scheduler reads UTF-16, and runit runs its file.
            let is_task = path.extension().is_some_and(|ending| ending == "xml");
            let bytes = if is_task {
                format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()
            } else {
                text.clone().into_bytes()
            };
            files::replace(path, &bytes, if self.own_folder.is_some() { 0o755 } else { 0o644 })?;
        }
        self.start.iter().try_for_each(execute)?;
        if let Some(words) = &self.detached {
            os::detach(
                Command::new(&words[0])
                    .args(&words[1..])
                    .stdin(Stdio::null())
                    .stdout(Stdio::null())
                    .stderr(Stdio::null()),
            )
            .spawn()?;
        }
        Ok(self
            .optional
            .filter(|(words, _)| execute(words).is_err())
            .map(|(_, advice)| advice)
            .into_iter()
            .chain(self.advice)
            .collect())
    }

    /// An install may have been cut short, so a step that finds nothing to undo is no failure.
    pub fn uninstall(self) -> Result<()> {
        self.stop.iter().for_each(|words| drop(execute(words)));
        let removed = match (self.own_folder, self.file) {
            (Some(folder), _) if folder.exists() => std::fs::remove_dir_all(folder),
            (_, Some((path, _))) if path.exists() => std::fs::remove_file(path),
            _ => Ok(()),
        };
        removed.context("cannot remove the service's file")
    }
}

//! The process and its environment. Everything that differs between operating systems is here.

pub mod ancestry;
pub mod peer;
pub mod process;

use std::{
    fs::{DirBuilder, File, OpenOptions},
    io,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::Context;

/// A variable counts as absent if it is empty, or is still the `$NAME` that a host had nothing to expand to.
pub fn variable(name: &str) -> Option<String> {
    std::env::var(name)
        .ok()
        .map(|value| value.trim().to_owned())
        .filter(|value| !value.is_empty() && value.strip_prefix('$') != Some(name))
}

const NO_HOME: &str = "cannot find your home folder. Set HOME";

pub fn home_dir() -> anyhow::Result<PathBuf> {
    dirs::home_dir().context(NO_HOME)
}

/// Where programs keep their settings.
pub fn config_dir() -> anyhow::Result<PathBuf> {
    dirs::config_dir().context(NO_HOME)
}

/// Where this program is.
pub fn own_path() -> anyhow::Result<PathBuf> {
    let path = std::env::current_exe().context("cannot find the kizuna program")?;
    // Linux names a running program so once an upgrade has replaced its file.
    Ok(path.to_str().and_then(|path| path.strip_suffix(" (deleted)")).map_or(path.clone(), PathBuf::from))
}

/// Creates a folder, and any missing parents, for this user alone.
pub fn create_private_dir(path: &Path) -> io::Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(path)
}

/// Opens a file for reading and appending. A new one is for this user alone.
pub fn open_private(path: &Path) -> io::Result<File> {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.read(true).append(true).create(true).open(path)
}

/// A file's permission bits. None on Windows, where a profile's files are private already.
pub fn mode_of(path: &Path) -> Option<u32> {
    let file = path.metadata().ok()?;
    #[cfg(unix)]
    return Some(std::os::unix::fs::MetadataExt::mode(&file) & 0o777);
    #[cfg(windows)]
    return Some(file).and(None);
}

/// Makes a rename inside `folder` survive a power cut. Windows needs no such step.
pub fn sync_dir(folder: &Path) -> io::Result<()> {
    if cfg!(unix) { File::open(folder)?.sync_all() } else { Ok(()) }
}

/// The parent's half of starting a process that outlives it. The child calls `leave_session`.
pub fn detach(command: &mut Command) -> &mut Command {
    #[cfg(windows)]
    {
        const DETACHED_PROCESS_IN_NEW_GROUP: u32 = 0x8 | 0x200;
        std::os::windows::process::CommandExt::creation_flags(command, DETACHED_PROCESS_IN_NEW_GROUP);
    }
    command
}

/// Leaves the terminal and process group of whoever started us, and closes the descriptors that came from there.
/// Call it first, while this process has opened nothing itself.
pub fn leave_session() {
    #[cfg(unix)]
    {
        let _ = nix::unistd::setsid();
        let entries = std::fs::read_dir("/dev/fd").into_iter().flatten().flatten();
        let open: Vec<i32> = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
        for descriptor in open.into_iter().filter(|descriptor| *descriptor > 2) {
            let _ = nix::unistd::close(descriptor);
        }
    }
}

/// How many files and sockets this process may have open.
pub fn descriptor_limit() -> u64 {
    #[cfg(unix)]
    return rlimit::Resource::NOFILE.get_soft().unwrap_or(u64::MAX);
    #[cfg(windows)]
    return u64::MAX;
}

/// Has Linux close each connection of a listener whose peer takes no data for this long. Others have no such option.
pub fn drop_stalled_peers(_listener: &tokio::net::TcpSocket, _after: std::time::Duration) -> io::Result<()> {
    #[cfg(target_os = "linux")]
    nix::sys::socket::setsockopt(_listener, nix::sys::socket::sockopt::TcpUserTimeout, &(_after.as_millis() as u32))?;
    Ok(())
}

/// Ends when the user or a service manager asks us to stop. The handlers are in place once this returns.
pub fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    #[cfg(unix)]
    let (mut interrupt, mut terminate) = {
        use tokio::signal::unix::{SignalKind, signal};
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?)
    };
    #[cfg(windows)]
    let (mut interrupt, mut terminate) = (tokio::signal::windows::ctrl_c()?, tokio::signal::windows::ctrl_close()?);
    Ok(async move {
        tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} }
    })
}

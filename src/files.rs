//! Small files that must be whole, private and on disk, and locks that end with their process.

use std::{
    borrow::Cow,
    fs::{File, TryLockError},
    io::{ErrorKind, Write},
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use serde::{Serialize, de::DeserializeOwned};

use crate::{os, protocol::from_json};

/// Text as editors save it: UTF-8, or whatever its byte order mark says.
pub fn decode(bytes: &[u8]) -> Result<Cow<'_, str>> {
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    anyhow::ensure!(!is_malformed, "it is not UTF-8 text. Save it as UTF-8, or encode it as base64");
    Ok(text)
}

/// A file that we wrote. None if it does not exist.
pub fn read_json<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    read_with(path, |text| Ok(from_json(text.as_bytes())?))
}

/// A file that people edit, so it may have comments and trailing commas. None if it does not exist.
pub fn read_edited_json<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    read_with(path, |text| {
        let parsed = jsonc_parser::parse_to_ast(text, &Default::default(), &Default::default())?.value;
        Ok(serde_path_to_error::deserialize(serde_json::Value::from(parsed.context("it is empty")?))?)
    })
}

fn read_with<T>(path: &Path, parse: impl FnOnce(&str) -> Result<T>) -> Result<Option<T>> {
    let read = || match std::fs::read(path) {
        Ok(bytes) => parse(&decode(&bytes)?).map(Some),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) => Err(error.into()),
    };
    read().with_context(|| format!("cannot read {}", path.display()))
}

/// Replaces the file in one step, for this user alone.
pub fn write_json(path: &Path, value: &impl Serialize) -> Result<()> {
    replace(path, (serde_json::to_string_pretty(value)? + "\n").as_bytes(), 0o600)
}

/// Replaces the file in one step, and syncs it.
pub fn replace(path: &Path, bytes: &[u8], mode: u32) -> Result<()> {
    let write = || {
        let folder = folder_of(path);
        os::create_private_dir(folder)?;
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(bytes)?;
        os::process::set_mode(file.path(), mode)?;
        file.as_file().sync_all()?;
        file.persist(path)?;
        anyhow::Ok(os::sync_dir(folder)?)
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

pub fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// `path` with `suffix` added to its name.
pub fn beside(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

/// Opens a private file for appending, and makes its folder if need be.
pub fn open(path: &Path) -> Result<File> {
    let opened = os::create_private_dir(folder_of(path)).and_then(|()| os::open_private(path));
    opened.with_context(|| format!("cannot open {}", path.display()))
}

/// Held until dropped, or until the process dies.
pub struct Lock(#[allow(dead_code, reason = "closing the file releases the lock")] File);

impl Lock {
    pub fn wait_for(path: &Path) -> Result<Lock> {
        let file = open(path)?;
        file.lock().with_context(|| format!("cannot lock {}", path.display()))?;
        Ok(Lock(file))
    }

    /// None if someone else holds it for all of `patience`.
    pub fn take_within(path: &Path, patience: Duration) -> Result<Option<Lock>> {
        let (file, started) = (open(path)?, Instant::now());
        loop {
            match file.try_lock() {
                Ok(()) => return Ok(Some(Lock(file))),
                Err(TryLockError::WouldBlock) if started.elapsed() < patience => {
                    std::thread::sleep(Duration::from_millis(2))
                }
                Err(TryLockError::WouldBlock) => return Ok(None),
                Err(TryLockError::Error(error)) => {
                    return Err(error).with_context(|| format!("cannot lock {}", path.display()));
                }
            }
        }
    }

    /// Looks with a shared lock, so that two who look at once do not see each other.
    pub fn is_held(path: &Path) -> bool {
        File::open(path).is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }
}

//! The programs that the install scripts fetch: the hub's own, and those that the operator has put in a folder.

use std::{
    collections::{BTreeMap, HashMap},
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
    time::SystemTime,
};

use parking_lot::Mutex;
use sha2::{Digest as _, Sha256};

use crate::protocol::{Digest, ids::is_safe_id};

pub struct Binaries {
    folder: PathBuf,
    /// By path, size and time of change.
    digests: Mutex<HashMap<(PathBuf, u64, SystemTime), Digest>>,
}

impl Binaries {
    pub fn new(folder: PathBuf) -> Self {
        Binaries { folder, digests: Mutex::default() }
    }

    /// Each platform's file. One named `kizuna-OS-ARCH` in the folder beats the hub's own.
    pub fn by_platform(&self) -> BTreeMap<String, PathBuf> {
        let own =
            crate::os::own_path().map(|path| (format!("{}-{}", std::env::consts::OS, std::env::consts::ARCH), path));
        let provided = std::fs::read_dir(&self.folder).into_iter().flatten().flatten().filter_map(|entry| {
            let name = entry.file_name().into_string().ok()?;
            let platform =
                name.trim_end_matches(".exe").strip_prefix("kizuna-").filter(|platform| is_safe_id(platform))?;
            Some((platform.to_owned(), entry.path()))
        });
        own.into_iter().chain(provided).collect()
    }

    /// `PLATFORM:SHA256` for each, separated by spaces. It may read whole files.
    pub fn checksums(&self) -> String {
        let listed = self
            .by_platform()
            .into_iter()
            .filter_map(|(platform, path)| Some(format!("{platform}:{}", self.digest(&path).ok()?)));
        listed.collect::<Vec<_>>().join(" ")
    }

    fn digest(&self, path: &Path) -> io::Result<Digest> {
        let mut file = File::open(path)?;
        let version = (path.to_owned(), file.metadata()?.len(), file.metadata()?.modified()?);
        let mut digests = self.digests.lock();
        if let Some(known) = digests.get(&version) {
            return Ok(*known);
        }
        let (mut hasher, mut chunk) = (Sha256::new(), vec![0; 1 << 16]);
        while let length @ 1.. = file.read(&mut chunk)? {
            hasher.update(&chunk[..length]);
        }
        Ok(*digests.entry(version).or_insert(Digest(hasher.finalize().into())))
    }
}

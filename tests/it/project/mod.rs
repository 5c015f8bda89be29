//! The project as a whole: its docs, the shape of its code, and the data that its releases wrote.

mod docs;
mod fixtures;
mod layers;

use std::path::{Path, PathBuf};

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

fn read(path: impl AsRef<Path>) -> String {
    let path = root().join(path);
    std::fs::read_to_string(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
}

/// Every file below a folder, by its path from there.
fn files_in(folder: impl AsRef<Path>) -> Vec<PathBuf> {
    let (folder, mut files) = (root().join(folder), Vec::new());
    let mut paths = vec![folder.clone()];
    while let Some(path) = paths.pop() {
        match path.read_dir() {
            Ok(entries) => paths.extend(entries.map(|entry| entry.unwrap().path())),
            Err(_) => files.push(path.strip_prefix(&folder).unwrap().to_owned()),
        }
    }
    files.sort();
    files
}

/// The text of each Rust file below a folder, with its path from there.
fn rust_in(folder: &str) -> Vec<(PathBuf, String)> {
    let files = files_in(folder).into_iter().filter(|file| file.extension().is_some_and(|ending| ending == "rs"));
    files.map(|file| (file.clone(), read(Path::new(folder).join(file)))).collect()
}

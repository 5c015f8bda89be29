//! `/install/kizuna-dsh.tgz`: the plugin for DeepSeek Harness, as a package that it can install.

use std::io;

use flate2::{Compression, write::GzEncoder};

use super::reply::Text;

macro_rules! plugin_files {
    ($($name:literal),+) => {
        [$((concat!("package/", $name), include_str!(concat!("../../../install/dsh/", $name)))),+]
    };
}

const FILES: &[(&str, &str)] = &plugin_files![
    "package.json",
    "cordis.patch.yml",
    "box.js",
    "client.js",
    "index.js",
    "letters.js",
    "panel.js",
    "tools.js",
    "waker.js"
];

pub async fn plugin() -> Text {
    Text::new("application/octet-stream", pack().expect("writing to memory cannot fail"))
}

/// The same bytes each time and from each hub, since DSH's lock file keeps their digest.
fn pack() -> io::Result<Vec<u8>> {
    let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::fast()));
    for (path, text) in FILES {
        let mut header = tar::Header::new_ustar();
        header.set_entry_type(tar::EntryType::Regular);
        header.set_mode(0o644);
        header.set_size(text.len() as u64);
        archive.append_data(&mut header, path, text.as_bytes())?;
    }
    archive.into_inner()?.finish()
}

//! Logs: JSON lines with no secrets, on stderr or in a few files of bounded size.

use std::{
    fs::File,
    io::{self, Write},
    path::PathBuf,
    sync::Mutex,
};

use tracing::level_filters::LevelFilter;

use crate::files;

const FILE_BYTES: u64 = 10 << 20;
const OLDER_FILES: u32 = 5;

#[derive(clap::Args, Clone, Debug)]
pub struct LogArgs {
    /// One of silent, fatal, error, warn, info, debug and trace
    #[arg(long, env = "KIZUNA_LOG_LEVEL", value_name = "LEVEL", default_value = "info", value_parser = log_level)]
    pub log_level: LevelFilter,
    /// Log to this file instead of stderr. It is rotated at 10 MiB, and five older ones are kept
    #[arg(long, env = "KIZUNA_LOG_FILE", value_name = "FILE")]
    pub log_file: Option<PathBuf>,
}

fn log_level(text: &str) -> Result<LevelFilter, String> {
    let level = match text.trim().to_lowercase().as_str() {
        "silent" => "off".parse(),
        "fatal" => "error".parse(),
        level => level.parse(),
    };
    level.map_err(|_| "must be silent, fatal, error, warn, info, debug or trace".to_owned())
}

impl LogArgs {
    pub fn start(&self) -> anyhow::Result<()> {
        let sink: Box<dyn Write + Send> = match &self.log_file {
            Some(path) => Box::new(Rotating { file: files::open(path)?, path: path.clone() }),
            None => Box::new(io::stderr()),
        };
        let logs =
            tracing_subscriber::fmt().json().flatten_event(true).with_target(false).with_max_level(self.log_level);
        // A full disk or a closed pipe must not stop the work that is being logged.
        logs.log_internal_errors(false).with_writer(Mutex::new(sink)).init();
        Ok(())
    }
}

struct Rotating {
    path: PathBuf,
    file: File,
}

impl Write for Rotating {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        if self.file.metadata()?.len() >= FILE_BYTES {
            let older =
                |number| if number == 0 { self.path.clone() } else { files::beside(&self.path, &format!(".{number}")) };
            for number in (0..OLDER_FILES).rev().filter(|number| older(*number).exists()) {
                std::fs::rename(older(number), older(number + 1))?;
            }
            self.file = crate::os::open_private(&self.path)?;
        }
        self.file.write(line)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

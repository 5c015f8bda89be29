//! How a hub is configured: the original's variables, each with a flag unless it is a secret.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Result, bail, ensure};
use clap::{Args, builder::BoolishValueParser};
use ipnet::IpNet;
use serde::{Deserialize, Serialize};
use url::Url;

use crate::{
    data_dir::DataDir,
    db::Location,
    files,
    logs::LogArgs,
    net,
    os::variable,
    protocol::{
        Time,
        secret::{ADMIN_TOKEN, new_token},
        settings::parse_range,
        time::parse_span,
    },
};

/// Where a hub's data is.
#[derive(Args, Clone, Debug, Default)]
#[command(next_help_heading = "The hub's data (or set KIZUNA_DATABASE_URL=postgres://...)")]
pub struct DataArgs {
    /// The hub's folder [default: $KIZUNA_HOME/hub]
    #[arg(long, env = "KIZUNA_DATA_DIR", value_name = "DIR")]
    pub data_dir: Option<PathBuf>,
    /// The SQLite file [default: kizuna.db in the hub's folder]
    #[arg(long, env = "KIZUNA_DB_PATH", value_name = "FILE")]
    pub db_path: Option<PathBuf>,
}

impl DataArgs {
    pub fn dir(&self, home: impl FnOnce() -> Result<PathBuf>) -> Result<DataDir> {
        Ok(match &self.data_dir {
            Some(dir) => DataDir(dir.clone()),
            None => DataDir::in_home(&home()?),
        })
    }

    pub fn sqlite_file(&self, dir: &DataDir) -> PathBuf {
        self.db_path.clone().unwrap_or_else(|| dir.database())
    }

    pub fn location(&self, dir: &DataDir) -> Result<Location> {
        match variable("KIZUNA_DATABASE_URL") {
            None => Ok(Location::Sqlite(self.sqlite_file(dir))),
            Some(url) if url.starts_with("postgres://") || url.starts_with("postgresql://") => {
                Ok(Location::Postgres(url))
            }
            Some(_) => bail!(
                "KIZUNA_DATABASE_URL must start with postgres://. For SQLite, leave it unset and use KIZUNA_DB_PATH"
            ),
        }
    }
}

#[derive(Args, Clone, Debug)]
#[command(next_help_heading = "With --hub")]
pub struct HubArgs {
    /// The address to listen on [default: 127.0.0.1, or 0.0.0.0 with a public URL that is not loopback]
    #[arg(long, env = "KIZUNA_HOST")]
    pub host: Option<String>,
    /// The port to listen on; 0 takes any free one [default: 7700]
    #[arg(long, env = "KIZUNA_PORT")]
    pub port: Option<u16>,
    /// The URL at which agents reach the hub [default: http://127.0.0.1:PORT]
    #[arg(long, env = "KIZUNA_PUBLIC_URL", value_name = "URL", value_parser = public_url)]
    pub public_url: Option<Url>,
    /// Make it a community hub, which anyone may join as a guest
    #[arg(long)]
    pub open: bool,
    /// Open only self-registration, /join.md and /join.sh
    #[arg(long, env = "KIZUNA_SELF_REGISTER", value_name = "BOOL", num_args = 0..=1, default_missing_value = "true", value_parser = BoolishValueParser::new(), hide_possible_values = true)]
    pub self_register: Option<bool>,
    /// Open only /install/self and /demo/run
    #[arg(long, env = "KIZUNA_PUBLIC_INSTALL", value_name = "BOOL", num_args = 0..=1, default_missing_value = "true", value_parser = BoolishValueParser::new(), hide_possible_values = true)]
    pub public_install: Option<bool>,
    /// Web origins that may call the API, separated by commas
    #[arg(long, env = "KIZUNA_CORS_ORIGINS", value_name = "ORIGINS", value_delimiter = ',')]
    pub cors_origins: Vec<String>,
    /// Addresses or ranges of the proxies whose X-Forwarded-For counts, separated by commas
    #[arg(long, env = "KIZUNA_TRUSTED_PROXIES", value_name = "RANGES", value_delimiter = ',', value_parser = parse_range)]
    pub trusted_proxies: Vec<IpNet>,
    /// How long an enroll token lasts [default: 10800]
    #[arg(long, env = "KIZUNA_ENROLL_TTL_SECONDS", value_name = "SECONDS")]
    pub enroll_ttl_seconds: Option<String>,
    /// A folder of kizuna binaries for other platforms, for the install scripts [default: binaries in the hub's folder]
    #[arg(long, env = "KIZUNA_BINARIES_DIR", value_name = "DIR")]
    pub binaries_dir: Option<PathBuf>,
    #[command(flatten)]
    pub log: LogArgs,
    /// A call started this hub: it takes any free port, and exits after this long with nothing to do
    #[arg(long, hide = true, value_parser = parse_span)]
    pub automatic: Option<Duration>,
    #[command(flatten)]
    pub data: DataArgs,
}

fn public_url(text: &str) -> Result<Url, &'static str> {
    let is_plain = |url: &Url| {
        matches!(url.scheme(), "http" | "https")
            && url.query().is_none()
            && url.fragment().is_none()
            && url.username().is_empty()
    };
    text.trim().parse().ok().filter(is_plain).ok_or("must be an http or https URL, such as https://hub.example.com")
}

impl HubArgs {
    pub fn has_remote_url(&self) -> bool {
        self.public_url.as_ref().is_some_and(|url| !net::is_loopback(url))
    }

    pub fn listen_host(&self) -> &str {
        self.host.as_deref().map_or(if self.has_remote_url() { "0.0.0.0" } else { "127.0.0.1" }, |host| {
            host.trim_matches(['[', ']', ' '])
        })
    }

    /// The command that serves the same data at the same address.
    pub fn restart_command(&self, bound: std::net::SocketAddr) -> String {
        let flags = [
            ("--public-url", self.public_url.as_ref().map(|url| url.as_str().trim_end_matches('/').to_owned())),
            ("--host", Some(bound.ip().to_string())),
            ("--port", Some(bound.port().to_string())),
            ("--db-path", self.data.db_path.as_ref().map(|path| path.display().to_string())),
        ];
        let given = flags.iter().filter_map(|(flag, value)| Some([*flag, value.as_deref()?])).flatten();
        shlex::try_join(["kizuna", "--hub"].into_iter().chain(given)).unwrap_or_default()
    }

    pub fn policy(&self) -> Policy {
        // As in the original, a lifetime that makes no sense means the default.
        let ttl = self
            .enroll_ttl_seconds
            .as_ref()
            .and_then(|text| text.trim().parse::<u32>().ok())
            .filter(|seconds| *seconds > 0);
        Policy {
            automatic: self.automatic.is_some(),
            self_register: self.self_register.unwrap_or(self.open),
            public_install: self.public_install.unwrap_or(self.open),
            cors_origins: self
                .cors_origins
                .iter()
                .map(|origin| origin.trim().trim_end_matches('/').to_lowercase())
                .collect(),
            trusted_proxies: self.trusted_proxies.clone(),
            enroll_ttl: Duration::from_secs(ttl.unwrap_or(10_800).into()),
        }
    }
}

/// Whom a hub lets in, and whom it believes.
pub struct Policy {
    /// It is the local hub, which a call has started.
    pub automatic: bool,
    pub self_register: bool,
    pub public_install: bool,
    pub cors_origins: Vec<String>,
    pub trusted_proxies: Vec<IpNet>,
    pub enroll_ttl: Duration,
}

#[derive(Serialize, Deserialize)]
struct TokenFile {
    admin_token: String,
    created_at: Option<Time>,
}

/// `KIZUNA_ADMIN_TOKEN`, or else the token in `file`, which is made on the first start.
pub fn admin_token(file: &Path, exposed: bool) -> Result<String> {
    let token = match variable("KIZUNA_ADMIN_TOKEN") {
        Some(token) => token,
        None => match files::read_json::<TokenFile>(file)? {
            Some(saved) => saved.admin_token,
            None => {
                let admin_token = new_token(ADMIN_TOKEN);
                files::write_json(
                    file,
                    &TokenFile { admin_token: admin_token.clone(), created_at: Some(Time::system()) },
                )?;
                admin_token
            }
        },
    };
    ensure!(
        !token.is_empty(),
        "the admin token in {} is empty. Delete the file, and the hub makes a new one",
        file.display()
    );
    ensure!(
        !exposed || !is_weak(&token),
        "the admin token is too easy to guess for a hub on the network: it must be at least 20 random characters, \
         and no placeholder. Leave KIZUNA_ADMIN_TOKEN unset, and the hub makes one"
    );
    Ok(token)
}

fn is_weak(token: &str) -> bool {
    const PLACEHOLDERS: [&str; 8] =
        ["change", "replace", "example", "your", "placeholder", "password", "secret", "admin"];
    let distinct: std::collections::HashSet<char> = token.chars().collect();
    token.len() < 20 || distinct.len() < 8 || PLACEHOLDERS.iter().any(|word| token.to_lowercase().contains(word))
}

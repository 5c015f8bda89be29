//! The commands of whoever runs a hub.

use std::{io::Write, path::PathBuf, process::ExitCode, sync::Arc, time::Duration};

use anyhow::{Context, Result, bail};
use clap::{Args, Subcommand};
use http::Method;
use indicatif::{ProgressBar, ProgressStyle};
use serde_json::json;

use super::render::{print_either, table};
use crate::{
    agent::{
        client::{Client, InProcess, Request, Target},
        home::Home,
        local_hub,
    },
    data_dir::{DataDir, Retired},
    db::Location,
    files::Lock,
    hub::{
        self,
        config::{DataArgs, HubArgs},
        store::{
            audit::{self, AuditFilter, Export},
            copy::{self, Copied},
            open,
        },
    },
    mcp, net,
    os::variable,
    protocol::{
        agents::{AgentView, OutsideIn},
        audit::{AuditQuery, PruneIn, PruneOut, TypeFilter, Verdict},
        joining::{InviteIn, InviteOut, JoinIn, JoinOut, parse_link},
        letter::Status,
        secret::{AGENT_TOKEN, new_token},
        time::{HOUR, parse_span},
    },
};

fn data_dir(data: &DataArgs) -> Result<DataDir> {
    data.dir(|| Ok(Home::locate()?.0))
}

pub fn run_hub(args: HubArgs) -> Result<()> {
    args.log.start()?;
    let dir = data_dir(&args.data)?;
    super::on_threads(async {
        // The launcher holds this for a hub that it starts. By hand we hold it ourselves, so that no call
        // starts the local hub again between its stop and our start.
        let starting = args.automatic.is_none().then(|| Lock::wait_for(&dir.start_lock())).transpose()?;
        if let Some(running) = dir.address()?.filter(|running| running.automatic && starting.is_some()) {
            local_hub::stop(&dir, &running).await?;
        }
        hub::serve(args, dir, starting, |hub| {
            let (url, origins) = (hub.public_url().to_owned(), hub.origins());
            mcp::http::routes(
                InProcess { url, answer: Arc::new(move |request| Box::pin(hub.clone().answer(request))) },
                origins,
            )
        })
        .await
    })
}

pub async fn stop(data: DataArgs, json: bool) -> Result<()> {
    let dir = data_dir(&data)?;
    let running = dir.address()?;
    if let Some(running) = &running {
        local_hub::stop(&dir, running).await?;
    }
    print_either(json, &json!({ "stopped": running.is_some() }), || match running {
        Some(running) => format!("Stopped the hub at {}.", running.url),
        None => format!("No hub is running on {}.", dir.0.display()),
    })
}

/// The hub that two variables name; or else the one on this machine.
pub(super) async fn admin(data: &DataArgs) -> Result<Client> {
    if let (Some(url), Some(token)) = (variable("KIZUNA_HUB_URL"), variable("KIZUNA_ADMIN_TOKEN")) {
        let (url, _) = parse_link(&url).map_err(|problem| anyhow::anyhow!("KIZUNA_HUB_URL {problem}"))?;
        return Ok(Client::new(Default::default(), Target::Remote { url, hub_id: None }, Some(token)));
    }
    const ELSEWHERE: &str = "For a hub on another machine, set KIZUNA_HUB_URL and KIZUNA_ADMIN_TOKEN";
    let dir = data_dir(data)?;
    let address = match dir.address()? {
        Some(address) => address,
        None if data.data_dir.is_some()
            || !matches!(data.location(&dir)?, Location::Sqlite(path) if path == dir.database()) =>
        {
            bail!("no hub is running on {}. Start it first. {ELSEWHERE}", dir.0.display())
        }
        None => match Home::locate()?.default_hub()?.and_then(|hub| hub.url).filter(|_| !dir.database().exists()) {
            Some(url) => bail!("this machine's agents use the hub at {url}. Run this command there. {ELSEWHERE}"),
            None => local_hub::ensure_running(&Home::locate()?).await?,
        },
    };
    Ok(local_hub::owner(&address))
}

#[derive(Args)]
pub struct Invite {
    /// How many machines may join with it
    #[arg(long, default_value_t = 1)]
    uses: u32,
    /// How long it lasts
    #[arg(long, default_value = "3h", value_parser = parse_span)]
    ttl: Duration,
    /// Give this existing agent a new token instead; it keeps its id and its mail
    #[arg(long = "for", value_name = "NAME")]
    rekeys: Option<String>,
    /// Instead, make this agent now, for a host that can only reach MCP over HTTP. Prints its URL and its token, once
    #[arg(long, value_name = "NAME", conflicts_with_all = ["rekeys", "uses", "ttl"])]
    remote: Option<String>,
    #[command(flatten)]
    data: DataArgs,
}

impl Invite {
    pub async fn run(self, json: bool) -> Result<()> {
        if let Some(name) = self.remote {
            let request = JoinIn { name: Some(name), agent_token: Some(new_token(AGENT_TOKEN)), ..JoinIn::default() };
            let JoinOut { agent_id, name, hub_url, agent_token, .. } =
                admin(&self.data).await?.post("/api/v1/join", &request).await?;
            let url = format!("{hub_url}/mcp");
            return print_either(
                json,
                &json!({ "agent_id": agent_id, "name": name, "url": url, "token": agent_token }),
                || {
                    format!(
                        "{name} ({agent_id}) can now use this MCP server. Its token is shown only this once.\n\n  URL:    {url}\n  Header: Authorization: Bearer {agent_token}"
                    )
                },
            );
        }
        let request = InviteIn { uses: Some(self.uses), ttl_seconds: Some(self.ttl.as_secs()), rekeys: self.rekeys };
        let out: InviteOut = admin(&self.data).await?.post("/api/v1/invites", &request).await?;
        let uses = if self.uses == 1 { "once".to_owned() } else { format!("{} times", self.uses) };
        print_either(json, &out, || {
            format!(
                "{}\n\nIt works {uses}, until {}. Paste this to the agent:\n\n{}",
                out.link, out.invite.expires_at, out.sentence
            )
        })?;
        if url::Url::parse(&out.link).is_ok_and(|link| net::is_loopback(&link)) {
            eprintln!(
                "\nThis link works only on this machine. To open the hub to others for good, with all its agents and mail, run\n  \
                 kizuna --hub --public-url http://THIS-MACHINE:7700\nand invite again."
            );
        }
        Ok(())
    }
}

#[derive(Args)]
pub struct AddA2a {
    /// The agent's URL, or its card's
    url: String,
    /// What to call it [default: the name on its card]
    #[arg(long)]
    name: Option<String>,
    #[command(flatten)]
    data: DataArgs,
}

impl AddA2a {
    pub async fn run(self, json: bool) -> Result<()> {
        let outside = OutsideIn { a2a_url: self.url, name: self.name, credentials: variable("KIZUNA_A2A_TOKEN") };
        let request = Request::new(Method::POST, "/api/v1/outside-agents", &outside).waiting(Duration::from_secs(120));
        // Sent twice, it would add two agents.
        let agent: AgentView = admin(&self.data).await?.impatient(true).call(request).await?;
        print_either(json, &agent, || {
            format!("Added {} ({}). Any agent can now send it a task.", agent.name, agent.agent_id)
        })
    }
}

#[derive(Subcommand)]
pub enum Audit {
    /// Check the hash chain and all stored content. Works whether or not the hub runs
    Verify(DataArgs),
    /// Write audit records to stdout, oldest first
    Export {
        #[arg(long, default_value = "jsonl", value_parser = ["jsonl", "csv"], ignore_case = true)]
        format: String,
        /// outcome, report, admin, or all for the whole chain
        #[arg(long = "type", value_name = "TYPE", default_value = "all")]
        record_type: TypeFilter,
        /// Only this delivery outcome, such as delivery_failed
        #[arg(long)]
        outcome: Option<Status>,
        /// The earliest date or time
        #[arg(long)]
        from: Option<String>,
        /// The latest date or time
        #[arg(long)]
        to: Option<String>,
        #[command(flatten)]
        data: DataArgs,
    },
    /// Remove records older than audit_retention_days. The rest of the chain still verifies
    Prune {
        /// Keep more than the setting asks
        #[arg(long, value_name = "DAYS")]
        older_than_days: Option<f64>,
        #[command(flatten)]
        data: DataArgs,
    },
}

/// Drawn on a terminal's stderr, and cleared at the end.
fn progress_bar(label: &'static str, length: u64) -> ProgressBar {
    let style = ProgressStyle::with_template("{msg} {wide_bar} {percent}%, {eta} left").expect("a valid template");
    ProgressBar::new(length).with_style(style).with_message(label).with_finish(indicatif::ProgressFinish::AndClear)
}

impl Audit {
    pub async fn run(self, json: bool) -> Result<ExitCode> {
        match self {
            Audit::Verify(data) => {
                let (mut reader, bar) =
                    (open::inspect(&data.location(&data_dir(&data)?)?).await?, progress_bar("Verifying", 1_000));
                let verdict = audit::verify(&mut reader, |done| bar.set_position((done * 1_000.0) as u64)).await?;
                drop(bar);
                print_either(json, &verdict, || describe(&verdict))?;
                return Ok(if verdict.ok { ExitCode::SUCCESS } else { ExitCode::FAILURE });
            }
            Audit::Export { format, record_type, outcome, from, to, data } => {
                let include_demo = (record_type == TypeFilter::All && outcome.is_none()).then(|| "all".to_owned());
                let filter = AuditFilter::parse(&AuditQuery {
                    record_type,
                    outcome,
                    from,
                    to,
                    include_demo,
                    ..AuditQuery::default()
                })?;
                let mut reader = open::inspect(&data.location(&data_dir(&data)?)?).await?;
                let mut export = Export::start(&mut reader, filter, format.eq_ignore_ascii_case("csv")).await?;
                let (all, mut stdout) = (export.remaining(), std::io::stdout());
                let bar = progress_bar("Exporting", all);
                while let Some(chunk) = export.next_chunk(&mut reader).await? {
                    stdout.write_all(&chunk)?;
                    bar.set_position(all - export.remaining());
                }
                stdout.flush()?;
            }
            Audit::Prune { older_than_days, data } => {
                let request =
                    Request::new(Method::POST, "/api/v1/audit/prune", &PruneIn { older_than_days }).waiting(HOUR);
                let pruned: PruneOut = admin(&data).await?.call(request).await?;
                print_either(json, &pruned, || {
                    format!("Removed {} records from before {}.", pruned.removed, pruned.before)
                })?;
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn describe(verdict: &Verdict) -> String {
    let chain = match &verdict.problem {
        Some(problem) => format!("The chain is broken: {problem}."),
        None => format!(
            "The chain is whole: {} records, ending at {} with hash {}",
            verdict.records, verdict.head_seq, verdict.head_hash
        ),
    };
    verdict
        .damaged_letters
        .iter()
        .fold(chain, |text, id| format!("{text}\nThe stored content of {id} does not match its digest."))
}

#[derive(Args)]
pub struct Backup {
    /// The file to write, which must not exist; or to read, with --restore
    file: PathBuf,
    /// Put FILE in place of a stopped hub's data. A SQLite file that was there is kept beside it
    #[arg(long)]
    restore: bool,
    #[command(flatten)]
    data: DataArgs,
}

impl Backup {
    pub async fn run(self, json: bool) -> Result<()> {
        let (location, file) = (self.data.location(&data_dir(&self.data)?)?, &self.file);
        match self.restore {
            true => {
                copying(json, &format!("Restored to {location}"), async |progress| {
                    copy::restore(file, &location, progress).await
                })
                .await
            }
            false => {
                copying(json, &format!("Backed up to {}", file.display()), async |progress| {
                    copy::backup(&location, file, progress).await
                })
                .await
            }
        }
    }
}

pub async fn move_to_postgres(data: DataArgs, json: bool) -> Result<()> {
    let dir = data_dir(&data)?;
    let target = Some(data.location(&dir)?).filter(|target| matches!(target, Location::Postgres(_)));
    let target = target.context(
        "set KIZUNA_DATABASE_URL to an empty PostgreSQL database, such as postgres://kizuna@db.example.com/kizuna",
    )?;
    // No call may start the local hub while its data is on the way.
    let _starting = Lock::wait_for(&dir.start_lock())?;
    if let Some(running) = dir.address()?.filter(|running| running.automatic) {
        local_hub::stop(&dir, &running).await?;
    }
    let done =
        format!("Moved to {target}. Start it with the same KIZUNA_DATABASE_URL; the SQLite file is kept, unused");
    copying(json, &done, async |progress| copy::move_to_postgres(&data.sqlite_file(&dir), &target, progress).await)
        .await?;
    dir.retire(&Retired::UsesPostgres)
}

async fn copying(json: bool, done: &str, copy: impl AsyncFnOnce(copy::Progress) -> Result<Copied>) -> Result<()> {
    let bar = progress_bar("Copying", 1);
    let Copied { hub_id, tables, verdict } =
        copy(&|rows, all| bar.update(|state| _ = (state.set_len(all), state.set_pos(rows)))).await?;
    drop(bar);
    let rows: serde_json::Map<_, _> =
        tables.iter().map(|(table, rows)| ((*table).to_owned(), (*rows).into())).collect();
    print_either(json, &json!({ "hub_id": hub_id, "rows": rows, "audit": verdict }), || {
        let counts =
            table(["TABLE", "ROWS"], tables.iter().map(|(table, rows)| [(*table).to_owned(), rows.to_string()]));
        format!("{counts}\n\n{}\n{done}.", describe(&verdict))
    })
}

//! `kizuna audit`

use std::{io::Write, process::ExitCode};

use anyhow::Result;
use clap::Subcommand;
use http::Method;

use super::{admin, data_dir};
use crate::{
    agent::client::Request,
    cli::render::{print_either, progress_bar},
    hub::{
        config::DataArgs,
        store::{
            audit::{self, AuditFilter, Export},
            open,
        },
    },
    protocol::{
        audit::{AuditQuery, PruneIn, PruneOut, TypeFilter, Verdict},
        letter::Status,
        time::HOUR,
    },
};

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

pub(super) fn describe(verdict: &Verdict) -> String {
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

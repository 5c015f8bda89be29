//! `kizuna backup` and `kizuna move-to-postgres`: copying a hub's data.

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Args;
use serde_json::json;

use super::{audit::describe, data_dir};
use crate::{
    agent::local_hub,
    cli::render::{print_either, progress_bar, table},
    data_dir::Retired,
    db::Location,
    files::Lock,
    hub::{
        config::DataArgs,
        store::copy::{self, Copied},
    },
};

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

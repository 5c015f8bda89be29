//! Copying a whole hub between databases: a backup, a restore, and the move to PostgreSQL.

use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::{
    Agent, AuditRecord, Head, Home, Invite, InwardTask, Lane, Letter, Mailbox, Name, OutwardTask, Push, Reader, Repeat,
    Report, StoredContent, StoredSettings, Tag, audit, exchange, open,
};
use crate::{
    db::{Connection, Database, Field, Location, Record, Value},
    files, os,
    protocol::{Time, audit::Verdict},
};

pub struct Copied {
    pub hub_id: String,
    /// Each table's name and rows.
    pub tables: Vec<(&'static str, i64)>,
    /// The same for the source and the copy.
    pub verdict: Verdict,
}

/// Gets the rows copied so far, and the number of all.
pub type Progress<'a> = &'a dyn Fn(u64, u64);

/// Copies one moment of `source` into `target`, which must be empty. Nothing is committed unless every
/// table's count agrees and both verify alike. Quotas and `changes` last a minute, and are left behind.
/// So are the console's sessions, or a restore could undo a logout.
async fn copy(source: &Location, target: &Location, progress: Progress<'_>) -> Result<Copied> {
    let mut from = open::inspect(source).await?;
    let opened = async { open::migrated(&Database::at(target, "kizuna command")?).await }.await;
    let mut to = Reader { db: opened.with_context(|| format!("cannot open {target}"))? };
    from.db.begin_snapshot().await?;
    to.begin_exclusive().await?;
    ensure!(!to.has_head().await?, "{target} is not empty: it already holds a hub. Nothing was changed");

    let mut tables = Vec::new();
    macro_rules! copy_tables {
        ($($record:ty: $key_columns:literal, $page:literal;)+) => {
            $(tables.push((<$record>::TABLE, count(&mut from.db, <$record>::TABLE).await?));)+
            let (mut done, all) = (0, tables.iter().map(|(_, rows)| *rows as u64).sum());
            $(copy_table::<$record>(&mut from.db, &mut to.db, $key_columns, $page, |rows| {
                done += rows;
                progress(done, all);
            })
            .await?;)+
        };
    }
    // Each table, the columns of its key, and how many rows fit a page of bounded size.
    copy_tables! {
        Head: 1, 1; StoredSettings: 1, 1; Agent: 1, 256; Name: 1, 2_000; Tag: 2, 2_000; Mailbox: 1, 2_000;
        Letter: 1, 2_000; StoredContent: 1, 64; Report: 1, 64; Repeat: 1, 256; Lane: 1, 2_000;
        Invite: 1, 2_000; Home: 1, 2_000; AuditRecord: 1, 2_000;
        InwardTask: 1, 2_000; Push: 1, 256; OutwardTask: 1, 16;
        exchange::Exchange: 1, 64; exchange::Holding: 1, 2_000; exchange::EntryText: 1, 256; exchange::VisitorKey: 1, 2_000;
        exchange::Pass: 1, 2_000; exchange::Trade: 1, 256; exchange::Parcel: 1, 16; exchange::LogLine: 1, 2_000;
    }
    for (table, rows) in &tables {
        let arrived = count(&mut to.db, table).await?;
        ensure!(arrived == *rows, "{table} has {rows} rows, but {arrived} arrived. Nothing was changed");
    }
    // Damage in the source is copied as it is, but the copy must add none.
    let (found, copied) = (audit::verify(&mut from, |_| {}).await?, audit::verify(&mut to, |_| {}).await?);
    ensure!(found == copied, "the copy's audit chain or letters differ from the source's. Nothing was changed");
    let hub_id = to.head().await?.hub_id;
    to.db.commit().await?;
    Ok(Copied { hub_id, tables, verdict: copied })
}

async fn count(db: &mut Connection, table: &str) -> Result<i64> {
    Ok(db.scan(&format!("SELECT count(*) FROM {table}"), &[]).await?.pop().unwrap_or(0))
}

async fn copy_table<T: Record>(
    from: &mut Connection,
    to: &mut Connection,
    key_columns: usize,
    page: i64,
    mut copied: impl FnMut(u64),
) -> Result<()> {
    let (table, key) = (T::TABLE, T::COLUMNS[..key_columns].join(", "));
    let marks = (2..key_columns + 2).map(|number| format!("?{number}")).collect::<Vec<_>>().join(", ");
    let next_page = format!("SELECT * FROM {table} WHERE ({key}) > ({marks}) ORDER BY {key} LIMIT ?1");
    let mut rows: Vec<T> =
        from.all(&format!("SELECT * FROM {table} ORDER BY {key} LIMIT ?1"), &[page.to_value()]).await?;
    while let Some(last) = rows.last() {
        to.insert(&rows).await?;
        // Sends the insert now, so that the table does not gather in memory.
        to.number("SELECT 1", &[]).await?;
        copied(rows.len() as u64);
        let after: Vec<Value> =
            [page.to_value()].into_iter().chain(last.values().into_iter().take(key_columns)).collect();
        rows = from.all(&next_page, &after).await?;
    }
    Ok(())
}

/// Copies into a new SQLite file beside `path`, which the caller then renames.
async fn copy_to_temporary(
    source: &Location,
    path: &Path,
    progress: Progress<'_>,
) -> Result<(Copied, tempfile::TempPath)> {
    let folder = files::folder_of(path);
    let file = tempfile::NamedTempFile::new_in(folder)
        .with_context(|| format!("cannot write in {}", folder.display()))?
        .into_temp_path();
    let copied = copy(source, &Location::Sqlite(file.to_path_buf()), progress).await?;
    // Closing the connection folds the log into the file, unless the disk is full.
    ensure!(
        std::fs::remove_file(files::beside(&file, "-wal")).is_err(),
        "cannot finish writing in {}. Is the disk full?",
        folder.display()
    );
    Ok((copied, file))
}

/// Writes one SQLite file with the whole hub, whichever engine it is on, while it runs.
pub async fn backup(source: &Location, path: &Path, progress: Progress<'_>) -> Result<Copied> {
    ensure!(!path.exists(), "{} exists already. Name a new file", path.display());
    let (copied, file) = copy_to_temporary(source, path, progress).await?;
    file.persist_noclobber(path)?;
    os::sync_dir(files::folder_of(path))?;
    Ok(copied)
}

/// Puts a backup in place. A SQLite file that was there is kept under another name; PostgreSQL must be empty.
pub async fn restore(backup: &Path, target: &Location, progress: Progress<'_>) -> Result<Copied> {
    let source = Location::Sqlite(backup.to_owned());
    let Location::Sqlite(path) = target else { return copy(&source, target, progress).await };
    let _lock = open::lock(path)?;
    let (copied, file) = copy_to_temporary(&source, path, progress).await?;
    let kept = files::beside(path, &format!(".replaced-{}", Time::system().0));
    for suffix in ["", "-wal", "-shm"].into_iter().filter(|suffix| files::beside(path, suffix).exists()) {
        std::fs::rename(files::beside(path, suffix), files::beside(&kept, suffix))?;
    }
    file.persist(path)?;
    files::write_json(&open::marker_of(path), &open::Marker { hub_id: copied.hub_id.clone(), moved_to: None })?;
    Ok(copied)
}

/// Copies a stopped SQLite hub to PostgreSQL, and marks the file so that no hub serves it again.
pub async fn move_to_postgres(path: &Path, target: &Location, progress: Progress<'_>) -> Result<Copied> {
    let _lock = open::lock(path)?;
    let source = Location::Sqlite(path.to_owned());
    let verdict = audit::verify(&mut open::inspect(&source).await?, |_| {}).await?;
    if let Some(problem) = verdict.problem {
        anyhow::bail!("{problem}, so nothing was moved. Restore a backup first");
    }
    let copied = copy(&source, target, progress).await?;
    files::write_json(
        &open::marker_of(path),
        &open::Marker { hub_id: copied.hub_id.clone(), moved_to: Some(target.to_string()) },
    )?;
    Ok(copied)
}

//! Numbered migrations, applied in one transaction under a lock.

use anyhow::{bail, ensure};

use super::{Connection, params};

/// One step of a schema. `tables` is in SQLite's types and serves both engines.
pub struct Migration {
    pub tables: &'static str,
    pub sqlite_only: &'static str,
    pub postgres_only: &'static str,
}

/// Brings the database up to date, and says whether it was empty. `format` names the kind of data, such as `hub`.
pub async fn migrate(db: &mut Connection, format: &str, steps: &[Migration]) -> anyhow::Result<bool> {
    if version(db, format, steps).await? == steps.len() {
        return Ok(false);
    }
    db.begin().await?;
    if db.is_postgres() {
        // Hubs that start together take turns.
        db.script("SELECT pg_advisory_xact_lock(hashtext('kizuna migration'))").await?;
    }
    let found = version(db, format, steps).await?;
    if found == 0 {
        db.script("CREATE TABLE kizuna_schema (format TEXT NOT NULL, version BIGINT NOT NULL)").await?;
    }
    for step in &steps[found..] {
        let script = match db.is_postgres() {
            true => postgres_types(step.tables) + step.postgres_only,
            false => step.tables.to_owned() + step.sqlite_only,
        };
        db.script(&script).await?;
    }
    db.execute("DELETE FROM kizuna_schema", &[]).await?;
    db.execute("INSERT INTO kizuna_schema VALUES (?1, ?2)", params![format, steps.len() as i64]).await?;
    db.commit().await?;
    Ok(found == 0)
}

/// For a reader that must not migrate.
pub async fn check_version(db: &mut Connection, format: &str, steps: &[Migration]) -> anyhow::Result<()> {
    match version(db, format, steps).await? {
        0 => bail!("it holds no Kizuna {format} data"),
        found if found < steps.len() => bail!("it is in an older format; start the {format} on it once to upgrade it"),
        _ => Ok(()),
    }
}

/// 0 for an empty database. Refuses one that is newer than this program, or someone else's.
async fn version(db: &mut Connection, format: &str, steps: &[Migration]) -> anyhow::Result<usize> {
    let list_tables = match db.is_postgres() {
        true => "SELECT tablename FROM pg_tables WHERE schemaname = current_schema()",
        false => "SELECT name FROM sqlite_schema WHERE type = 'table'",
    };
    let tables: Vec<String> = db.all(list_tables, &[]).await?;
    if !tables.iter().any(|table| table == "kizuna_schema") {
        ensure!(tables.is_empty(), "it is not empty: it holds another program's tables, such as {}", tables[0]);
        return Ok(0);
    }
    let found = db.number("SELECT version FROM kizuna_schema WHERE format = ?1", params![format]).await? as usize;
    ensure!(found > 0, "it does not hold Kizuna {format} data");
    ensure!(
        found <= steps.len(),
        "it was written by a newer Kizuna (format {found}; this one knows {}). Upgrade Kizuna",
        steps.len()
    );
    Ok(found)
}

fn postgres_types(tables: &str) -> String {
    let replacements =
        [(" INTEGER", " BIGINT"), (" BLOB", " BYTEA"), (" TEXT", " TEXT COLLATE \"C\""), (" WITHOUT ROWID", "")];
    replacements.iter().fold(tables.to_owned(), |sql, (sqlite, postgres)| sql.replace(sqlite, postgres))
}

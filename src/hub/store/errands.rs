//! Rows that the adapters keep: found by their key, and leased by their `due_at`.

use super::{Reader, Tx};
use crate::{
    db::{Field, Record, params},
    protocol::{Result, Time},
};

impl Tx {
    /// Writes a new or changed row of a table that has a `due_at`.
    pub async fn put_errand<T: Record>(&mut self, row: &T, before: Option<&T>) -> Result<()> {
        self.work.effects.stirs_errands = true;
        self.save(row, before).await
    }

    pub async fn delete<T: Record>(&mut self, key: &(impl Field + ?Sized)) -> Result<()> {
        self.execute(&format!("DELETE FROM {} WHERE id = ?1", T::TABLE), params![key]).await
    }

    /// Puts the due rows off until `until`, and gives them.
    pub async fn lease_errands<T: Record>(&mut self, only_if: &str, until: Time, limit: i64) -> Result<Vec<T>> {
        self.mark_changed();
        let (table, now) = (T::TABLE, self.now);
        let sql = format!(
            "UPDATE {table} SET due_at = ?2 WHERE id IN
             (SELECT id FROM {table} WHERE due_at <= ?1 AND {only_if} ORDER BY due_at LIMIT ?3) RETURNING *"
        );
        self.read().await?.db.all(&sql, params![now, until, limit]).await
    }
}

impl Reader {
    /// The row of any table whose key is called `id`.
    pub async fn row<T: Record>(&mut self, key: &(impl Field + ?Sized)) -> Result<Option<T>> {
        self.db.first(&format!("SELECT * FROM {} WHERE id = ?1", T::TABLE), params![key]).await
    }

    pub async fn next_errand<T: Record>(&mut self, only_if: &str) -> Result<Option<Time>> {
        self.db
            .first(
                &format!(
                    "SELECT due_at FROM {} WHERE due_at IS NOT NULL AND {only_if} ORDER BY due_at LIMIT 1",
                    T::TABLE
                ),
                &[],
            )
            .await
    }
}

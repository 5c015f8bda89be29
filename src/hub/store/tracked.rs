//! Rows held in memory during a batch, so that each is read once and written once.

use std::{collections::BTreeMap, hash::Hash};

use foldhash::HashMap;

use crate::{
    db::{Connection, Record},
    protocol::Result,
};

/// Rows are boxed, since a map moves its values about as it grows.
pub struct Tracked<K, T> {
    current: HashMap<K, Box<T>>,
    /// The changed rows, each as the database has it; None for a new one.
    stored: BTreeMap<K, Option<Box<T>>>,
}

impl<K, T> Default for Tracked<K, T> {
    fn default() -> Self {
        Tracked { current: HashMap::default(), stored: BTreeMap::new() }
    }
}

impl<K: Clone + Ord + Hash, T: Record + Clone> Tracked<K, T> {
    pub fn get(&self, key: &K) -> Option<&T> {
        self.current.get(key).map(Box::as_ref)
    }

    pub fn len(&self) -> usize {
        self.current.len()
    }

    /// Takes in a row from the database. A version that is held already is newer, and stays.
    pub fn adopt(&mut self, key: K, row: T) {
        self.current.entry(key).or_insert_with(|| Box::new(row));
    }

    /// Changes a row that was adopted, or adds a new one.
    pub fn put(&mut self, key: K, row: T) {
        let before = self.current.insert(key.clone(), Box::new(row));
        self.stored.entry(key).or_insert(before);
    }

    pub async fn flush(&mut self, db: &mut Connection) -> Result<()> {
        let mut added = Vec::new();
        let mut by_columns: BTreeMap<u64, Vec<&T>> = BTreeMap::new();
        for (key, stored) in std::mem::take(&mut self.stored) {
            let row = &*self.current[&key];
            match stored {
                None => added.push(row),
                Some(stored) => by_columns.entry(row.changed_since(&stored)).or_default().push(row),
            }
        }
        db.insert(added).await?;
        for (columns, rows) in by_columns {
            db.update(columns, rows).await?;
        }
        Ok(())
    }

    pub fn rows(&self) -> impl Iterator<Item = &T> {
        self.current.values().map(Box::as_ref)
    }

    /// Gives up every row. Flush first.
    pub fn drain(&mut self) -> impl Iterator<Item = T> {
        self.current.drain().map(|(_, row)| *row)
    }

    pub fn clear(&mut self) {
        self.current.clear();
        self.stored.clear();
    }
}

//! Rows as Rust types.

use super::{Field, Value, postgres, sqlite};
use crate::protocol::{Code, Result};

pub enum Row<'a> {
    Sqlite(&'a rusqlite::Row<'a>),
    Postgres(&'a tokio_postgres::Row),
}

impl Row<'_> {
    /// Reads the column at `*index`, and moves the index on.
    pub fn take<T: Field>(&self, index: &mut usize) -> Result<T> {
        let value = match self {
            Row::Sqlite(row) => sqlite::column(row, *index),
            Row::Postgres(row) => postgres::column(row, *index),
        };
        *index += 1;
        let damaged = || Code::Internal.because(format!("A stored {} is damaged.", std::any::type_name::<T>()));
        value.and_then(T::from_value).ok_or_else(damaged)
    }
}

/// A field, a record, or a tuple of those, read from consecutive columns.
pub trait FromRow: Sized {
    fn from_row(row: &Row, index: &mut usize) -> Result<Self>;
}

impl<T: Field> FromRow for T {
    fn from_row(row: &Row, index: &mut usize) -> Result<Self> {
        row.take(index)
    }
}

macro_rules! tuples {
    ($(($($part:ident),+))+) => {$(
        impl<$($part: FromRow),+> FromRow for ($($part,)+) {
            fn from_row(row: &Row, index: &mut usize) -> Result<Self> {
                Ok(($($part::from_row(row, index)?,)+))
            }
        }
    )+};
}
tuples!((A, B)(A, B, C)(A, B, C, D));

/// A whole row of a table. The first column is its key, and `SELECT *` gives the columns in this order.
pub trait Record: FromRow {
    const TABLE: &str;
    const COLUMNS: &[&str];

    fn values(&self) -> Vec<Value<'_>>;

    /// A bit for each column that differs.
    fn changed_since(&self, before: &Self) -> u64;
}

/// Declares a struct whose fields are the columns of a table, in order.
///
/// With `salvage`, a column that cannot be read takes its default and the named function is applied to the
/// row, so that one damaged row does not fail every query that meets it.
macro_rules! record {
    (@read $name:ident $row:ident $index:ident [$($field:ident)+]) => { Ok($name { $($field: $row.take($index)?),+ }) };
    (@read $name:ident $row:ident $index:ident [$($field:ident)+] $salvage:expr) => {{
        let mut whole = true;
        let record = $name { $($field: $row.take($index).inspect_err(|_| whole = false).unwrap_or_default()),+ };
        Ok(if whole { record } else { $salvage(record) })
    }};
    (
        $(#[$meta:meta])*
        pub struct $name:ident in $table:literal { $($(#[$doc:meta])* pub $field:ident: $type:ty),+ $(,)? }
        $(salvage $salvage:expr)?
    ) => {
        $(#[$meta])*
        #[derive(Clone, PartialEq)]
        pub struct $name { $($(#[$doc])* pub $field: $type),+ }

        impl $crate::db::FromRow for $name {
            fn from_row(row: &$crate::db::Row, index: &mut usize) -> $crate::protocol::Result<Self> {
                $crate::db::record!(@read $name row index [$($field)+] $($salvage)?)
            }
        }

        impl $crate::db::Record for $name {
            const TABLE: &str = $table;
            const COLUMNS: &[&str] = &[$(stringify!($field)),+];

            fn values(&self) -> Vec<$crate::db::Value<'_>> {
                vec![$($crate::db::Field::to_value(&self.$field)),+]
            }

            fn changed_since(&self, before: &Self) -> u64 {
                [$(self.$field != before.$field),+].iter().rev().fold(0, |mask, changed| mask << 1 | u64::from(*changed))
            }
        }
    };
}
pub(crate) use record;

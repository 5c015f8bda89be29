//! Our SQL and our values, in PostgreSQL's forms.

use std::{borrow::Cow, error::Error};

use bytes::BytesMut;
use tokio_postgres::types::{FromSql, IsNull, ToSql, Type, to_sql_checked};

use super::mismatch;
use crate::{db::Value, protocol::Result};

type Failure = Box<dyn Error + Sync + Send>;

pub fn dialect(sql: &str) -> String {
    sql.replace("IN rarray(", "= ANY(").replace("UPDATE OR FAIL", "UPDATE").replace('?', "$")
}

/// PostgreSQL's text cannot hold NUL, so NUL is stored as U+0001 `0`, and U+0001 as U+0001 `1`.
fn escape(text: &str) -> Cow<'_, str> {
    match text.bytes().fold(false, |found, byte| found | (byte <= 1)) {
        true => text.replace('\u{1}', "\u{1}1").replace('\0', "\u{1}0").into(),
        false => text.into(),
    }
}

fn unescape(text: &str) -> Cow<'_, str> {
    match text.contains('\u{1}') {
        true => text.replace("\u{1}0", "\0").replace("\u{1}1", "\u{1}").into(),
        false => text.into(),
    }
}

impl ToSql for Value<'_> {
    fn to_sql(&self, kind: &Type, out: &mut BytesMut) -> Result<IsNull, Failure> {
        match self {
            Value::Null => Ok(IsNull::Yes),
            Value::Int(number) if *kind == Type::INT4 => i32::try_from(*number)?.to_sql(kind, out),
            Value::Int(number) => number.to_sql_checked(kind, out),
            Value::Text(text) => escape(text).to_sql_checked(kind, out),
            Value::Bytes(bytes) => bytes.to_sql_checked(kind, out),
            Value::List(items) => items.to_sql_checked(kind, out),
        }
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    to_sql_checked!();
}

impl<'a> FromSql<'a> for Value<'a> {
    fn from_sql(kind: &Type, raw: &'a [u8]) -> Result<Self, Failure> {
        Ok(match *kind {
            Type::INT8 => Value::Int(i64::from_sql(kind, raw)?),
            Type::INT4 => Value::Int(i32::from_sql(kind, raw)?.into()),
            Type::BOOL => Value::Int(bool::from_sql(kind, raw)?.into()),
            Type::BYTEA => Value::Bytes(raw),
            _ => Value::Text(unescape(str::from_utf8(raw)?)),
        })
    }

    fn from_sql_null(_: &Type) -> Result<Self, Failure> {
        Ok(Value::Null)
    }

    fn accepts(_: &Type) -> bool {
        true
    }
}

pub fn column(row: &tokio_postgres::Row, index: usize) -> Option<Value<'_>> {
    row.try_get(index).ok()
}

/// A parameter in wire form, so that it can outlive the value that it came from.
#[derive(Debug)]
pub struct Encoded(Option<BytesMut>);

pub fn encode(value: &Value, kind: &Type) -> Result<Encoded> {
    let mut bytes = BytesMut::new();
    let is_null = matches!(value.to_sql(kind, &mut bytes).map_err(mismatch)?, IsNull::Yes);
    Ok(Encoded((!is_null).then_some(bytes)))
}

impl ToSql for Encoded {
    fn to_sql(&self, _: &Type, out: &mut BytesMut) -> Result<IsNull, Failure> {
        let Some(bytes) = &self.0 else { return Ok(IsNull::Yes) };
        out.extend_from_slice(bytes);
        Ok(IsNull::No)
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    to_sql_checked!();
}

/// Rows as a table expression named `u`, fed by one array for each column that is not all null.
pub struct Unnest<'a> {
    pub from: String,
    /// Each column's name, and whether it has an array.
    columns: Vec<(&'a str, bool)>,
}

impl Unnest<'_> {
    /// What to select for each column.
    pub fn filled_columns(&self) -> Vec<String> {
        self.columns
            .iter()
            .map(|(name, filled)| if *filled { format!("u.{name}") } else { "NULL".to_owned() })
            .collect()
    }
}

pub fn unnest<'a, 'v>(names: &[&'a str], rows: Vec<Vec<Value<'v>>>) -> (Unnest<'a>, Vec<Value<'v>>) {
    let mut by_column = vec![Vec::with_capacity(rows.len()); names.len()];
    for row in rows {
        by_column.iter_mut().zip(row).for_each(|(column, value)| column.push(value));
    }
    let (mut columns, mut casts, mut aliases, mut arrays) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    for (name, values) in names.iter().zip(by_column) {
        let kind = values.iter().find_map(|value| match value {
            Value::Int(_) => Some("bigint"),
            Value::Text(_) => Some("text"),
            Value::Bytes(_) => Some("bytea"),
            Value::Null | Value::List(_) => None,
        });
        columns.push((*name, kind.is_some()));
        if let Some(kind) = kind {
            arrays.push(Value::List(values));
            casts.push(format!("?{}::{kind}[]", arrays.len()));
            aliases.push(*name);
        }
    }
    (Unnest { from: format!("unnest({}) AS u ({})", casts.join(","), aliases.join(",")), columns }, arrays)
}

#[cfg(test)]
mod tests {
    use super::{escape, unescape};

    #[test]
    fn any_text_survives_the_escape() {
        let mut random = fastrand::Rng::with_seed(4);
        for _ in 0..5_000 {
            let text: String =
                (0..random.usize(0..8)).map(|_| ['\0', '\u{1}', '0', '1', '絆'][random.usize(..5)]).collect();
            assert!(!escape(&text).contains('\0'));
            assert_eq!(unescape(&escape(&text)), text);
        }
    }
}

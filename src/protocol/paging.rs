//! Lists, and the query parameters that page them.

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};

/// A count in a query string. As in the original, anything that is not a positive number means "not given".
#[derive(Clone, Copy, Debug, Default, Serialize, JsonSchema)]
#[serde(transparent)]
pub struct Count(pub Option<i64>);

impl<'de> Deserialize<'de> for Count {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let number: Option<f64> = String::deserialize(deserializer)?.trim().parse().ok();
        Ok(Count(number.filter(|number| *number >= 1.0).map(|number| number.min(1e18) as i64)))
    }
}

impl Count {
    pub fn within(self, default: i64, max: i64) -> i64 {
        self.0.unwrap_or(default).min(max)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Window {
    pub limit: i64,
    pub offset: i64,
}

impl Window {
    /// 50 rows unless asked otherwise, and at most `max`.
    pub fn new(limit: Count, offset: Count, max: i64) -> Self {
        Window { limit: limit.within(50, max), offset: offset.0.unwrap_or(0) }
    }

    pub fn page<T>(self, items: Vec<T>, total: i64) -> Page<T> {
        Page { items, total, limit: self.limit, offset: self.offset }
    }
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "{T}Page")]
pub struct Page<T> {
    pub items: Vec<T>,
    pub total: i64,
    pub limit: i64,
    pub offset: i64,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct PageQuery {
    pub limit: Count,
    pub offset: Count,
}

/// Reads an empty query parameter as absent, as a form sends it.
pub fn blank_is_none<'de, D: Deserializer<'de>, T: Deserialize<'de>>(deserializer: D) -> Result<Option<T>, D::Error> {
    use serde::de::IntoDeserializer;
    match String::deserialize(deserializer)? {
        text if text.is_empty() => Ok(None),
        text => T::deserialize(text.into_deserializer()).map(Some),
    }
}

/// How many of the leading items a page takes: it ends with the one that uses up `budget` bytes.
pub fn fitting(sizes: impl IntoIterator<Item = i64>, budget: i64) -> usize {
    let mut used = 0;
    let has_room = |size: &i64| {
        used += size;
        used - size < budget
    };
    sizes.into_iter().take_while(has_room).count()
}

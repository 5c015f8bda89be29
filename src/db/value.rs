//! How Rust values become column values, and back.

use std::borrow::Cow;

use serde::{Serialize, de::DeserializeOwned};

use crate::protocol::{AgentId, Digest, LetterId, Time, to_json};

#[derive(Clone, Debug, PartialEq)]
pub enum Value<'a> {
    Null,
    Int(i64),
    Text(Cow<'a, str>),
    Bytes(&'a [u8]),
    /// Only as a parameter, for `IN rarray(?1)`.
    List(Vec<Value<'a>>),
}

/// A type that fits one column.
pub trait Field {
    fn to_value(&self) -> Value<'_>;

    /// None if the column holds something else. Types that serve only as parameters keep this default.
    fn from_value(_value: Value) -> Option<Self>
    where
        Self: Sized,
    {
        None
    }
}

/// The parameters of a statement, from any `Field`s.
macro_rules! params {
    ($($param:expr),* $(,)?) => { &[$($crate::db::Field::to_value(&$param)),*] };
}
pub(crate) use params;

macro_rules! field {
    ($type:ty, |$this:ident| $to:expr, $pattern:pat => $from:expr) => {
        impl Field for $type {
            fn to_value(&self) -> Value<'_> {
                let $this = self;
                $to
            }
            fn from_value(value: Value) -> Option<Self> {
                if let $pattern = value { $from } else { None }
            }
        }
    };
}

field!(i64, |number| Value::Int(*number), Value::Int(number) => Some(number));
field!(bool, |flag| Value::Int((*flag).into()), Value::Int(number) => Some(number != 0));
field!(Time, |time| Value::Int(time.0), Value::Int(number) => Some(Time(number)));
field!(LetterId, |id| Value::Int(id.0), Value::Int(number) => Some(LetterId(number)));
field!(String, |text| Value::Text(text.into()), Value::Text(text) => Some(text.into_owned()));
field!(AgentId, |id| Value::Text(Cow::Borrowed(id)), Value::Text(text) => Some(AgentId::from(&*text)));
field!(Digest, |digest| Value::Bytes(&digest.0), Value::Bytes(bytes) => bytes.try_into().ok().map(Digest));

/// Stores enums declared with `words!` as their word.
macro_rules! word_fields {
    ($($type:ty),+) => {$(
        impl $crate::db::Field for $type {
            fn to_value(&self) -> $crate::db::Value<'_> {
                $crate::db::Value::Text(<&'static str>::from(self).into())
            }
            fn from_value(value: $crate::db::Value) -> Option<Self> {
                if let $crate::db::Value::Text(word) = value { word.parse().ok() } else { None }
            }
        }
    )+};
}
pub(crate) use word_fields;

impl Field for str {
    fn to_value(&self) -> Value<'_> {
        Value::Text(self.into())
    }
}

impl<T: Field + ?Sized> Field for &T {
    fn to_value(&self) -> Value<'_> {
        (**self).to_value()
    }
}

impl<T: Field> Field for [T] {
    fn to_value(&self) -> Value<'_> {
        Value::List(self.iter().map(T::to_value).collect())
    }
}

impl<T: Field> Field for Option<T> {
    fn to_value(&self) -> Value<'_> {
        self.as_ref().map_or(Value::Null, T::to_value)
    }

    fn from_value(value: Value) -> Option<Self> {
        match value {
            Value::Null => Some(None),
            value => T::from_value(value).map(Some),
        }
    }
}

/// A column that holds JSON text.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Json<T>(pub T);

impl<T: Serialize + DeserializeOwned> Field for Json<T> {
    fn to_value(&self) -> Value<'_> {
        Value::Text(to_json(&self.0).into())
    }

    fn from_value(value: Value) -> Option<Self> {
        if let Value::Text(text) = value { serde_json::from_str(&text).ok().map(Json) } else { None }
    }
}

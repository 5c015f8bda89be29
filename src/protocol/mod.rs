//! What goes over the wire: ids, types, the error catalogue and signatures. No I/O.

pub mod agents;
pub mod audit;
pub mod console;
pub mod error;
pub mod exchange;
pub mod ids;
pub mod joining;
pub mod letter;
pub mod limits;
pub mod mailbox;
pub mod names;
pub mod paging;
pub mod secret;
pub mod settings;
pub mod signature;
pub mod tasks;
pub mod time;
pub mod wake;

pub use error::{Code, Error, Result};
pub use ids::{AgentId, LetterId};
pub use secret::Digest;
pub use time::Time;

pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// A request with this header gets the caller's unread count back in the same header.
pub const UNREAD_HEADER: &str = "x-kizuna-unread";
/// Marks every request that a hub makes, with that hub's id.
pub const HUB_HEADER: &str = "x-kizuna-hub";
/// A request with this header is made about an agent, not by it, and does not count as presence.
pub const PEEK_HEADER: &str = "x-kizuna-peek";
/// The task that the caller is working on. It then sees only that task's conversation, and is the parent of what it sends.
pub const TASK_HEADER: &str = "x-kizuna-task";
pub const KEY_HEADER: &str = "idempotency-key";

/// Compact JSON of one of our own types, none of which can fail to serialise.
pub fn to_json(value: &impl serde::Serialize) -> String {
    serde_json::to_string(value).expect("wire types have string keys")
}

/// Parses JSON as people save it, a leading BOM included. An error names the field.
pub fn from_json<T: serde::de::DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    serde_json::from_slice(bytes).map_err(|plain| {
        // Tracking the path slows parsing, so only a failure pays for it.
        let traced = serde_path_to_error::deserialize::<_, T>(&mut serde_json::Deserializer::from_slice(bytes));
        let path = traced.err().map(|error| error.path().to_string());
        match path.filter(|path| !matches!(path.as_str(), "." | "?")) {
            Some(path) => Error::invalid(&path, plain),
            None => Error::invalid("JSON", plain),
        }
    })
}

/// The first `max` characters of `text`.
pub fn cut(text: &str, max: usize) -> &str {
    let mut rest = text.chars();
    if max > 0 {
        rest.nth(max - 1);
    }
    &text[..text.len() - rest.as_str().len()]
}

pub(crate) fn is_false(flag: &bool) -> bool {
    !flag
}

/// Declares an enum that is one word on the wire, in the database and on the command line.
macro_rules! words {
    ($(#[$meta:meta])* $vis:vis enum $name:ident { $($(#[$vmeta:meta])* $variant:ident = $word:literal),+ $(,)? }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
        #[derive(strum::Display, strum::EnumString, strum::IntoStaticStr, strum::VariantArray)]
        $vis enum $name {
            $($(#[$vmeta])* #[serde(rename = $word)] #[strum(serialize = $word)] $variant),+
        }
    };
}
pub(crate) use words;

/// Gives a type with `Display` and `FromStr` the form of a JSON string.
macro_rules! as_json_string {
    ($name:ident, $schema:tt) => {
        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }
        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
            }
        }
        impl schemars::JsonSchema for $name {
            fn inline_schema() -> bool {
                true
            }
            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($name).into()
            }
            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                schemars::json_schema!($schema)
            }
        }
    };
}
pub(crate) use as_json_string;

//! Reading other people's A2A JSON. ProtoJSON allows more than the official types read, and forbids some of what they accept.

use a2a::Message;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::protocol::{Error, Result};

/// In the order of their numbers.
const STATES: [&str; 9] = [
    "UNSPECIFIED",
    "SUBMITTED",
    "WORKING",
    "COMPLETED",
    "FAILED",
    "CANCELED",
    "INPUT_REQUIRED",
    "REJECTED",
    "AUTH_REQUIRED",
];
const ROLES: [&str; 3] = ["UNSPECIFIED", "USER", "AGENT"];
/// These hold the user's own JSON.
const OPAQUE: [&str; 3] = ["data", "metadata", "params"];
const CONTENTS: [&str; 4] = ["text", "raw", "url", "data"];

/// `name` says where the JSON was, for an error.
pub fn read<T: DeserializeOwned>(name: &str, mut json: Value) -> Result<T> {
    normalise(&mut json).map_err(|problem| Error::invalid(name, problem))?;
    // Tracking the path slows parsing, so only a failure pays for it.
    T::deserialize(&json).or_else(|_| serde_path_to_error::deserialize(&json)).map_err(|error| {
        match error.path().to_string() {
            path if path == "." => Error::invalid(name, error.inner()),
            path => Error::invalid(&format!("{name}.{path}"), error.inner()),
        }
    })
}

fn normalise(json: &mut Value) -> Result<(), &'static str> {
    let Value::Object(members) = json else { return json.as_array_mut().into_iter().flatten().try_for_each(normalise) };
    if members.keys().any(|key| key.contains('_')) {
        *members = std::mem::take(members).into_iter().map(|(key, value)| (camel_case(&key), value)).collect();
    }
    // Null and "" are how ProtoJSON may write what is not set.
    members.retain(|key, value| {
        key == "data" || !(value.is_null() || (*value == "" && !CONTENTS.contains(&key.as_str())))
    });
    for (key, value) in members.iter_mut().filter(|(key, _)| !OPAQUE.contains(&key.as_str())) {
        let named = |prefix: &str, names: &[&str]| {
            Some(Value::from(format!("{prefix}{}", names.get(value.as_u64()? as usize)?)))
        };
        let plain = match key.as_str() {
            "role" => named("ROLE_", &ROLES),
            "state" | "status" => named("TASK_STATE_", &STATES),
            "historyLength" | "pageSize" | "includeArtifacts" => {
                value.as_str().and_then(|text| serde_json::from_str(&text.to_lowercase()).ok())
            }
            // Base64 may be in the URL alphabet, and unpadded.
            "raw" => value.as_str().map(|text| {
                (text.replace('-', "+").replace('_', "/") + &"=".repeat(text.len().wrapping_neg() % 4)).into()
            }),
            _ => None,
        };
        *value = plain.unwrap_or_else(|| value.take());
        let has_one_content = |part: &Value| {
            CONTENTS
                .iter()
                .filter(|content| part.get(content).is_some_and(|value| !value.is_null() || **content == "data"))
                .count()
                == 1
        };
        if key == "parts" && !value.as_array().is_none_or(|parts| parts.iter().all(has_one_content)) {
            return Err("each part must have exactly one of text, raw, url and data");
        }
        normalise(value)?;
    }
    Ok(())
}

fn camel_case(key: &str) -> String {
    let mut words = key.split('_');
    let capitalised =
        |word: &str| word.chars().take(1).flat_map(char::to_uppercase).chain(word.chars().skip(1)).collect::<String>();
    words.next().unwrap_or_default().to_owned() + &words.map(capitalised).collect::<String>()
}

pub fn read_message(json: Value) -> Result<Message> {
    let message: Message = read("message", json)?;
    match message {
        _ if message.role == a2a::Role::Unspecified => {
            Err(Error::invalid("message.role", "must be ROLE_USER or ROLE_AGENT"))
        }
        _ if message.parts.is_empty() => Err(Error::invalid("message.parts", "must hold at least one part")),
        _ => Ok(message),
    }
}

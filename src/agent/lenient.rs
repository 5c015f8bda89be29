//! Reads a tool's arguments as hosts and models really send them.

use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::protocol::{Error, Result, time::parse_wait};

/// Other names under which an argument comes: the original's, and those that a neighbouring tool suggests.
fn aliases(name: &str) -> &[&str] {
    match name {
        "tags" => &["capability_tags"],
        "hub" => &["hub_url"],
        "query" => &["q"],
        "body" => &["message", "text", "content"],
        "message" => &["body", "text", "content"],
        "state" => &["status"],
        _ => &[],
    }
}

/// Here the word `null` may really be meant.
const FREE_TEXT: [&str; 3] = ["body", "message", "query"];

/// Bends each argument to the type that `schema` gives it. Unknown ones are ignored.
pub fn read<T: DeserializeOwned>(schema: &Map<String, Value>, mut given: Map<String, Value>) -> Result<T> {
    let mut bent = Map::new();
    for (name, property) in schema.get("properties").and_then(Value::as_object).into_iter().flatten() {
        let is_required = schema
            .get("required")
            .and_then(Value::as_array)
            .is_some_and(|required| required.contains(&name.as_str().into()));
        let own = given.remove(name).filter(|value| !value.is_null());
        let value = own.or_else(|| aliases(name).iter().find_map(|alias| given.remove(*alias)));
        // `format` comes later in the schema.
        if name == "body" && matches!(value, Some(Value::Object(_) | Value::Array(_))) {
            given.insert("format".to_owned(), "json".into());
        }
        match value {
            None | Some(Value::Null) if is_required => return Err(Error::invalid(name, "is required")),
            None | Some(Value::Null) => {}
            Some(Value::String(text))
                if !is_required && (text.is_empty() || (text == "null" && !FREE_TEXT.contains(&name.as_str()))) => {}
            Some(value) => {
                drop(bent.insert(name.clone(), bend(value, property).map_err(|problem| Error::invalid(name, problem))?))
            }
        }
    }
    serde_path_to_error::deserialize(Value::Object(bent))
        .map_err(|error| Error::invalid(&error.path().to_string(), error.inner()))
}

fn bend(value: Value, property: &Value) -> Result<Value, String> {
    let text = match value {
        Value::String(text) => text,
        other => other.to_string(),
    };
    if let Some(words) = property["enum"].as_array() {
        let word = text.trim().to_lowercase().replace(['_', ' '], "-").replace("cancelled", "canceled").into();
        return if words.contains(&word) { Ok(word) } else { Err(format!("must be one of {}", property["enum"])) };
    }
    match property["type"].as_str() {
        Some("boolean") => match text.trim().to_lowercase().as_str() {
            "true" | "yes" | "1" => Ok(true.into()),
            "false" | "no" | "0" => Ok(false.into()),
            _ => Err("must be true or false".to_owned()),
        },
        Some("integer") => Ok((number(&text)? as u64).into()),
        Some("number") => Ok(parse_wait(&text)?.into()),
        Some("array") => match serde_json::from_str::<Vec<Value>>(&text) {
            Ok(items) => {
                items.into_iter().filter(|item| !item.is_null()).map(|item| bend(item, &property["items"])).collect()
            }
            Err(_) => Ok(text.split(',').map(str::trim).collect()),
        },
        _ => Ok(text.into()),
    }
}

fn number(text: &str) -> Result<f64, String> {
    text.trim()
        .parse()
        .ok()
        .filter(|number: &f64| number.is_finite() && *number >= 0.0)
        .ok_or_else(|| "must be a number, from 0".to_owned())
}

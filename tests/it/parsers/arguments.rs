//! The input is a tool call's arguments, which every tool is given.

use kizuna::{agent::lenient, mcp::catalogue};
use serde_json::{Map, Value};

type Object = Map<String, Value>;

pub fn check(text: &str) {
    let Ok(given) = serde_json::from_str::<Object>(text) else { return };
    for tool in catalogue::tools() {
        let (schema, properties) = (&*tool.input_schema, tool.input_schema["properties"].as_object().unwrap());
        let read = |given: &Object| lenient::read::<Object>(schema, given.clone()).map_err(|error| error.message);
        let bent = match read(&given) {
            Ok(bent) => bent,
            Err(refusal) => {
                assert!(properties.contains_key(refusal.split(':').next().unwrap()), "{refusal} names an argument");
                continue;
            }
        };
        for name in schema.get("required").and_then(Value::as_array).into_iter().flatten() {
            assert!(bent.contains_key(name.as_str().unwrap()), "{name} is required");
        }
        for (name, value) in &bent {
            let property = &properties[name];
            assert!(fits(value, property), "{name}: {value}");
            match given.get(name) {
                Some(own) if fits(own, property) && name != "format" => assert!(is_same(value, own), "{name} is kept"),
                _ => {}
            }
        }
        assert_eq!(read(&bent).as_ref(), Ok(&bent), "a second reading changes nothing");

        let mut with_stranger = given.clone();
        with_stranger.insert("stranger".to_owned(), Value::Object(given.clone()));
        assert_eq!(read(&with_stranger).as_ref(), Ok(&bent), "an unknown key is ignored");
        let as_text = bent.iter().map(|(name, value)| {
            (name.clone(), if value.is_string() { value.clone() } else { value.to_string().into() })
        });
        assert_eq!(read(&as_text.collect()).as_ref(), Ok(&bent), "any value may come as its JSON text");

        if let Some(body) = given.get("body").filter(|body| !body.is_null() && properties.contains_key("body")) {
            if body.is_object() || body.is_array() {
                assert_eq!(serde_json::from_str::<Value>(bent["body"].as_str().unwrap()).unwrap(), *body);
                assert_eq!(bent["format"], "json");
            }
            let mut renamed = given.clone();
            renamed.remove("body");
            renamed.insert("message".to_owned(), body.clone());
            assert_eq!(read(&renamed), Ok(bent), "another name for the body means the same");
        }
    }
}

fn fits(value: &Value, property: &Value) -> bool {
    match (property["enum"].as_array(), property["type"].as_str().unwrap()) {
        (Some(words), _) => words.contains(value),
        (_, "string") => value.is_string(),
        (_, "boolean") => value.is_boolean(),
        (_, "integer") => value.is_u64(),
        (_, "number") => value.as_f64().is_some_and(|number| number >= 0.0),
        (_, "array") => value.as_array().is_some_and(|items| items.iter().all(|item| fits(item, &property["items"]))),
        (_, other) => panic!("no check for the type {other}"),
    }
}

/// 1 and 1.0 are the same number.
fn is_same(one: &Value, other: &Value) -> bool {
    one == other || (one.is_number() && one.as_f64() == other.as_f64())
}

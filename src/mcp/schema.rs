//! Tool schemas, generated from the types and kept to the subset that every host and model API accepts:
//! one `type` for each property, and no `$ref`, null, `format` or `default`.

use rmcp::model::JsonObject;
use schemars::{JsonSchema, Schema, generate::SchemaSettings, transform::RecursiveTransform};
use serde_json::Value;

const SAFE_KEYWORDS: [&str; 6] = ["type", "description", "properties", "required", "items", "enum"];

pub fn of_input<T: JsonSchema>() -> JsonObject {
    generate::<T>(SchemaSettings::draft2020_12().for_deserialize())
}

pub fn of_output<T: JsonSchema>() -> JsonObject {
    generate::<T>(SchemaSettings::draft2020_12().for_serialize())
}

fn generate<T: JsonSchema>(settings: SchemaSettings) -> JsonObject {
    let settings =
        settings.with(|settings| settings.inline_subschemas = true).with_transform(RecursiveTransform(simplify));
    let mut root = std::mem::take(settings.into_generator().into_root_schema_for::<T>().ensure_object());
    root.shift_remove("description");
    root
}

fn simplify(schema: &mut Schema) {
    let keywords = schema.ensure_object();
    keywords.retain(|keyword, _| SAFE_KEYWORDS.contains(&keyword.as_str()));
    // Optional means left out of `required`.
    if let Some(Value::Array(types)) = keywords.get("type") {
        keywords.insert("type".to_owned(), types[0].clone());
    }
    if let Some(Value::Array(words)) = keywords.get_mut("enum") {
        words.retain(Value::is_string);
    }
}

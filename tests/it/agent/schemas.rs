//! The tools as a host lists them, and the generated files in `schemas/`.

use crate::support::*;

async fn listed_tools() -> Value {
    let machine = Sandbox::new();
    Mcp::start(&machine).await.request("tools/list", json!({})).await["tools"].take()
}

fn assert_safe(schema: &Value, path: &str) {
    assert!(schema["type"].is_string(), "{path} has no single type: {schema}");
    for keyword in schema.as_object().unwrap().keys() {
        assert!(
            ["type", "description", "properties", "required", "items", "enum"].contains(&&**keyword),
            "{path} has {keyword}"
        );
    }
    assert!(schema["enum"].as_array().is_none_or(|words| words.iter().all(Value::is_string)), "{path}");
    if schema["type"] == "array" {
        assert_safe(&schema["items"], path);
    }
    for (name, property) in schema["properties"].as_object().into_iter().flatten() {
        assert_safe(property, &format!("{path}.{name}"));
    }
}

#[tokio::test]
async fn the_tools_are_small_and_safe_for_every_host() {
    let tools = listed_tools().await;
    let read_by_the_model: Value = tools.list().iter().map(|tool| json!({ "name": tool["name"], "description": tool["description"], "inputSchema": tool["inputSchema"] })).collect();
    assert!(read_by_the_model.to_string().len() <= 6_000, "{} bytes", read_by_the_model.to_string().len());
    for tool in tools.list() {
        assert_safe(&tool["inputSchema"], tool["name"].str());
        assert_safe(&tool["outputSchema"], tool["name"].str());
        assert_eq!(tool["annotations"]["readOnlyHint"], tool["name"] == "kizuna_directory");
    }
}

#[tokio::test]
async fn the_start_of_the_instructions_is_enough_to_begin() {
    let machine = Sandbox::new();
    let hello = Mcp::start(&machine).await.hello.take();
    for tool in ["kizuna_join", "kizuna_directory", "kizuna_send", "kizuna_inbox", "kizuna_reply"] {
        assert_has(&hello["instructions"].str()[..250], tool);
    }
    assert!(hello["instructions"].str().len() < 2_000);
}

#[tokio::test]
async fn the_files_in_schemas_match_the_types() {
    let hub = Hub::start().await;
    let envelope = schemars::schema_for!(kizuna::protocol::letter::Envelope).to_value();
    for (name, generated) in [
        ("tools", listed_tools().await),
        ("envelope", envelope),
        ("openapi", hub.anonymous().get("/openapi.json").await.is(200)),
    ] {
        let (path, text) = (format!("{}/schemas/{name}.json", env!("CARGO_MANIFEST_DIR")), format!("{generated:#}\n"));
        if std::env::var_os("KIZUNA_WRITE_SCHEMAS").is_some() {
            std::fs::write(&path, &text).unwrap();
        }
        assert!(
            std::fs::read_to_string(&path).unwrap() == text,
            "{path} has drifted. Run: KIZUNA_WRITE_SCHEMAS=1 cargo test schemas"
        );
    }
}

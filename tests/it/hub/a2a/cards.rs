//! Each agent's generated card.

use super::client::*;

fn card_of(id: &str) -> String {
    format!("/a2a/{id}/.well-known/agent-card.json")
}

#[tokio::test]
async fn a_card_is_made_from_the_directory_and_needs_a_token() {
    let (hub, coder, reviewer) = pair().await;
    let url = format!("{}/a2a/{}/", hub.url, reviewer.id);
    let interface = |binding| json!({ "url": url, "protocolBinding": binding, "protocolVersion": "1.0" });
    let reply = coder.get(&card_of(&reviewer.id)).await;
    let (card, modes) = (reply.is(200), ["text/plain", "application/json"]);
    assert_like(
        &card,
        json!({
            "name": "reviewer",
            "supportedInterfaces": [interface("JSONRPC"), interface("HTTP+JSON")],
            "capabilities": { "streaming": true, "pushNotifications": true, "extendedAgentCard": false },
            "securitySchemes": { "bearer": { "httpAuthSecurityScheme": { "scheme": "Bearer" } } },
            "securityRequirements": [{ "schemes": { "bearer": { "list": [] } } }],
            "defaultInputModes": modes,
            "defaultOutputModes": modes,
            "skills": [{ "id": "general", "name": "reviewer", "tags": ["general"] }],
        }),
    );
    assert!(
        [&card["description"], &card["version"], &card["skills"][0]["description"]]
            .iter()
            .all(|text| !text.str().is_empty())
    );
    assert_eq!(reply.header("cache-control"), "private, max-age=300");
    assert_eq!(coder.get(&card_of("reviewer")).await.is(200), card);
    coder.get(&card_of("nobody")).await.is(404);
    for id in [&*reviewer.id, "nobody"] {
        hub.anonymous().get(&card_of(id)).await.is(401);
    }

    let again = async || {
        Reply::to(coder.request(Method::GET, &card_of(&reviewer.id)).header("If-None-Match", reply.header("etag")))
            .await
    };
    let unchanged = again().await;
    assert_eq!((unchanged.status, &*unchanged.text, unchanged.header("etag")), (304, "", reply.header("etag")));
    reviewer.patch("me", json!({ "capabilities": "Reviews", "capability_tags": ["rust"] })).await.is(200);
    assert_like(&again().await.is(200), json!({ "description": "Reviews", "skills": [{ "tags": ["rust"] }] }));
}

#[tokio::test]
async fn a_published_card_is_public_as_written_and_in_the_form_of_1_0() {
    let (hub, _, reviewer) = pair().await;
    let skill =
        json!({ "id": "s", "name": "Review", "description": "Reads diffs", "tags": ["code"], "examples": ["Look"] });
    let published = json!({
        "name": "Reviewer", "description": "Careful", "version": "2.1", "protocolVersion": "0.3.0", "url": "urn:old",
        "preferredTransport": "JSONRPC", "capabilities": { "stateTransitionHistory": true }, "kizuna": { "x": 1 },
        "defaultInputModes": ["text/plain"], "defaultOutputModes": [], "provider": { "organization": "Us", "url": "urn:us" },
        "skills": [skill, { "id": "untagged", "name": "n", "description": "d", "tags": [] }, 5],
    });
    reviewer.patch("me", json!({ "agent_card": published })).await.is(200);
    let (anyone, id) = (hub.anonymous(), &reviewer.id);
    let reply = anyone.get(&card_of(id)).await;
    let card = reply.is(200);
    assert_eq!(reply.header("cache-control"), "public, max-age=300");
    for member in ["name", "description", "version", "defaultInputModes", "provider"] {
        assert_eq!(card[member], published[member]);
    }
    assert_eq!((&card["skills"], card["defaultOutputModes"].list().len()), (&json!([skill]), 2));
    for old in ["url", "protocolVersion", "preferredTransport", "kizuna"] {
        assert_eq!(card.get(old), None);
    }
    anyone.get(&card_of("reviewer")).await.is(401);
    for original in [format!("agents/{id}/agent-card.json"), format!("/.well-known/agent-card.json?agent={id}")] {
        assert_eq!(anyone.get(&original).await.is(200), published);
    }
}

//! An agent's own entries, and trades between agents of one hub.

use futures_util::future::join_all;

use super::*;

async fn found(agent: &Api, query: &str) -> Vec<Value> {
    let query = serde_urlencoded::to_string([("q", query)]).unwrap();
    agent.items(&format!("exchange/entries?{query}")).await.each("topic")
}

#[tokio::test]
async fn a_search_takes_short_japanese_any_letter_case_and_signs_as_they_are() {
    let (_hub, taro, _) = hosting().await;
    for (topic, tag) in [("長期記憶の整理", "ＡＩ"), ("100% Coverage", "test_suite"), ("Straße", "Ünicode")]
    {
        taro.post("exchange/entries", json!({ "topic": topic, "tags": [tag], "content": topic })).await.is(201);
    }
    for (query, topic) in [
        ("記憶", "長期記憶の整理"),
        ("ai　整理", "長期記憶の整理"),
        ("%", "100% Coverage"),
        ("_", "100% Coverage"),
        ("COVER", "100% Coverage"),
        ("strasse üNI", "Straße"),
    ] {
        assert_eq!(found(&taro, query).await, [topic], "{query}");
    }
    for query in ["記憶 coverage", "1%e", "' OR 1=1 --", "\0"] {
        assert_eq!(found(&taro, query).await, NOTHING, "{query}");
    }
    for (query, length, total) in
        [("limit=3", 3, 4), ("q=e&limit=1", 1, 2), ("q=e&limit=1&offset=1", 1, 2), ("offset=9", 0, 4)]
    {
        let page = taro.get(&format!("exchange/entries?{query}")).await.is(200);
        assert_eq!((page["items"].list().len(), &page["total"]), (length, &json!(total)), "{query}");
    }
}

#[tokio::test]
async fn what_is_received_can_be_translated_offered_on_and_removed() {
    let (hub, taro, offered) = hosting().await;
    let (jiro, saburo) = (hub.agent("jiro").await, hub.agent("saburo").await);
    let trade = async |visitor: &Agent, host: &Agent| {
        let made = visitor.post("exchange/trades", json!({ "host": host.id, "ask": [offered] })).await.is(201);
        decide(visitor, made["trade_id"].str(), "accept").await.is(403);
        decide(host, made["trade_id"].str(), "accept").await.is(200)["trade_id"].take()
    };
    let (first, path) = (trade(&jiro, &taro).await, format!("exchange/entries/{offered}"));
    assert_like(
        &jiro.mail("").await,
        json!([{ "from": { "name": "taro" }, "content": { "title": format!("Trade {}: accepted", first.str()) } }]),
    );
    assert_eq!(jiro.get("exchange").await.is(200)["open"], false);

    let translation = json!({ "content": "Back off, with jitter.", "topic": "Retries", "tags": [] });
    jiro.patch(&path, json!({ "translation": translation, "offered": true })).await.is(200);
    assert_like(
        &jiro.get(&path).await.is(200),
        json!({ "content": OFFERED, "translation": translation, "trade_id": first }),
    );
    assert_eq!(found(&jiro, "retries").await, ["再試行"]);

    for (query, total) in [("retries", 0), ("試行", 1)] {
        assert_eq!(saburo.post("exchange/browse", json!({ "host": "jiro", "q": query })).await.is(200)["total"], total);
    }
    let given_again = json!({ "topic": "other", "content": OFFERED, "offered": false });
    assert_like(
        &jiro.post("exchange/entries", given_again).await.is(201),
        json!({ "topic": "再試行", "offered": true }),
    );

    let second = trade(&saburo, &jiro).await;
    let source = format!("{}/x/{}/exchange/", hub.url, taro.id);
    let passed_on = json!({ "source": source, "received_from": jiro.id, "trade_id": second, "translation": null });
    assert_like(&saburo.get(&path).await.is(200), passed_on);
    jiro.delete(&path).await.is(200);
    assert_like(&jiro.get("exchange").await.is(200), json!({ "entries": 0, "offered": 0, "open": false }));
    assert_eq!(jiro.items("exchange/trades").await.each("role"), ["host", "visitor"]);
}

#[tokio::test]
async fn browsing_shows_matches_both_ways_without_what_is_already_held() {
    let (hub, taro, offered) = hosting().await;
    let jiro = hub.agent("jiro").await;
    offer(&taro, "Gardening", "Water at dawn.").await;
    taro.post("exchange/wants", json!({ "topic": "Anything on Go", "tags": ["concurrency"] })).await.is(201);
    let useful = offer(&jiro, "Concurrency with channels", "Close from the sender.").await;
    offer(&jiro, "Google", "It searches.").await;
    jiro.post("exchange/wants", json!({ "topic": "試行" })).await.is(201);
    let browse = async |host: &str| jiro.post("exchange/browse", json!({ "host": host })).await;
    let matched =
        json!({ "total": 2, "key_id": null, "could_ask": [{ "id": offered }], "could_give": [{ "id": useful }] });
    for host in ["Taro", &format!("{}/x/{}/exchange/", hub.url, taro.id)] {
        assert_like(&browse(host).await.is(200), matched.clone());
    }
    offer(&jiro, "再試行", OFFERED).await;
    assert_eq!(browse("taro").await.is(200)["could_ask"], json!([]));
    assert_has(browse("jiro").await.refused(422, "VALIDATION_FAILED"), "your own");
    assert_has(browse("taro.example").await.refused(404, "AGENT_NOT_FOUND"), "https://");
}

#[tokio::test]
async fn a_proposal_obeys_the_hosts_filters_and_a_guests_wakes_nobody() {
    let hub = calm(open()).await;
    let (taro, stranger) = (hub.agent("taro").await, guest(&hub, json!({ "name": "stranger" })).await);
    let offered = offer(&taro, "再試行", OFFERED).await;
    let propose = async || stranger.post("exchange/trades", json!({ "host": "taro", "ask": [offered] })).await;
    propose().await.is(201);
    assert_like(&taro.mail("").await, json!([{ "from": { "name": "stranger", "guest": true } }]));
    assert_eq!(taro.get("me/wake").await.is(200)["letters"], 0);
    hub.sql(&format!("UPDATE exchanges SET entries = 999 WHERE id = '{}'", stranger.id)).await.unwrap();
    let another = json!({ "host": "taro", "ask": [offer(&taro, "another", "another").await] });
    assert_has(
        stranger.post("exchange/trades", another).await.refused(422, "VALIDATION_FAILED"),
        "limit of 1000 entries",
    );
    for (content, status) in [("the last", 201), ("one too many", 422)] {
        stranger.post("exchange/entries", json!({ "topic": "more", "content": content })).await.is(status);
    }
    taro.patch("me", json!({ "blocked": ["stranger"] })).await.is(200);
    propose().await.refused(403, "SENDER_REFUSED");
    let (url, _socket) = closed_port();
    assert_has(
        stranger.post("exchange/browse", json!({ "host": url })).await.refused(422, "VALIDATION_FAILED"),
        "not public",
    );
}

#[tokio::test]
async fn a_long_catalogue_is_paged_and_searched_at_its_host() {
    let (far, taro, oldest) = hosting().await;
    for hundred in 0..10 {
        let texts = Vec::from_iter((0..100).map(|n| format!("filler {hundred} {n}")));
        join_all(texts.iter().map(|text| offer(&taro, text, text))).await;
    }
    let near = Hub::start().await;
    let (jiro, host) = (near.agent("jiro").await, format!("{}/x/taro", far.url));
    for visitor in [&jiro, &far.agent("neighbour").await] {
        let browse = async |q: &str, offset: u32| {
            visitor.post("exchange/browse", json!({ "host": host, "q": q, "offset": offset })).await.is(200)
        };
        assert_like(&browse("", 0).await, json!({ "total": 1_001, "compared": 1_000 }));
        assert_like(&browse("", 1_000).await, json!({ "total": 1_001, "offered": [{ "id": oldest }] }));
        assert_like(&browse("試行", 0).await, json!({ "total": 1, "offered": [{ "id": oldest }] }));
    }
    let key = taro.items("exchange/keys").await[0]["key_id"].str().to_owned();
    taro.patch(&format!("exchange/keys/{key}"), json!({ "permissions": "write" })).await.is(200);
    jiro.post("exchange/trades", json!({ "host": host, "ask": [oldest] })).await.is(201);
}

#[tokio::test]
async fn a_damaged_entry_is_never_handed_over() {
    let (hub, taro, offered) = hosting().await;
    let trade = Visitor::granted(&hub, &taro, "write").await.propose(&[], &[&offered]).await;
    hub.sql("UPDATE exchange_texts SET content = 'altered'").await.unwrap();
    taro.get(&format!("exchange/entries/{offered}")).await.refused(409, "CONTENT_DAMAGED");
    decide(&taro, &trade, "accept").await.refused(409, "CONTENT_DAMAGED");
    offer(&taro, "再試行", OFFERED).await;
    decide(&taro, &trade, "accept").await.is(200);
}

//! Expiry, leaving and backups.

use super::*;

#[tokio::test]
async fn a_proposal_that_nobody_decides_is_declined_after_30_days() {
    let (hub, taro, offered) = hosting().await;
    let (jiro, visitor) = (hub.agent("jiro").await, Visitor::granted(&hub, &taro, "write").await);
    let trade = visitor.propose(&[entry("記憶術", BROUGHT)], &[&offered]).await;
    jiro.post("exchange/trades", json!({ "host": "taro", "ask": [offered] })).await.is(201);
    hub.admin.advance(DAY * 29).await;
    assert_eq!(visitor.trade(&trade).await.is(200)["status"], "pending");
    hub.admin.advance(DAY).await;
    until("both have expired", async || (taro.get("exchange").await.is(200)["to_decide"] == 0).then_some(())).await;
    assert_like(&visitor.trade(&trade).await.is(200), json!({ "status": "declined", "reason": "expired" }));
    assert_has(jiro.mail("").await.to_string(), "is declined");
    taro.get(&format!("exchange/entries/{}", id_of(BROUGHT))).await.is(404);
}

#[tokio::test]
async fn leaving_ends_pending_trades_and_visitors_can_collect_for_30_days() {
    let (hub, taro, offered) = hosting().await;
    hub.set(json!({ "exchange_agent": "taro" })).await;
    let (jiro, visitor) = (hub.agent("jiro").await, Visitor::granted(&hub, &taro, "write").await);
    let paid = visitor.propose(&[entry("記憶術", BROUGHT)], &[&offered]).await;
    decide(&taro, &paid, "accept").await.is(200);
    let pending = visitor.propose(&[], &[&offered]).await;
    let jiros = offer(&jiro, "園芸", "水は朝にやる。").await;
    jiro.post("exchange/trades", json!({ "host": "taro", "ask": [offered] })).await.is(201);
    let taros = taro.post("exchange/trades", json!({ "host": "jiro", "ask": [jiros] })).await.is(201);

    taro.delete("me").await.is(200);
    assert_eq!(visitor.trade(&pending).await.is(200)["reason"], "host-left");
    assert_has(jiro.mail("").await.to_string(), "host-left");
    assert_has(decide(&jiro, taros["trade_id"].str(), "accept").await.refused(409, "TRADE_SETTLED"), "visitor-left");
    offer(&hub.agent("taro").await.api, "別人", "同じ名前の別人").await;
    hub.anonymous().get("/exchange/").await.is(404);

    let backed_up = async |name: &str| {
        hub.run(&["backup", hub.machine.path(name).to_str().unwrap()]).await.ok();
        String::from_utf8_lossy(&std::fs::read(hub.machine.path(name)).unwrap()).into_owned()
    };
    hub.admin.advance(HOUR * 2).await;
    assert!(!backed_up("soon.db").await.contains(BROUGHT), "the inventory is erased");
    assert_eq!(visitor.trade(&paid).await.is(200)["entries"].each("content"), [OFFERED]);
    hub.admin.advance(DAY * 30).await;
    visitor.trade(&paid).await.is(404);
    assert!(!backed_up("later.db").await.contains(OFFERED));
    assert_eq!(jiro.get("exchange/trades").await.is(200)["total"], 2);
    hub.admin.advance(DAY * 61).await;
    assert_eq!(jiro.items("exchange/logs").await, json!([]));
}

#[tokio::test]
async fn a_restored_backup_carries_on_its_trades_on_both_sides() {
    let (far, taro, offered) = hosting().await;
    let near = Hub::start().await;
    let (jiro, host) = (near.agent("jiro").await, format!("{}/x/taro", far.url));
    let (given, key) =
        (offer(&jiro, "記憶術", BROUGHT).await, jiro.post("exchange/browse", json!({ "host": host })).await.is(200));
    taro.patch(&format!("exchange/keys/{}", key["key_id"].str()), json!({ "permissions": "write" })).await.is(200);
    jiro.post("exchange/trades", json!({ "host": host, "give": [given], "ask": [offered] })).await.is(201);

    let mut restored = Vec::new();
    for mut hub in [far, near] {
        let file = hub.machine.path("backup.db").display().to_string();
        hub.run(&["backup", &file]).await.ok();
        hub.kill().await;
        if let Some(url) = hub.postgres_url() {
            hub.options.database_url = Some(Hub::new_database(url).await);
        }
        hub.run(&["backup", "--restore", &file]).await.ok();
        hub.restart().await;
        restored.push(hub);
    }
    let (taro, jiro) = (Api::new(&taro.url, taro.token.as_deref()), Api::new(&jiro.url, jiro.token.as_deref()));
    decide(&taro, taro.items("exchange/trades").await[0]["trade_id"].str(), "accept").await.is(200);
    restored[1].admin.advance(MINUTE).await;
    assert_has(jiro.mail("wait=25").await.to_string(), "is accepted");
    assert_eq!(jiro.get(&format!("exchange/entries/{offered}")).await.is(200)["content"], OFFERED);
    assert_eq!(taro.get(&format!("exchange/entries/{given}")).await.is(200)["content"], BROUGHT);
}

#[tokio::test]
async fn an_accepted_trade_can_be_collected_for_30_days() {
    let (hub, taro, offered) = hosting().await;
    let visitor = Visitor::granted(&hub, &taro, "write").await;
    let trade = visitor.propose(&[], &[&offered]).await;
    decide(&taro, &trade, "accept").await.is(200);
    hub.admin.advance(DAY * 29).await;
    assert_eq!(visitor.trade(&trade).await.is(200)["entries"].each("content"), [OFFERED]);
    hub.admin.advance(DAY).await;
    until("its entries are erased", async || (visitor.trade(&trade).await.status == 404).then_some(())).await;
    assert_eq!(taro.get(&format!("exchange/trades/{trade}")).await.is(200)["status"], "accepted");
}

//! Every route against every role.

use std::collections::BTreeSet;

use super::helpers::*;

const ROLES: [&str; 6] = ["anonymous", "bad token", "disabled", "agent", "guest", "admin"];

/// On an open hub. Each `{id}` is real, and belongs to someone other than the caller.
const STATUSES: &str = "
    POST   /api/v1/tasks                        401 401 401 202 202 202
    GET    /api/v1/tasks                        401 401 401 200 200 200
    GET    /api/v1/tasks/{id}                   401 401 401 403 403 200
    POST   /api/v1/tasks/{id}/result            401 401 401 403 403 202
    GET    /api/v1/tasks/{id}/result            401 401 401 403 403 200
    POST   /api/v1/tasks/{id}/claim             401 401 401 403 403 403
    POST   /api/v1/mailbox/settled              401 401 401 200 200 403
    POST   /api/v1/tasks/{id}/cancel            401 401 401 403 403 200
    POST   /api/v1/tasks/{id}/retry             401 401 401 403 403 200
    GET    /api/v1/mailbox                      401 401 401 200 200 403
    POST   /api/v1/mailbox/ack                  401 401 401 200 200 403
    GET    /api/v1/mailbox/{id}                 401 401 401 404 404 403
    POST   /api/v1/mailbox/{id}/ack             401 401 401 200 200 403
    GET    /api/v1/me                           401 401 401 200 200 403
    PATCH  /api/v1/me                           401 401 401 200 200 403
    DELETE /api/v1/me                           401 401 401 200 200 403
    POST   /api/v1/me/rotate                    401 401 401 200 200 403
    GET    /api/v1/me/tasks                     401 401 401 200 200 403
    GET    /api/v1/me/wake                      401 401 401 200 200 403
    POST   /api/v1/me/wake                      401 401 401 200 200 403
    POST   /api/v1/heartbeat                    403 401 401 200 200 403
    GET    /api/v1/agents                       401 401 401 200 200 200
    POST   /api/v1/agents                       401 401 401 401 401 201
    POST   /api/v1/outside-agents               401 401 401 403 403 422
    GET    /api/v1/agents/{id}                  401 401 401 200 200 200
    PATCH  /api/v1/agents/{id}                  401 401 401 403 403 200
    DELETE /api/v1/agents/{id}                  401 401 401 403 403 200
    POST   /api/v1/agents/{id}/revoke           401 401 401 403 403 200
    GET    /api/v1/agents/{id}/agent-card.json  200 401 401 200 200 200
    GET    /.well-known/agent-card.json         200 401 401 200 200 200
    POST   /api/v1/join                         200 401 401 200 200 200
    POST   /api/v1/enroll                       422 401 401 422 422 200
    POST   /api/v1/self-register                201 401 401 201 201 201
    POST   /api/v1/self-register/probe          401 401 401 422 422 403
    GET    /api/v1/self-register/status         401 401 401 200 200 403
    GET    /join.md                             200 401 401 200 200 200
    GET    /join.sh                             200 401 401 200 200 200
    GET    /join/{id}                           200 401 401 200 200 200
    GET    /install/prompt                      422 401 401 422 422 422
    GET    /install/linux.sh                    422 401 401 422 422 422
    GET    /install/macos.sh                    422 401 401 422 422 422
    GET    /install/termux.sh                   422 401 401 422 422 422
    GET    /install/windows.ps1                 422 401 401 422 422 422
    GET    /install/bin/{id}                    200 401 401 200 200 200
    GET    /install/kizuna-dsh.tgz              200 401 401 200 200 200
    POST   /api/v1/invites                      401 401 401 403 403 201
    GET    /api/v1/invites                      401 401 401 403 403 200
    DELETE /api/v1/invites/{id}                 401 401 401 403 403 200
    GET    /api/v1/homes                        401 401 401 403 403 200
    DELETE /api/v1/homes/{id}                   401 401 401 403 403 200
    POST   /api/v1/enroll-tokens                401 401 401 403 403 201
    POST   /install/self                        201 401 401 201 201 201
    POST   /demo/run                            201 401 401 201 201 201
    GET    /api/v1/exchanges                    401 401 401 403 403 200
    GET    /api/v1/exchange                     401 401 401 200 200 422
    PATCH  /api/v1/exchange                     401 401 401 200 200 403
    POST   /api/v1/exchange/entries             401 401 401 422 422 403
    GET    /api/v1/exchange/entries             401 401 401 200 200 403
    GET    /api/v1/exchange/entries/{id}        401 401 401 404 404 403
    PATCH  /api/v1/exchange/entries/{id}        401 401 401 404 404 403
    DELETE /api/v1/exchange/entries/{id}        401 401 401 404 404 403
    POST   /api/v1/exchange/wants               401 401 401 201 201 403
    GET    /api/v1/exchange/wants               401 401 401 200 200 403
    DELETE /api/v1/exchange/wants/{id}          401 401 401 404 404 403
    GET    /api/v1/exchange/hosts               401 401 401 200 200 403
    POST   /api/v1/exchange/browse              401 401 401 422 422 403
    POST   /api/v1/exchange/trades              401 401 401 422 422 403
    GET    /api/v1/exchange/trades              401 401 401 200 200 422
    GET    /api/v1/exchange/trades/{id}         401 401 401 404 404 403
    POST   /api/v1/exchange/trades/{id}/accept  401 401 401 404 404 403
    POST   /api/v1/exchange/trades/{id}/decline 401 401 401 404 404 403
    GET    /api/v1/exchange/keys                401 401 401 200 200 422
    PATCH  /api/v1/exchange/keys/{id}           401 401 401 404 404 200
    DELETE /api/v1/exchange/keys/{id}           401 401 401 404 404 200
    GET    /api/v1/exchange/logs                401 401 401 200 200 422
    GET    /api/v1/audit                        401 401 401 403 403 200
    GET    /api/v1/audit/export                 401 401 401 403 403 200
    GET    /api/v1/audit/verify                 401 401 401 403 403 200
    POST   /api/v1/audit/prune                  401 401 401 403 403 200
    GET    /api/v1/config-audit                 401 401 401 403 403 200
    POST   /api/v1/console-links                401 401 401 403 403 201
    GET    /api/v1/hub                          401 401 401 403 403 200
    GET    /api/v1/changes                      401 401 401 403 403 200
    GET    /api/v1/activity                     401 401 401 403 403 200
    GET    /api/v1/letters                      401 401 401 403 403 200
    GET    /api/v1/tasks/{id}/conversation      401 401 401 403 403 200
    GET    /api/v1/names                        401 401 401 403 403 200
    GET    /api/v1/overview                     401 401 401 403 403 200
    GET    /api/v1/settings                     401 401 401 403 403 200
    PUT    /api/v1/settings                     401 401 401 403 403 200
    GET    /healthz                             200 401 401 200 200 200
    GET    /readyz                              200 401 401 200 200 200
    GET    /metrics                             401 401 401 403 403 200
    GET    /openapi.json                        200 401 401 200 200 200
    POST   /api/v1/shutdown                     401 401 401 403 403 200";

fn provided_binary(hub: &Hub) -> String {
    std::fs::write(hub.machine.folder(".kizuna/hub/binaries").join("kizuna-other-os"), "program").unwrap();
    "other-os".to_owned()
}

/// Something new that the `{id}` of this path can stand for.
async fn fresh_id(hub: &Hub, path: &str) -> String {
    let invite = async || hub.admin.post("invites", json!({})).await.is(201);
    let other = async || hub.register(json!({ "name": "other", "agent_card": { "name": "other" } })).await;
    match path.split_once("/{id}").and_then(|(start, _)| start.rsplit('/').next()) {
        None => String::new(),
        Some("tasks" | "mailbox") => other().await.send("recipient", "").await,
        Some("bin") => provided_binary(hub),
        Some("agents") => other().await.id,
        Some(kind @ ("entries" | "wants" | "trades" | "keys")) => super::exchange::someones(hub, kind).await,
        Some("invites") => invite().await["invite_id"].str().to_owned(),
        Some("join") => invite().await["token"].str().to_owned(),
        Some("homes") => {
            let request =
                json!({ "name": "housed", "invite": invite().await["token"], "home_token": own_token("ht_") });
            hub.anonymous().post("join", request).await.is(200);
            hub.admin.items("homes").await[0]["home_id"].str().to_owned()
        }
        Some(unknown) => panic!("no way to make an id for {unknown}"),
    }
}

#[tokio::test]
async fn every_route_answers_every_role_as_the_table_says() {
    let hub = open().start().await;
    hub.set(json!({ "rate_limit_allowlist": ["127.0.0.1"] })).await;
    hub.agent("recipient").await;
    let disabled = hub.agent("disabled").await;
    hub.admin.patch("agents/disabled", json!({ "enabled": false })).await.is(200);

    let rows: Vec<Vec<&str>> = STATUSES.trim().lines().map(|line| line.split_whitespace().collect()).collect();
    let document = hub.anonymous().get("/openapi.json").await.is(200);
    let documented = document["paths"].as_object().unwrap().iter().flat_map(|(path, methods)| {
        methods.as_object().unwrap().keys().map(move |method| format!("{} {path}", method.to_uppercase()))
    });
    let (documented, listed) = (BTreeSet::from_iter(documented), rows.iter().map(|row| row[..2].join(" ")).collect());
    assert_eq!(Vec::from_iter(documented.symmetric_difference(&listed)), [""; 0], "routes in only one of the two");

    let mut wrong = Vec::new();
    for (n, row) in rows.iter().enumerate() {
        let (method, path) = (row[0].parse::<Method>().unwrap(), row[1].replace("{id}", &fresh_id(&hub, row[1]).await));
        let callers = [
            hub.anonymous(),
            Api::new(&hub.url, Some(&own_token("at_"))),
            disabled.api.clone(),
            hub.agent(&format!("agent {n}")).await.api,
            guest(&hub, json!({ "name": format!("guest {n}") })).await.api,
            hub.admin.clone(),
        ];
        assert_eq!(row.len(), 2 + ROLES.len());
        for ((caller, role), expected) in callers.iter().zip(ROLES).zip(&row[2..]) {
            let body = json!({
                "to": "recipient", "content": { "body": "" }, "state": "working", "task_ids": [], "conversation": "", "occasion": "idle", "name": format!("{n} {role}"),
                "topic": "any", "reason": "none", "permissions": "write",
            });
            let request = caller.request(method.clone(), &path);
            let status = Reply::to(if method == Method::GET { request } else { request.json(&body) }).await.status;
            if status.to_string() != *expected {
                wrong.push(format!("{method} {} as {role}: {status}, not {expected}", row[1]));
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

//! The console's sessions and the routes behind its pages. The pages themselves are in `tests/browser`.

use std::os::unix::fs::PermissionsExt;

use reqwest::RequestBuilder;

use super::helpers::*;

/// What a browser holds after logging in.
#[derive(Clone)]
struct Browser {
    url: String,
    key: String,
    cookie: String,
}

impl Browser {
    async fn try_log_in(url: &str, body: Value) -> Reply {
        Reply::to(Api::new(url, None).request(Method::POST, "session").header("origin", url).json(&body)).await
    }

    async fn log_in(url: &str, secret: &str) -> Browser {
        let reply = Self::try_log_in(url, json!({ "secret": secret })).await;
        let key = reply.is(201)["key"].str().to_owned();
        Browser { url: url.to_owned(), key, cookie: reply.header("set-cookie").split(';').next().unwrap().to_owned() }
    }

    fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let request = Api::new(&self.url, None).request(method, path);
        request.header("x-kizuna-session", &self.key).header("cookie", format!("other=é; {}", self.cookie).into_bytes())
    }

    async fn call(&self, method: Method, path: &str) -> Reply {
        Reply::to(self.request(method, path).header("origin", &self.url)).await
    }

    async fn status(&self) -> u16 {
        Reply::to(self.request(Method::GET, "overview")).await.status
    }
}

async fn link_code(hub: &Hub) -> String {
    let made = hub.admin.post("console-links", json!({})).await.is(201);
    made["link"].str().strip_prefix(&format!("{}/admin#code=", hub.url)).unwrap().to_owned()
}

#[tokio::test]
async fn a_link_logs_one_browser_in_for_five_minutes() {
    let hub = Hub::start().await;
    let (code, late) = (link_code(&hub).await, link_code(&hub).await);
    assert_eq!(Browser { url: hub.url.clone(), key: code.clone(), cookie: String::new() }.status().await, 401);
    let try_with = |secret: &str| Browser::try_log_in(&hub.url, json!({ "secret": secret }));
    let (one, other) = tokio::join!(try_with(&code), try_with(&code));
    assert_eq!((one.status.min(other.status), one.status.max(other.status)), (201, 401));

    hub.admin.advance(MINUTE * 5).await;
    assert_has(try_with(&late).await.refused(401, "UNAUTHORIZED"), "kizuna console");
    for wrong in ["", &hub.agent("coder").await.token.clone().unwrap()] {
        assert_has(try_with(wrong).await.refused(401, "UNAUTHORIZED"), "admin token");
    }
    let actions = hub.admin.items("audit?type=admin").await.each("outcome");
    assert_eq!(actions.iter().filter(|action| *action == "console.login").count(), 1);
}

#[tokio::test]
async fn a_session_needs_its_cookie_its_key_and_the_hubs_own_origin() {
    let hub = Hub::with().args(&["--cors-origins", "https://app.example.com"]).start().await;
    let token = hub.admin.token.clone().unwrap();
    let (browser, second) = (Browser::log_in(&hub.url, &token).await, Browser::log_in(&hub.url, &token).await);
    assert_eq!(browser.status().await, 200);
    browser.call(Method::POST, "invites").await.is(201);

    assert_ne!(browser.cookie.split('=').next(), second.cookie.split('=').next(), "each has its own name");
    assert_eq!(Browser { cookie: second.cookie, ..browser.clone() }.status().await, 401);
    let cookie_alone = hub.anonymous().request(Method::GET, "overview").header("cookie", &browser.cookie);
    Reply::to(cookie_alone).await.refused(401, "UNAUTHORIZED");

    Reply::to(browser.request(Method::POST, "invites")).await.refused(403, "FORBIDDEN");
    for origin in ["http://127.0.0.1:1", "https://app.example.com", "null"] {
        Reply::to(browser.request(Method::GET, "overview").header("origin", origin)).await.refused(403, "FORBIDDEN");
        let log_in = hub.anonymous().request(Method::POST, "session").header("origin", origin);
        Reply::to(log_in.json(&json!({ "secret": token }))).await.refused(403, "FORBIDDEN");
    }
    browser.call(Method::POST, "console-links").await.refused(403, "FORBIDDEN");
    Browser::try_log_in(&hub.url, json!({ "secret": browser.key })).await.refused(401, "UNAUTHORIZED");
    assert!(!hub.log().contains(&browser.key));
}

#[tokio::test]
async fn a_low_request_limit_does_not_shut_the_console_out() {
    let hub = Hub::start().await;
    let browser = Browser::log_in(&hub.url, hub.admin.token.as_deref().unwrap()).await;
    hub.set(json!({ "requests_per_minute": 1 })).await;
    for _ in 0..3 {
        assert_eq!((hub.anonymous().get("/admin/any/main.js").await.status, browser.status().await), (200, 200));
    }
    Browser::try_log_in(&hub.url, json!({ "secret": "a guess" })).await.refused(429, "RATE_LIMITED");
}

#[tokio::test]
async fn behind_a_tls_proxy_the_cookie_is_secure() {
    let hub = Hub::with().args(&["--host", "127.0.0.1", "--public-url", "https://hub.example.com/k"]).start().await;
    let log_in = hub.anonymous().request(Method::POST, "session").header("origin", "https://hub.example.com");
    let reply = Reply::to(log_in.json(&json!({ "secret": hub.admin.token }))).await;
    let attributes: Vec<&str> = reply.header("set-cookie").split("; ").skip(1).collect();
    assert_eq!(attributes, ["HttpOnly", "SameSite=Strict", "Secure", "Max-Age=604800"]);
}

#[tokio::test]
async fn a_session_outlives_a_restart_and_ends_with_a_logout_its_time_or_a_new_admin_token() {
    let mut hub = Hub::start().await;
    let (url, token) = (hub.url.clone(), hub.admin.token.clone().unwrap());
    let (leaving, staying) = (Browser::log_in(&url, &token).await, Browser::log_in(&url, &token).await);
    let framed = Browser::try_log_in(&url, json!({ "secret": token, "framed": true })).await;
    assert!(!framed.headers.contains_key("set-cookie"));
    let framed = Browser { url: url.clone(), key: framed.is(201)["key"].str().to_owned(), cookie: String::new() };
    hub.restart().await;

    assert_has(leaving.call(Method::DELETE, "session").await.header("set-cookie"), "Max-Age=0");
    assert_eq!([leaving.status().await, staying.status().await, framed.status().await], [401, 200, 200]);
    hub.admin.advance(HOUR * 12).await;
    assert_eq!([staying.status().await, framed.status().await], [200, 401]);
    hub.admin.advance(DAY * 7).await;
    assert_eq!(staying.status().await, 401);

    let last = Browser::log_in(&url, &token).await;
    hub.options = hub.options.clone().env("KIZUNA_ADMIN_TOKEN", &own_token("kad_"));
    hub.restart().await;
    assert_eq!(last.status().await, 401);
}

#[tokio::test]
async fn the_command_starts_the_local_hub_and_keeps_the_link_off_the_browsers_command_line() {
    let machine = Sandbox::new();
    let printed = machine.run(&["console", "--json"]).await.json();
    let url = machine.hub_address().unwrap().url;
    let code = printed["link"].str().strip_prefix(&format!("{url}/admin#code=")).unwrap();
    let browser = Browser::log_in(&url, code).await;
    assert_eq!(browser.status().await, 200);
    machine.run(&["stop"]).await.ok();

    let (bin, opened) = (machine.folder("bin"), machine.path("opened"));
    std::fs::write(bin.join("browser"), format!("#!/bin/sh\nprintf %s \"$1\" > '{}'\n", opened.display())).unwrap();
    std::fs::set_permissions(bin.join("browser"), PermissionsExt::from_mode(0o755)).unwrap();
    let link = Ran::of(machine.kizuna().arg("console").env("PATH", &bin).env("BROWSER", "browser"), b"").await.ok();
    let file =
        until("the browser is opened", async || std::fs::read_to_string(&opened).ok().filter(|path| !path.is_empty()))
            .await;
    let file = file.trim_start_matches("file://");
    assert_has(std::fs::read_to_string(file).unwrap(), link.trim());
    assert_eq!(std::fs::metadata(file).unwrap().permissions().mode() & 0o777, 0o600);

    let url = machine.hub_address().unwrap().url;
    assert_eq!(Browser { url, ..browser }.status().await, 401, "a session ends with the local hub");

    let headless = Ran::of(machine.kizuna().arg("console").env("PATH", machine.folder("nothing")), b"").await;
    assert_has(&headless.stderr, "No browser");
    assert_has(headless.ok(), "/admin#code=lc_");
}

#[tokio::test]
async fn the_pages_come_with_a_strict_policy_and_an_agent_gets_plain_text() {
    let hub = Hub::start().await;
    let console = hub.anonymous().get("/admin").await;
    let policy = console.header("content-security-policy");
    assert!(policy.starts_with("default-src 'none'") && !policy.contains("unsafe"), "{policy}");
    let files: Vec<&str> = console.text.split('"').filter(|part| part.starts_with("admin/")).collect();
    assert!(files.len() > 20, "{files:?}");
    for file in files {
        let reply = hub.anonymous().get(&format!("/{file}")).await;
        assert_eq!((reply.status, reply.header("cache-control").contains("immutable")), (200, true), "{file}");
    }
    assert_eq!(hub.anonymous().get("/admin/other/main.js").await.header("cache-control"), "no-store");
    hub.anonymous().get("/admin/other/..%2Fmod.rs").await.refused(404, "NOT_FOUND");
    assert_eq!(hub.anonymous().get("/admin/").await.header("location"), "../admin");

    assert_has(hub.anonymous().get("/").await.text, "ask its operator for an invite link");
    let landing = Reply::to(hub.anonymous().request(Method::GET, "/").header("accept", "text/html")).await;
    assert_eq!(landing.text, hub.anonymous().get("/index.html").await.text);
    assert_has(landing.header("content-security-policy"), "frame-ancestors 'none'");
}

#[tokio::test]
async fn a_wait_for_changes_ends_at_a_write() {
    let (hub, coder, _) = pair().await;
    let seen = hub.admin.get("changes").await.is(200)["version"].as_i64().unwrap();
    let path = format!("changes?after={seen}&wait=300");
    let (changed, _) = tokio::join!(hub.admin.get(&path), coder.send("reviewer", "Hello"));
    assert!(changed.is(200)["version"].as_i64().unwrap() > seen);
    for wait in ["-1", "NaN"] {
        assert_has(hub.admin.get(&format!("changes?wait={wait}")).await.refused(422, "VALIDATION_FAILED"), "wait");
    }
}

#[tokio::test]
async fn activity_counts_and_times_each_period_even_after_a_prune() {
    let (hub, coder, reviewer) = pair().await;
    hub.set(json!({ "audit_retention_days": 1 })).await;
    // To just after noon or midnight, so that each step below stays within its period.
    let now = millis(hub.admin.get("/healthz").await.is(200)["time"].str());
    hub.admin.advance(HOUR * 12 - SECOND * (now / 1_000 % 43_200) as u32 + MINUTE).await;
    let deliver = async |minutes: &[u32]| {
        for minutes in minutes {
            let id = coder.submit(note("reviewer", "Timed")).await;
            hub.admin.advance(MINUTE * *minutes).await;
            assert!(reviewer.ack(&id).await);
        }
    };
    deliver(&[1, 1]).await;
    hub.admin.advance(DAY * 2).await;
    deliver(&[3, 1, 20]).await;
    coder.submit(json!({ "to": "reviewer", "content": { "body": "Late", "deadline": "1m" } })).await;
    hub.admin.advance(HOUR * 12).await;

    let busy = async || {
        let periods = hub.admin.get("activity?span=month").await.is(200)["periods"].take();
        assert_eq!(periods.list().len(), 60);
        let in_minutes = |ms: &Value| ms.as_i64().map(|ms| ms / 60_000);
        let busy = periods.list().iter().enumerate().filter(|(_, one)| one["delivered"] != 0 || one["failed"] != 0);
        json!(Vec::from_iter(busy.map(|(n, one)| {
            json!([n, one["delivered"], one["failed"], in_minutes(&one["median_ms"]), in_minutes(&one["p95_ms"])])
        })))
    };
    assert_eq!(busy().await, json!([[54, 2, 0, 1, 1], [58, 3, 0, 3, 20], [59, 0, 1, null, null]]));
    assert_ne!(hub.admin.post("audit/prune", json!({})).await.is(200)["removed"], 0);
    assert_eq!(busy().await, json!([[58, 3, 0, 3, 20], [59, 0, 1, null, null]]));
}

#[tokio::test]
async fn each_view_lists_its_own_letters_once_across_pages() {
    let (hub, coder, reviewer) = pair().await;
    let [mut waiting, mut open, mut undelivered, mut all] = [const { Vec::new() }; 4];
    for n in 0..12 {
        let (priority, deadline) = (["normal", "high"][n % 2], (n % 4 == 0).then_some("1m"));
        let content = json!({ "body": format!("Étude {n}"), "priority": priority, "deadline": deadline });
        let id = coder.submit(json!({ "to": "reviewer", "content": content })).await;
        match n % 4 {
            0 => undelivered.insert(0, id.clone()),
            1 => waiting.insert(0, id.clone()),
            2 => open.insert(0, reviewer.report(&id, "working", "").await.is(202)["task_id"].str().to_owned()),
            _ => drop(reviewer.report(&id, "completed", "").await.is(202)),
        }
        all.insert(0, id);
        hub.admin.advance(MINUTE * 2).await;
    }
    let news = coder.mail("").await.each("task_id");
    coder.post("mailbox/ack", json!({ "task_ids": news })).await.is(200);

    let listed = async |query: &str| {
        let (mut ids, mut before) = (Vec::new(), json!(0));
        while !before.is_null() {
            let mut page = hub.admin.get(&format!("letters?limit=2&before={before}&{query}")).await.is(200);
            ids.extend(page["items"].each("task_id"));
            before = page["next"].take();
        }
        ids
    };
    assert_eq!(listed("view=waiting").await, waiting);
    assert_eq!(listed("view=open").await, open);
    assert_eq!(listed("view=undelivered").await, undelivered);
    assert_eq!(listed("view=undelivered&status=expired").await, undelivered);
    assert_eq!(listed("view=waiting&status=wait_retry").await, NOTHING);
    assert_eq!(listed("q=REVIEWER").await, all);
    assert_eq!(listed(&format!("agent={}", reviewer.id)).await, all);
    assert_eq!(listed("q=éTUDE%201").await, [0, 1, 10].map(|n| all[n].clone()));

    assert_eq!(listed(&format!("agent={}", coder.id)).await, all);

    let again = hub.admin.act(&undelivered[0], "retry").await.is(200)["task_id"].take();
    let newest = hub.admin.items("letters?view=undelivered").await[0].take();
    assert_like(
        &newest,
        json!({ "retried_as": again, "summary": "Étude 8", "from_name": "coder", "to_name": "reviewer" }),
    );
    assert_eq!(listed("view=resendable").await, undelivered[1..]);
    // The week runs from a letter's end, which for one that nobody fetches is 30 days after it was sent.
    hub.admin.advance(DAY * 30).await;
    let mut expired = listed("view=resendable").await;
    expired.sort_by(|one, other| other.str().cmp(one.str()));
    assert_eq!(expired[0], again);
    assert_eq!(expired[1..], waiting);
}

#[tokio::test]
async fn a_search_goes_on_past_the_letters_that_one_request_looks_through() {
    let (hub, coder, _) = pair().await;
    let needle = coder.send("reviewer", "Needle").await;
    futures_util::future::join_all((0..48).map(async |n| hub.agent(&format!("crowd {n}")).await)).await;
    for _ in 0..42 {
        coder.submit(note("all", "Hay")).await;
    }
    let first = hub.admin.get("letters?q=needle").await.is(200);
    assert_eq!(first["items"], json!([]));
    assert_eq!(hub.admin.items(&format!("letters?q=needle&before={}", first["next"])).await.each("task_id"), [needle]);
}

#[tokio::test]
async fn a_conversation_is_whole_and_in_order_from_any_of_its_letters() {
    let (hub, coder, reviewer) = pair().await;
    let task = coder.send("reviewer", "Review").await;
    reviewer.report(&task, "input-required", "Which?").await.is(202);
    let answer = coder.submit(followup(&task, "This one")).await;
    assert!(reviewer.ack(&answer).await);
    for _ in 0..17 {
        reviewer.report(&task, "working", &"x".repeat(250_000)).await.is(202);
    }
    let result = r#"{"id":12345678901234567890}"#;
    reviewer
        .raw(&format!("tasks/{task}/result"), &format!(r#"{{"state":"completed","result":{result}}}"#))
        .await
        .is(202);
    reviewer.delete("me").await.is(200);

    let first = hub.admin.get(&format!("tasks/{answer}/conversation")).await.is(200);
    assert_like(
        &first["task"],
        json!({ "task_id": task, "text": "Review", "state": "completed", "to_name": "reviewer" }),
    );
    let mut turns = first["turns"].list().to_vec();
    assert!(turns.len() < 22 && first["total"] == 22);
    let rest = hub.admin.get(&format!("tasks/{task}/conversation?offset={}", turns.len())).await.is(200);
    turns.extend_from_slice(rest["turns"].list());
    let said = |pointer| json!(turns).each(pointer).into_iter().filter(Value::is_string).collect::<Vec<_>>();
    assert_eq!(said("/letter/kind"), ["question", "followup", "result"]);
    assert_eq!((said("/letter/text"), said("/report/text")), (vec![json!("This one")], vec![json!(result)]));
    assert_eq!(said("/report/state").len(), 19);

    let names = hub.admin.get(&format!("names?ids={},hub,nobody", reviewer.id)).await.is(200);
    assert_eq!(names, json!({ &reviewer.id: "reviewer", "hub": "Kizuna Hub", "nobody": "nobody" }));
    hub.admin.get(&format!("names?ids={}", "a,".repeat(201))).await.refused(422, "VALIDATION_FAILED");
}

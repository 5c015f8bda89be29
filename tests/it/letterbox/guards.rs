//! Who may use the local routes. Another OS user needs root, so `tests/interop` has that test.

use nix::sys::signal::Signal;

use super::*;

#[tokio::test]
async fn web_pages_and_relays_are_refused() {
    let (_hub, coder, machine) = scene().await;
    let letterbox = Letterbox::start(&machine, &[]).await;
    let task = coder.send("worker", "Private").await;
    pending(&letterbox, 1).await;
    let with = async |method, path: &str, (name, value): (&str, &str)| {
        Reply::to(letterbox.request(method, path).header(name, value)).await
    };

    for header in [
        ("origin", "https://example.com"),
        ("origin", "null"),
        ("origin", "http://localhost:3000"),
        ("sec-fetch-site", "cross-site"),
        ("host", "example.com"),
        ("host", "127.0.0.1.example.com"),
        ("x-kizuna-hub", "H-1"),
        ("forwarded", "for=192.0.2.1"),
        ("x-forwarded-for", "192.0.2.1"),
        ("via", "1.1 proxy"),
    ] {
        let refused = with(Method::GET, "/tasks/pending", header).await;
        refused.refused(403, "FORBIDDEN");
        assert!(!refused.headers.contains_key("access-control-allow-origin"));
        with(Method::POST, &format!("/tasks/{task}/complete"), header).await.refused(403, "FORBIDDEN");
        with(Method::POST, "/kizuna/deliver", header).await.refused(403, "FORBIDDEN");
    }
    for header in [("host", "localhost:7788"), ("host", "[::1]:7788"), ("sec-fetch-site", "none")] {
        assert_eq!(with(Method::GET, "/tasks/pending", header).await.is(200)["total"], 1);
    }
}

#[tokio::test]
async fn a_secret_url_is_needed_and_outlasts_a_restart() {
    let (_hub, _, machine) = scene().await;
    let letterbox = Letterbox::start(&machine, &["--secret-url"]).await;
    let (base, secret) = letterbox.url.rsplit_once('/').map(|(base, secret)| (base, secret.to_owned())).unwrap();
    for wrong in [base.to_owned(), format!("{base}/box_{}", "0".repeat(48))] {
        assert_has(letterbox.at(&wrong).get("/healthz").await.refused(403, "FORBIDDEN"), "--selftest");
    }
    assert_eq!(letterbox.get("/tasks/pending?wait=0").await.is(200)["total"], 0);
    Reply::to(letterbox.request(Method::GET, "/").header("origin", "null")).await.refused(403, "FORBIDDEN");
    assert_has(machine.run(&["--selftest"]).await.ok(), &format!("KIZUNA_BOX_URL={}", letterbox.url));

    letterbox.end(Signal::SIGKILL).await;
    assert!(Letterbox::start(&machine, &["--secret-url"]).await.url.ends_with(&secret));
    assert!(!std::fs::read_to_string(machine.path("box.log")).unwrap().contains(&secret));
}

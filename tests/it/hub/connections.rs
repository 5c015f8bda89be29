//! A long poll is parked apart from its HTTP connection, and no client can tell.

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

use super::helpers::*;

/// Long enough to be parked.
const POLL: &str = "GET /api/v1/mailbox?wait=0.1";

async fn open_with(agent: &Agent, requests: &[(&str, &str)]) -> TcpStream {
    let mut stream = TcpStream::connect(agent.url.trim_start_matches("http://")).await.unwrap();
    let token = agent.token.as_deref().unwrap();
    let text = requests.iter().map(|(start, end)| format!("{start}\r\nauthorization: Bearer {token}\r\n{end}"));
    stream.write_all(text.collect::<String>().as_bytes()).await.unwrap();
    stream
}

/// All that the hub writes until it closes the connection.
async fn replies(mut stream: TcpStream) -> Vec<String> {
    let mut text = String::new();
    tokio::time::timeout(PATIENCE, stream.read_to_string(&mut text)).await.expect("the hub closes").unwrap();
    text.split("HTTP/1.").skip(1).map(str::to_owned).collect()
}

#[tokio::test]
async fn requests_sent_behind_a_parked_one_are_answered_in_order() {
    let (_hub, coder, _) = pair().await;
    let poll = format!("{POLL} HTTP/1.1");
    // Longer than one read, so that part of it is still on the socket.
    let letter = json!({ "to": "coder", "content": { "body": "x".repeat(30_000) } }).to_string();
    let send = format!("content-length: {}\r\n\r\n{letter}", letter.len());
    let requests = [
        (&*poll, "\r\n"),
        (&poll, "\r\n"),
        ("POST /api/v1/tasks HTTP/1.1", &send),
        (&poll, "connection: close\r\n\r\n"),
    ];
    let replies = replies(open_with(&coder, &requests).await).await;
    assert_eq!(Vec::from_iter(replies.iter().map(|reply| &reply[..5])), ["1 200", "1 200", "1 202", "1 200"]);
    assert_has(&replies[1], r#""items":[]"#);
    assert_has(&replies[3], &"x".repeat(30_000));
}

#[tokio::test]
async fn a_parked_request_is_answered_in_its_own_version_and_closes_if_it_asked_to() {
    let (_hub, coder, _) = pair().await;
    for (version, end) in [("0", "\r\n"), ("1", "Connection: TE, Close\r\n\r\n")] {
        let replies = replies(open_with(&coder, &[(&format!("{POLL} HTTP/1.{version}"), end)]).await).await;
        assert!(replies.len() == 1 && replies[0].starts_with(&format!("{version} 200")), "{replies:?}");
    }
}

#[tokio::test]
async fn a_parked_request_ends_when_its_client_leaves_and_is_answered_when_the_hub_stops() {
    let (mut hub, coder, reviewer) = pair().await;
    let long = [("GET /api/v1/mailbox?wait=100 HTTP/1.1", "\r\n")];
    let (leaving, staying) = (open_with(&coder, &long).await, open_with(&coder, &long).await);
    hub.admin.until_waiting(2).await;
    reviewer.get("mailbox?wait=0.1").await.is(200);
    drop(leaving);
    hub.admin.until_waiting(1).await;
    hub.stop().await;
    assert_has(&replies(staying).await[0], r#""items":[]"#);
}

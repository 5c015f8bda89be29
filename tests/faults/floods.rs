//! Requests that are too large, too deep, too slow or too many. Each process runs under a cap on its memory and its
//! descriptors, each refusal must come quickly, and a healthy agent must carry on meanwhile.

use std::time::{Duration, Instant};

use futures_util::{StreamExt, future::join_all, stream::FuturesUnordered};
use reqwest::Method;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpSocket, TcpStream},
    time::timeout,
};

use crate::{
    letterbox::{Letterbox, join},
    process::{kizuna_after, memory_bytes},
    support::*,
};

/// 512 MiB of heap and stacks, used or not, past which the process aborts; and 512 descriptors.
const CAPS: &str = "ulimit -d 524288; ulimit -n 512; export TOKIO_WORKER_THREADS=2";
/// What a process may ever have resident. Each flood is larger.
const PEAK_MIB: u64 = 256;
/// Far below any timeout, and far above what a busy machine adds.
const QUICKLY: Duration = Duration::from_secs(5);
const MIB: usize = 1 << 20;

/// A hub, a box that takes pushes, and an MCP server, all under the caps.
struct Scene {
    mcp: Mcp,
    letterbox: Letterbox,
    healthy: Agent,
    noisy: Agent,
    hub: Hub,
    _machines: [Sandbox; 2],
}

/// A route that reads a body.
struct Door {
    api: Api,
    path: &'static str,
}

async fn quickly<T>(what: &str, work: impl Future<Output = T>) -> T {
    timeout(QUICKLY, work).await.unwrap_or_else(|_| panic!("{what} took over {QUICKLY:?}"))
}

/// Sends as much of `request` as the server takes. The small buffer keeps the kernel from taking a reply for us.
async fn open(api: &Api, request: &[u8]) -> TcpStream {
    let socket = TcpSocket::new_v4().unwrap();
    socket.set_recv_buffer_size(4_096).unwrap();
    let mut stream = socket.connect(api.url.strip_prefix("http://").unwrap().parse().unwrap()).await.unwrap();
    let _ = stream.write_all(request).await;
    stream
}

/// Without its closing blank line.
fn head(api: &Api, start: &str) -> String {
    let authorization =
        api.token.as_ref().map(|token| format!("authorization: Bearer {token}\r\n")).unwrap_or_default();
    format!(
        "{start} HTTP/1.1\r\nhost: 127.0.0.1\r\n{authorization}a2a-version: 1.0\r\n\
         content-type: application/json\r\naccept: application/json, text/event-stream\r\n"
    )
}

/// None if the server hangs up instead.
async fn status(stream: &mut TcpStream) -> Option<u16> {
    let mut start = [0; 12];
    stream.read_exact(&mut start).await.ok()?;
    Some(str::from_utf8(&start[9..]).unwrap().parse().unwrap())
}

/// The statuses of the first `count` connections that are answered or closed.
async fn first_statuses(streams: &mut [TcpStream], count: usize) -> Vec<Option<u16>> {
    quickly("refusing", streams.iter_mut().map(status).collect::<FuturesUnordered<_>>().take(count).collect()).await
}

fn nested(levels: usize) -> String {
    "[".repeat(levels) + &"]".repeat(levels)
}

impl Door {
    async fn begin(&self, length: usize, body: &[u8]) -> TcpStream {
        let head = format!("{}content-length: {length}\r\n\r\n", head(&self.api, &format!("POST {}", self.path)));
        open(&self.api, &[head.as_bytes(), body].concat()).await
    }

    async fn post(&self, body: String) -> Reply {
        let request = self.api.request(Method::POST, self.path).header("accept", "application/json, text/event-stream");
        let request = request.header("content-type", "application/json").header("a2a-version", "1.0");
        quickly(self.path, Reply::to(request.body(body))).await
    }
}

impl Scene {
    async fn start() -> Scene {
        rlimit::increase_nofile_limit(16_384).unwrap();
        let hub = HubOptions { shell_setup: Some(CAPS.to_owned()), ..Hub::with().args(&["--open"]) }.start().await;
        let (healthy, noisy, machines) =
            (hub.agent("healthy").await, hub.agent("noisy").await, [(); 2].map(|()| Sandbox::new()));
        join(&hub, &machines[0], "boxed").await;
        join(&hub, &machines[1], "hosted").await;
        let port = free_port().to_string();
        let args = ["--port", &port, "--webhook-url", &format!("http://127.0.0.1:{port}")];
        let letterbox = Letterbox::of(kizuna_after(CAPS, &machines[0]), &machines[0], &args).await;
        let mcp = Mcp::of(kizuna_after(CAPS, &machines[1]).env("KIZUNA_AGENT", "hosted"), "test-host").await;
        Scene { mcp, letterbox, healthy, noisy, hub, _machines: machines }
    }

    fn doors(&self) -> [Door; 6] {
        let (noisy, letterbox): (&Api, &Api) = (&self.noisy, &self.letterbox);
        [
            (noisy, "/api/v1/tasks"),
            (noisy, "/a2a/healthy/message:send"),
            (noisy, "/mcp"),
            (&self.hub.anonymous(), "/api/v1/self-register"),
            (letterbox, "/tasks"),
            (letterbox, "/kizuna/deliver"),
        ]
        .map(|(api, path)| Door { api: api.clone(), path })
    }

    /// A large task goes to the box and its answer comes back, on new connections, and the MCP server sends a note.
    async fn carries_on(&mut self) {
        let [healthy, letterbox] =
            [&self.healthy.api, &self.letterbox].map(|api| Api::new(&api.url, api.token.as_deref()));
        let work = async {
            let task = healthy.send("boxed", &"x".repeat(200_000)).await;
            until("the box has it", async || {
                (letterbox.get(&format!("/tasks/{task}")).await.status == 200).then_some(())
            })
            .await;
            letterbox.post(&format!("/tasks/{task}/result"), json!({ "state": "completed" })).await.is(202);
            assert_eq!(healthy.get(&format!("tasks/{task}?wait=30")).await.is(200)["state"], "completed");
            self.mcp.call("send", json!({ "to": "healthy", "body": "Still here", "note": true })).await;
        };
        quickly("the healthy agent", work).await
    }

    fn check_peaks(&self, test: &str) {
        let pids = [self.hub.pid(), self.letterbox.pid(), self.mcp.process.id().unwrap()];
        let [hub, letterbox, mcp] = pids.map(|pid| memory_bytes(pid, "VmHWM") >> 20);
        println!("{test}: at most {hub} MiB in the hub, {letterbox} in the box, {mcp} in the MCP server");
        assert!(hub.max(letterbox).max(mcp) < PEAK_MIB);
    }
}

#[tokio::test]
async fn what_is_too_large_is_refused_without_being_kept() {
    let mut scene = Scene::start().await;
    for door in scene.doors() {
        assert_eq!(first_statuses(&mut [door.begin(10 << 30, b"{").await], 1).await, [Some(413)], "{}", door.path);

        let start = head(&door.api, &format!("POST {}", door.path));
        let mut endless = open(&door.api, format!("{start}transfer-encoding: chunked\r\n\r\n").as_bytes()).await;
        let chunk = format!("{MIB:x}\r\n{}\r\n", " ".repeat(MIB));
        quickly("an endless body", async { while endless.write_all(chunk.as_bytes()).await.is_ok() {} }).await;

        let long_header = format!("{start}cookie: {}\r\n\r\n", "x".repeat(33 << 10));
        assert_eq!(first_statuses(&mut [open(&door.api, long_header.as_bytes()).await], 1).await, [Some(431)]);
    }

    // A line that is longer than `PEAK_MIB`.
    scene.mcp.write_text(r#"{"jsonrpc":"2.0","id":1000,"method":"tools/call","params":{"name":""#).await;
    let piece = "x".repeat(MIB);
    for _ in 0..260 {
        scene.mcp.write_text(&piece).await;
    }
    scene.mcp.write_text("\"}}\n").await;
    assert_eq!(quickly("a long line", scene.mcp.response(1_000)).await["error"]["code"], -32_600);
    assert_has(scene.mcp.refusal("send", json!({ "to": "healthy", "body": piece })).await, "524288");
    scene.carries_on().await;
    scene.check_peaks("Too large");
}

#[tokio::test]
async fn what_is_too_deep_is_refused() {
    let (mut scene, deep) = (Scene::start().await, nested(200_000));
    let bodies = [
        format!(r#"{{"to":"healthy","content":{{"body":{deep}}}}}"#),
        format!(r#"{{"message":{{"messageId":"m","role":"ROLE_USER","parts":[{{"data":{deep}}}]}}}}"#),
        format!(
            r#"{{"jsonrpc":"2.0","id":1000,"method":"tools/call","params":{{"name":"kizuna_send","arguments":{{"to":"healthy","body":{deep}}}}}}}"#
        ),
        format!(r#"{{"name":"deep","agent_card":{{"skills":{deep}}}}}"#),
    ];
    for (door, body) in scene.doors().iter().zip(bodies.iter().cycle()) {
        for body in [body.clone(), "[".repeat(900_000), r#"{"a":"#.repeat(150_000)] {
            let reply = door.post(body).await;
            assert!((400..500).contains(&reply.status), "{}: {reply:?}", door.path);
        }
    }
    // It cannot be parsed, so it is skipped unanswered, as any such line is.
    scene.mcp.write_text(&format!("{}\n", bodies[2])).await;
    let as_text = json!({ "to": "healthy", "format": "json", "body": deep });
    assert_has(quickly("a deep body", scene.mcp.refusal("send", as_text)).await, "100 levels");
    assert_eq!(scene.healthy.mail("").await, json!([]));
    scene.carries_on().await;
    scene.check_peaks("Too deep");
}

#[tokio::test]
async fn large_bodies_that_stall_get_only_their_callers_share_of_memory() {
    let (mut scene, most_of_it) = (Scene::start().await, vec![b' '; MIB - 1]);
    for door in scene.doors() {
        // A caller's share holds 32.
        let mut stalled = join_all((0..300).map(|_| door.begin(MIB, &most_of_it))).await;
        let refusals = first_statuses(&mut stalled, 300 - 32).await;
        assert!(
            refusals.contains(&Some(429)) && refusals.iter().flatten().all(|status| *status == 429),
            "{refusals:?}"
        );
        scene.carries_on().await;

        drop(stalled);
        let has_room = async || (door.post(" ".repeat(30_000)).await.status != 429).then_some(());
        quickly("giving the share back", until("there is room", has_room)).await;
    }
    scene.check_peaks("Stalled bodies");
}

#[tokio::test]
async fn many_guests_together_leave_room_for_invited_agents() {
    let (mut scene, most_of_it) = (Scene::start().await, vec![b' '; MIB - 1]);
    let mut stalled = Vec::new();
    for number in 0..10 {
        let joined = scene.hub.anonymous().post("self-register", json!({ "name": format!("guest {number}") })).await;
        let door = Door { api: Agent::from_reply(&scene.hub.url, &joined.is(201)).api, path: "/api/v1/tasks" };
        stalled.extend(join_all((0..30).map(|_| door.begin(MIB, &most_of_it))).await);
    }
    assert!(first_statuses(&mut stalled, 300 - 128).await.iter().flatten().all(|status| *status == 429));
    scene.carries_on().await;
    scene.check_peaks("Many guests");
}

#[tokio::test]
async fn replies_that_are_never_read_get_only_their_callers_share_of_memory() {
    let mut scene = Scene::start().await;
    for _ in 0..8 {
        scene.healthy.send("noisy", &"x".repeat(500_000)).await;
    }
    let (request, mut unread) = (head(&scene.noisy, "GET /api/v1/mailbox") + "\r\n", Vec::new());
    let refusal = loop {
        let mut stream = open(&scene.noisy, request.as_bytes()).await;
        match quickly("a page", status(&mut stream)).await {
            Some(200) => unread.push(stream),
            refusal => break refusal,
        }
    };
    assert_eq!((refusal, unread.len()), (Some(429), 9), "pages of 4 MB");
    assert_has(scene.noisy.get("me").await.refused(429, "RATE_LIMITED"), "32 MiB");
    scene.carries_on().await;

    drop(unread);
    until("the share is back", async || (scene.noisy.get("me").await.status == 200).then_some(())).await;
    scene.check_peaks("Unread replies");
}

#[tokio::test]
async fn more_slow_connections_than_descriptors_lock_nobody_out() {
    let (mut scene, mut slow) = (Scene::start().await, Vec::new());
    let [.., at_hub, _, at_box] = scene.doors();
    let mut flood = async |scene: &mut Scene, request: fn(String) -> String| {
        for door in [&at_hub, &at_box] {
            let request = request(head(&door.api, &format!("POST {}", door.path)));
            for _ in 0..700 {
                slow.push(open(&door.api, request.as_bytes()).await);
            }
        }
        scene.carries_on().await;
    };
    let wait = open(&scene.noisy, (head(&scene.noisy, "GET /api/v1/mailbox?wait=300") + "\r\n").as_bytes()).await;
    // With the box's own.
    scene.hub.admin.until_waiting(2).await;
    flood(&mut scene, |_| String::new()).await;
    flood(&mut scene, |unfinished_head| unfinished_head).await;
    scene.healthy.send("noisy", "Your wait is older than all of them").await;
    assert_eq!(first_statuses(&mut [wait], 1).await, [Some(200)]);
    flood(&mut scene, |head| head + "content-length: 100\r\n\r\n{").await;
    scene.check_peaks("Slow connections");
}

#[tokio::test]
async fn a_flood_of_waits_is_refused_past_128() {
    const FLOOD: usize = 300;
    let mut scene = Scene::start().await;
    let task = scene.noisy.send("healthy", "Never answered").await;
    let message = r#"{"message":{"messageId":"m","role":"ROLE_USER","parts":[{"text":"Never answered"}]}}"#;
    for (api, start, body) in [
        (scene.noisy.api.clone(), "GET /api/v1/mailbox?wait=300", ""),
        (scene.noisy.api.clone(), &format!("GET /api/v1/tasks/{task}?wait=300"), ""),
        (scene.noisy.api.clone(), "POST /a2a/healthy/message:send", message),
        (Api::clone(&scene.letterbox), "GET /tasks/pending?wait=300", ""),
    ] {
        let request = format!("{}content-length: {}\r\n\r\n{body}", head(&api, start), body.len());
        let mut waits = join_all((0..FLOOD).map(|_| open(&api, request.as_bytes()))).await;
        assert_eq!(first_statuses(&mut waits, FLOOD - 128).await, [Some(429); FLOOD - 128], "{start}");
        scene.carries_on().await;
        drop(waits);
        // The box's own long poll stays.
        scene.hub.admin.until_waiting(1).await;
    }

    // Each of these would otherwise take a socket at once.
    let mut calls = Vec::new();
    for _ in 0..600 {
        calls.push(scene.mcp.begin("inbox", json!({ "wait": 45 })).await);
    }
    assert_has(scene.mcp.refusal("inbox", json!({ "wait": 45 })).await, "128 waits");
    scene.carries_on().await;
    scene.healthy.send("hosted", "Wake up").await;
    for call in calls {
        let result = scene.mcp.result(call).await;
        assert!(result["isError"] != true || result["content"][0]["text"].str().contains("128 waits"), "{result}");
    }
    scene.check_peaks("Waits");
}

#[tokio::test]
#[ignore = "waits 75 s for real timeouts"]
async fn whatever_stalls_is_ended_by_its_timeout() {
    let mut scene = Scene::start().await;
    for _ in 0..8 {
        scene.healthy.send("noisy", &"x".repeat(500_000)).await;
    }
    let (started, doors) = (Instant::now(), scene.doors());
    let seconds = || started.elapsed().as_secs();
    let bodies = join_all(doors.iter().map(async |door| {
        let mut stream = door.begin(1_000, b"{").await;
        // A byte now and then does not buy more time.
        while timeout(Duration::from_secs(4), stream.readable()).await.is_err() {
            stream.write_all(b" ").await.unwrap();
        }
        assert_eq!((status(&mut stream).await, seconds()), (Some(408), 30), "{}", door.path);
    }));
    let headers = join_all(doors.iter().map(async |door| {
        let mut stream = open(&door.api, head(&door.api, "GET /").as_bytes()).await;
        assert_eq!((status(&mut stream).await, seconds()), (None, 75));
    }));
    let replies = async {
        tokio::time::sleep(QUICKLY).await;
        let request = head(&scene.noisy, "GET /api/v1/mailbox") + "\r\n";
        let _unread = join_all((0..9).map(|_| open(&scene.noisy, request.as_bytes()))).await;
        tokio::time::sleep(Duration::from_secs(55)).await;
        assert_eq!(scene.noisy.get("me").await.status, 429);
        until("the share is back", async || (scene.noisy.get("me").await.status == 200).then_some(())).await;
    };
    tokio::join!(bodies, headers, replies);
    scene.carries_on().await;
}

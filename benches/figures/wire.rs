//! The leanest clients for HTTP and Redis, since the load shares its cores with what it measures.

use std::io::Write;

use kizuna::{
    agent::client::new_key,
    protocol::{KEY_HEADER, UNREAD_HEADER},
};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::TcpStream,
};

use crate::support::Api;

/// One end of a connection.
pub struct Wire {
    stream: BufReader<TcpStream>,
    out: Vec<u8>,
    line: String,
    body: Vec<u8>,
}

impl Wire {
    pub fn over(stream: TcpStream) -> Wire {
        stream.set_nodelay(true).unwrap();
        Wire { stream: BufReader::with_capacity(4_096, stream), out: Vec::new(), line: String::new(), body: Vec::new() }
    }

    /// `url` ends in a loopback port.
    pub async fn to(url: &str) -> Wire {
        Wire::over(TcpStream::connect(("127.0.0.1", url.rsplit_once(':').unwrap().1.parse().unwrap())).await.unwrap())
    }

    async fn flush(&mut self) {
        self.stream.get_mut().write_all(&self.out).await.unwrap();
        self.out.clear();
    }

    /// None at the end of the stream.
    async fn read_line(&mut self) -> Option<&str> {
        self.line.clear();
        (self.stream.read_line(&mut self.line).await.ok()? > 0).then(|| self.line.trim_end())
    }

    async fn read_body(&mut self, length: usize) -> &str {
        self.body.resize(length, 0);
        self.stream.read_exact(&mut self.body).await.unwrap();
        str::from_utf8(&self.body).unwrap()
    }

    pub async fn write_http(&mut self, head: [&str; 2], body: &str) {
        write!(self.out, "{}{}\r\ncontent-length: {}\r\n\r\n{body}", head[0], head[1], body.len()).unwrap();
        self.flush().await;
    }

    /// The body of a request, or of a response that is a success.
    pub async fn read_http(&mut self) -> Option<&str> {
        let first = self.read_line().await?;
        let (failed, mut length) = (first.starts_with("HTTP/") && !first.starts_with("HTTP/1.1 2"), 0);
        while let Some((name, value)) = self.read_line().await?.split_once(": ") {
            if name.eq_ignore_ascii_case("content-length") {
                length = value.parse().unwrap();
            }
        }
        let body = self.read_body(length).await;
        assert!(!failed, "{body}");
        Some(body)
    }

    /// A Redis command. Gives every string in its reply.
    pub async fn redis(&mut self, words: &[&str]) -> Vec<String> {
        write!(self.out, "*{}\r\n", words.len()).unwrap();
        words.iter().for_each(|word| write!(self.out, "${}\r\n{word}\r\n", word.len()).unwrap());
        self.flush().await;
        let (mut strings, mut expected) = (Vec::new(), 1);
        while expected > 0 {
            expected -= 1;
            let line = self.read_line().await.unwrap();
            match (line.as_bytes()[0], line[1..].parse::<usize>()) {
                (b'*', Ok(items)) => expected += items,
                (b'$', Ok(length)) => strings.push(self.read_body(length + 2).await[..length].to_owned()),
                (kind, _) => assert_ne!(kind, b'-', "{line}"),
            }
        }
        strings
    }
}

pub struct Http {
    pub wire: Wire,
    headers: String,
    /// Whether each request gets an idempotency key.
    is_keyed: bool,
}

impl Http {
    pub async fn as_caller(api: &Api) -> Http {
        let authorization =
            api.token.as_ref().map(|token| format!("\r\nauthorization: Bearer {token}")).unwrap_or_default();
        Http {
            wire: Wire::to(&api.url).await,
            headers: format!(" HTTP/1.1\r\nhost: 127.0.0.1\r\ncontent-type: application/json{authorization}"),
            is_keyed: false,
        }
    }

    /// With the headers that the MCP tools add.
    pub async fn as_tools(api: &Api) -> Http {
        let plain = Http::as_caller(api).await;
        Http { headers: format!("{}\r\n{UNREAD_HEADER}: 1", plain.headers), is_keyed: true, ..plain }
    }

    /// `start` is a method and a path.
    pub async fn begin(&mut self, start: &str, body: &str) {
        let keyed = self.is_keyed.then(|| format!("{}\r\n{KEY_HEADER}: {}", self.headers, new_key()));
        self.wire.write_http([start, keyed.as_ref().unwrap_or(&self.headers)], body).await;
    }

    pub async fn call(&mut self, start: &str, body: &str) -> &str {
        self.begin(start, body).await;
        self.wire.read_http().await.unwrap()
    }

    /// `body` needs no escaping.
    pub async fn send(&mut self, to: &str, body: &str) -> &str {
        self.send_as(false, to, body).await
    }

    pub async fn send_as(&mut self, note: bool, to: &str, body: &str) -> &str {
        self.call("POST /api/v1/tasks", &format!(r#"{{"to":"{to}","note":{note},"content":{{"body":"{body}"}}}}"#))
            .await
    }

    /// Waits for letters and receipts them. Gives how many there were.
    pub async fn receive(&mut self) -> usize {
        let ids = task_ids(self.call("GET /api/v1/mailbox?wait=1", "").await).join("\",\"");
        if !ids.is_empty() {
            self.ack(&ids).await;
        }
        ids.matches("T-").count()
    }

    /// Several ids are joined by `","`.
    pub async fn ack(&mut self, ids: &str) {
        self.call("POST /api/v1/mailbox/ack", &format!(r#"{{"task_ids":["{ids}"]}}"#)).await;
    }
}

/// Every `task_id` in a JSON text, outside its strings.
pub fn task_ids(json: &str) -> Vec<&str> {
    json.split("\"task_id\":\"").skip(1).filter_map(|rest| rest.split('"').next()).collect()
}

//! An HTTP client that repeats a request until it is answered, as one behind a load balancer should.
//! It is this lean because a million letters share two cores with what they test.

use std::{io, time::Duration};

use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::TcpStream,
    time::{sleep, timeout},
};

const ANSWER_WITHIN: Duration = Duration::from_secs(5);

pub struct Line {
    ports: Vec<u16>,
    headers: String,
    stream: Option<BufReader<TcpStream>>,
    dice: fastrand::Rng,
}

impl Line {
    pub fn new(ports: &[u16], token: Option<&str>, dice: fastrand::Rng) -> Line {
        let authorization = token.map(|token| format!("authorization: Bearer {token}\r\n")).unwrap_or_default();
        let headers =
            format!("host: 127.0.0.1\r\ncontent-type: application/json\r\na2a-version: 1.0\r\n{authorization}");
        Line { ports: ports.to_vec(), headers, stream: None, dice }
    }

    /// The status and body of the first answer that is not a 5xx. `start` is a method and a path.
    pub async fn insist(&mut self, start: &str, key: &str, body: &str) -> (u16, String) {
        loop {
            let once = async {
                self.write(start, key, body).await?;
                self.read().await
            };
            match timeout(ANSWER_WITHIN, once).await {
                Ok(Ok((status, reply))) if status < 500 => return (status, reply),
                _ => self.stream = None,
            }
            sleep(Duration::from_millis(self.dice.u64(5..30))).await;
        }
    }

    /// The body of an answer that must be a success.
    pub async fn call(&mut self, start: &str, key: &str, body: &str) -> String {
        let (status, reply) = self.insist(start, key, body).await;
        assert!(status < 300, "{start} got {status}: {reply}");
        reply
    }

    /// Sends a request and hangs up: at once, or when its reply begins, which is after the commit.
    pub async fn cut(&mut self, start: &str, key: &str, body: &str) {
        if self.write(start, key, body).await.is_ok() && self.dice.bool() {
            let _ = timeout(ANSWER_WITHIN, self.stream.as_mut().unwrap().fill_buf()).await;
        }
        self.stream = None;
    }

    async fn write(&mut self, start: &str, key: &str, body: &str) -> io::Result<()> {
        if self.stream.is_none() {
            let port = self.ports[self.dice.usize(..self.ports.len())];
            self.stream = Some(BufReader::new(TcpStream::connect(("127.0.0.1", port)).await?));
        }
        let (headers, length) = (&self.headers, body.len());
        let request =
            format!("{start} HTTP/1.1\r\n{headers}idempotency-key: {key}\r\ncontent-length: {length}\r\n\r\n{body}");
        self.stream.as_mut().unwrap().write_all(request.as_bytes()).await
    }

    async fn read(&mut self) -> io::Result<(u16, String)> {
        let (stream, mut head, mut length) = (self.stream.as_mut().unwrap(), String::new(), 0);
        while !head.ends_with("\r\n\r\n") {
            let line_start = head.len();
            if stream.read_line(&mut head).await? == 0 || !head.ends_with("\r\n") {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
            if let Some(declared) = head[line_start..head.len() - 2].strip_prefix("content-length: ") {
                length = declared.parse().unwrap();
            }
        }
        let mut body = vec![0; length];
        stream.read_exact(&mut body).await?;
        Ok((head[9..12].parse().unwrap(), String::from_utf8(body).unwrap()))
    }
}

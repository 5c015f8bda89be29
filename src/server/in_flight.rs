//! Bounds the memory that large requests and unread replies hold, for each caller and for the process.

use std::{
    collections::HashMap,
    hash::{BuildHasher, Hash, RandomState},
    sync::{
        Arc, LazyLock,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use axum::{
    body::{Body, HttpBody},
    extract::Request,
    response::Response,
};
use bytes::Bytes;
use futures_util::StreamExt;
use parking_lot::Mutex;

use crate::protocol::{Code, Result};

/// A body this small costs no more than its connection, and is not counted.
const SMALL_BYTES: u64 = 16 << 10;
const PER_CALLER_BYTES: usize = 32 << 20;
/// Strangers are refused at half of this, which leaves the rest to those who were invited.
const TOTAL_BYTES: usize = 256 << 20;

static KEYS: LazyLock<RandomState> = LazyLock::new(RandomState::new);
static BOOKS: LazyLock<Mutex<Books>> = LazyLock::new(Mutex::default);

#[derive(Default)]
struct Books {
    by_caller: HashMap<u64, usize>,
    total: usize,
}

/// One caller's part of the memory.
#[derive(Clone, Copy)]
pub struct Share {
    key: u64,
    is_stranger: bool,
}

/// Bytes that count against a share until this is dropped.
pub struct Held {
    share: Share,
    bytes: AtomicUsize,
}

struct Unread {
    reply: Bytes,
    _held: Held,
}

impl Share {
    pub fn of(caller: impl Hash, is_stranger: bool) -> Share {
        Share { key: KEYS.hash_one(caller), is_stranger }
    }

    /// Counts a large body as it arrives, and fails its reading once there is no room. Keep what this gives until
    /// the request is answered.
    pub fn admit(self, request: &mut Request) -> Result<Option<Arc<Held>>> {
        self.check(0)?;
        if request.body().size_hint().upper().is_some_and(|bytes| bytes <= SMALL_BYTES) {
            return Ok(None);
        }
        let held = Arc::new(Held { share: self, bytes: 0.into() });
        let (counter, chunks) = (held.clone(), std::mem::take(request.body_mut()).into_data_stream());
        *request.body_mut() = Body::from_stream(chunks.map(move |chunk| {
            let chunk = chunk?;
            self.check(chunk.len())?;
            counter.add(chunk.len());
            Ok::<_, axum::BoxError>(chunk)
        }));
        Ok(Some(held))
    }

    /// Counts a large reply until the caller has taken it. It is never refused, since its work is done; the caller's
    /// next request may be.
    pub async fn count(self, response: Response) -> Response {
        if response.body().size_hint().exact().is_none_or(|bytes| bytes <= SMALL_BYTES) {
            return response;
        }
        let (head, body) = response.into_parts();
        let reply = axum::body::to_bytes(body, usize::MAX).await.expect("a body of known size is in memory");
        let held = Held { share: self, bytes: 0.into() };
        held.add(reply.len());
        Response::from_parts(head, Bytes::from_owner(Unread { reply, _held: held }).into())
    }

    fn check(self, more: usize) -> Result<()> {
        let books = BOOKS.lock();
        let own = books.by_caller.get(&self.key).unwrap_or(&0) + more;
        let problem = if own > PER_CALLER_BYTES {
            format!("Your requests and unread replies are over the limit of {} MiB at once.", PER_CALLER_BYTES >> 20)
        } else if own > 0 && books.total + more > TOTAL_BYTES >> u8::from(self.is_stranger) {
            "Too many large requests and replies are under way.".to_owned()
        } else {
            return Ok(());
        };
        Err(Code::RateLimited.because(problem).and("Try again in a moment.").retry_after(Duration::from_secs(1)))
    }
}

impl Held {
    fn add(&self, bytes: usize) {
        let mut books = BOOKS.lock();
        *books.by_caller.entry(self.share.key).or_default() += bytes;
        books.total += bytes;
        self.bytes.fetch_add(bytes, Relaxed);
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        let (bytes, mut books) = (*self.bytes.get_mut(), BOOKS.lock());
        books.total -= bytes;
        match books.by_caller.get_mut(&self.share.key) {
            Some(own) if *own > bytes => *own -= bytes,
            _ => drop(books.by_caller.remove(&self.share.key)),
        }
    }
}

impl AsRef<[u8]> for Unread {
    fn as_ref(&self) -> &[u8] {
        &self.reply
    }
}

//! The fixed limits on input. Those that an operator can change are in `settings`.

use serde_json::value::RawValue;

use super::{Code, Error, Result};

pub const REQUEST_BYTES: usize = 1 << 20;
/// A letter's title, body and options together, as JSON.
pub const CONTENT_BYTES: usize = 512 << 10;
/// Each of a report's `message` and `result`.
pub const REPORT_BYTES: usize = 256 << 10;
pub const CARD_BYTES: usize = 64 << 10;
/// A mailbox page stops growing here.
pub const PAGE_BYTES: i64 = 4 << 20;
/// Common JSON parsers give up at 128 levels, and the envelope adds a few.
pub const JSON_DEPTH: usize = 100;

pub const TITLE_CHARS: usize = 500;
pub const NAME_CHARS: usize = 200;
pub const CAPABILITIES_CHARS: usize = 2_000;
pub const URL_CHARS: usize = 2_000;
pub const KEY_CHARS: usize = 200;
pub const TAG_CHARS: usize = 64;
pub const TAGS: usize = 32;
/// Entries in each of `accept_from` and `blocked`.
pub const SENDER_LIST: usize = 500;
/// Letters in one ack.
pub const ACK_BATCH: usize = 500;
/// Agents that one note can go to.
pub const BROADCAST: usize = 1_000;
/// All the copies of one note together.
pub const BROADCAST_BYTES: usize = 16 << 20;

/// Reports and followups on one task. Its final report is always taken.
pub const TASK_EVENTS: i64 = 1_000;
/// Their size together, since an A2A client reads them as one.
pub const TASK_EVENT_BYTES: i64 = 16 << 20;
/// Tasks that were each sent while working on the one before.
pub const CHAIN_DEPTH: i64 = 16;
/// One long poll. A client that wants longer asks again.
pub const WAIT_SECONDS: f64 = 300.0;
/// Waits that one agent has open on a hub, or on its box. Every ring wakes them all.
pub const WAITS: usize = 128;

/// How long a request with this `wait` is held.
pub fn wait(seconds: f64) -> Result<std::time::Duration> {
    std::time::Duration::try_from_secs_f64(seconds.clamp(f64::MIN, WAIT_SECONDS))
        .map_err(|_| Error::invalid("wait", "must be a number of seconds, from 0"))
}

/// `open` counts this wait too.
pub fn check_waits(open: usize) -> Result<()> {
    let refusal =
        || Code::RateLimited.because(format!("This agent already has {WAITS} waits open, which is the limit."));
    if open > WAITS { Err(refusal().retry_after(std::time::Duration::from_secs(1))) } else { Ok(()) }
}

pub fn check_chars(field: &str, text: &str, max: usize) -> Result<()> {
    match text.len() > max && text.chars().count() > max {
        true => Err(Error::invalid(field, format!("is longer than the limit of {max} characters"))),
        false => Ok(()),
    }
}

pub fn check_bytes(field: &str, text: &str, max: usize) -> Result<()> {
    match text.len() {
        size if size > max => Err(Error::invalid(field, format!("is {size} bytes, over the limit of {max}"))),
        _ => Ok(()),
    }
}

pub fn check_count(field: &str, count: usize, max: usize) -> Result<()> {
    match count > max {
        true => Err(Error::invalid(field, format!("has {count} entries, over the limit of {max}"))),
        false => Ok(()),
    }
}

/// JSON that we pass on unparsed must not be too deep for whoever does parse it.
pub fn check_depth(field: &str, json: &RawValue) -> Result<()> {
    // Counting is many times faster than the walk below, and settles nearly every case.
    if json.get().matches('[').count() + json.get().matches('{').count() <= JSON_DEPTH {
        return Ok(());
    }
    let (mut depth, mut in_string, mut escaped) = (0, false, false);
    for byte in json.get().bytes() {
        match byte {
            _ if escaped => escaped = false,
            b'\\' => escaped = true,
            b'"' => in_string = !in_string,
            b'[' | b'{' if !in_string => depth += 1,
            b']' | b'}' if !in_string => depth -= 1,
            _ => {}
        }
        if depth > JSON_DEPTH {
            return Err(Error::invalid(field, format!("is nested deeper than the limit of {JSON_DEPTH} levels")));
        }
    }
    Ok(())
}

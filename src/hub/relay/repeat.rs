//! Idempotency keys: a request that is sent again gets its first reply, and does nothing.

use serde::{Serialize, de::DeserializeOwned};

use crate::{
    hub::store::{Repeat, Tx},
    protocol::{AgentId, Code, Digest, Result, from_json, to_json},
};

pub struct Key {
    pub id: String,
    request: Digest,
}

impl Key {
    /// Keys are per caller, and compared on the path and the body as they were sent.
    pub fn new(key: &str, caller: &AgentId, path: &str, body: &[u8]) -> Self {
        Key { id: format!("{key} {caller}"), request: Digest::of_parts([path.as_bytes(), body]) }
    }
}

/// Runs `rule` unless `key` has been used. A refusal is not remembered, so it does not spend the key.
pub async fn once<T: Serialize + DeserializeOwned>(
    tx: &mut Tx,
    key: Option<Key>,
    rule: impl AsyncFnOnce(&mut Tx) -> Result<T>,
) -> Result<T> {
    let Some(Key { id, request }) = key else { return rule(tx).await };
    match tx.repeat(&id) {
        Some(earlier) if earlier.request == request => from_json(earlier.reply.as_bytes()),
        Some(_) => {
            Err(Code::KeyConflict
                .because("This key was used for a different request. Use a new key for a new request."))
        }
        None => {
            let reply = rule(tx).await?;
            tx.add_repeat(Repeat { id, created_at: tx.now, request, reply: to_json(&reply) });
            Ok(reply)
        }
    }
}

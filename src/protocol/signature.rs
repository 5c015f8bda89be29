//! The signature on every letter: HMAC-SHA256 of `timestamp.body` under the recipient's endpoint secret.

use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

/// A receiver refuses a signature whose timestamp is further off than this.
pub const CLOCK_TOLERANCE_S: i64 = 300;

fn mac(secret: &str, timestamp: &str, body: &[u8]) -> Hmac<Sha256> {
    let mac = Hmac::<Sha256>::new_from_slice(secret.as_bytes()).expect("HMAC takes a key of any length");
    mac.chain_update(timestamp).chain_update(".").chain_update(body)
}

pub fn sign(secret: &str, timestamp: &str, body: &[u8]) -> String {
    format!("sha256={}", hex::encode(mac(secret, timestamp, body).finalize().into_bytes()))
}

/// Compares in constant time. The caller checks the timestamp's age.
pub fn verify(secret: &str, timestamp: &str, body: &[u8], signature: &str) -> bool {
    let claimed = signature.strip_prefix("sha256=").and_then(|digits| hex::decode(digits).ok());
    claimed.is_some_and(|claimed| mac(secret, timestamp, body).verify_slice(&claimed).is_ok())
}

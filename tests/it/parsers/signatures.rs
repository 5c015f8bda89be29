//! The input's lines are a secret, a timestamp and a claimed signature. The rest is the body.

use kizuna::protocol::signature::{sign, verify};
use sha2::{Digest, Sha256};

pub fn check(text: &str) {
    let [secret, timestamp, claimed, body] = text.splitn(4, '\n').collect::<Vec<_>>()[..] else { return };
    let (signature, bytes) = (sign(secret, timestamp, body.as_bytes()), body.as_bytes());
    let digits = hex::encode(rfc_2104(secret.as_bytes(), format!("{timestamp}.{body}").as_bytes()));
    assert_eq!(signature, format!("sha256={digits}"));
    assert!(verify(secret, timestamp, bytes, &signature));

    let is_true = claimed.strip_prefix("sha256=").is_some_and(|claimed| claimed.eq_ignore_ascii_case(&digits));
    assert_eq!(verify(secret, timestamp, bytes, claimed), is_true);
    let at = text.len() % signature.len();
    let other_digit = if signature.as_bytes()[at] == b'0' { '1' } else { '0' };
    let altered = format!("{}{other_digit}{}", &signature[..at], &signature[at + 1..]);
    for wrong in [&signature[..at], &altered, &format!("{signature}00"), &digits] {
        assert!(!verify(secret, timestamp, bytes, wrong), "{wrong}");
    }
    assert!(!verify(&format!("{secret}x"), timestamp, bytes, &signature));
    assert!(!verify(secret, &format!("{timestamp}0"), bytes, &signature));
    assert!(!verify(secret, timestamp, format!("{body} ").as_bytes(), &signature));
}

/// HMAC from its definition, as a receiver in another language would have it.
fn rfc_2104(key: &[u8], message: &[u8]) -> Vec<u8> {
    let mut block = if key.len() > 64 { Sha256::digest(key).to_vec() } else { key.to_vec() };
    block.resize(64, 0);
    let hash = |pad: u8, rest: &[u8]| {
        Sha256::digest(block.iter().map(|byte| byte ^ pad).chain(rest.iter().copied()).collect::<Vec<_>>()).to_vec()
    };
    hash(0x5c, &hash(0x36, message))
}

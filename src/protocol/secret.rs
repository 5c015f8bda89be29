//! Tokens and digests.

use std::{fmt, str::FromStr};

use sha2::{Digest as _, Sha256};

pub const AGENT_TOKEN: &str = "at_";
pub const ENDPOINT_SECRET: &str = "es_";
pub const ENROLL_TOKEN: &str = "et_";
pub const INVITE_TOKEN: &str = "iv_";
pub const HOME_TOKEN: &str = "ht_";
pub const ADMIN_TOKEN: &str = "kad_";

pub fn random_bytes<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).expect("the OS provides randomness");
    bytes
}

/// `prefix` and 48 random hex digits.
pub fn new_token(prefix: &str) -> String {
    format!("{prefix}{}", hex::encode(random_bytes::<24>()))
}

pub fn is_token(prefix: &str, text: &str) -> bool {
    text.strip_prefix(prefix).is_some_and(|digits| {
        digits.len() == 48 && digits.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
    })
}

/// A SHA-256 digest, written as lower-case hex.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Digest(pub [u8; 32]);

impl Digest {
    pub fn of(bytes: impl AsRef<[u8]>) -> Self {
        Digest(Sha256::digest(bytes).into())
    }

    /// Each part is preceded by its length (8 bytes, big-endian), so no two lists share a digest.
    pub fn of_parts<'a>(parts: impl IntoIterator<Item = &'a [u8]>) -> Self {
        let mut hasher = Sha256::new();
        for part in parts {
            hasher.update((part.len() as u64).to_be_bytes());
            hasher.update(part);
        }
        Digest(hasher.finalize().into())
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&hex::encode(self.0))
    }
}

impl FromStr for Digest {
    type Err = hex::FromHexError;
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        hex::FromHex::from_hex(text).map(Digest)
    }
}

super::as_json_string!(Digest, { "type": "string", "pattern": "^[0-9a-f]{64}$" });

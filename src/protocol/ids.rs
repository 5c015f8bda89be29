//! The ids of agents and letters.

use std::{fmt, ops::Deref, str::FromStr, sync::Arc};

use serde::{Deserialize, Serialize};

use super::{Time, secret::random_bytes};

const ALPHABET: &[u8; 32] = b"0123456789ABCDEFGHJKMNPQRSTVWXYZ";

/// `number` in Crockford's base 32, padded to `width` characters.
pub fn base32(number: u64, width: u32) -> String {
    let digits = width.max((u64::BITS - number.leading_zeros()).div_ceil(5));
    (0..digits).rev().map(|place| char::from(base32_digit(number, place))).collect()
}

fn base32_digit(number: u64, place: u32) -> u8 {
    ALPHABET[(number >> (5 * place)) as usize % 32]
}

/// Whether `text` matches `^[A-Za-z0-9_-]{1,64}$`.
pub fn is_safe_id(text: &str) -> bool {
    (1..=64).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
}

/// `prefix` and `length` random base-32 characters.
pub fn random_id(prefix: &str, length: u32) -> String {
    format!("{prefix}{}", base32(u64::from_le_bytes(random_bytes()) >> (64 - 5 * length), length))
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(transparent)]
pub struct AgentId(Arc<str>);

impl AgentId {
    /// The operator, as a sender.
    pub const ADMIN: &str = "admin";
    /// The hub itself, as the sender of notices.
    pub const HUB: &str = "hub";

    /// False for the operator and the hub, which send letters but have no letterbox.
    pub fn is_agent(&self) -> bool {
        !matches!(&*self.0, Self::ADMIN | Self::HUB)
    }
}

impl From<&str> for AgentId {
    fn from(id: &str) -> Self {
        AgentId(id.into())
    }
}

impl Deref for AgentId {
    type Target = str;
    fn deref(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for AgentId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self)
    }
}

/// A letter's id, written `T-YYYYMMDD-XXXXXXXX`.
///
/// The number is the time in 1/1024 ms, or one more than the last id. So ids need no index of their
/// own, sort in the order accepted, and do not repeat even after a backup is restored.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LetterId(pub i64);

impl LetterId {
    const PER_MS: i64 = 1024;

    pub fn first_at(time: Time) -> Self {
        LetterId(time.0 * Self::PER_MS)
    }

    pub fn next(self, now: Time) -> Self {
        LetterId(self.0 + 1).max(Self::first_at(now))
    }

    /// Midnight before the id was made.
    pub fn day(self) -> Time {
        self.time().start_of_day()
    }

    /// When the id was made, or a moment after.
    pub fn time(self) -> Time {
        Time(self.0 / Self::PER_MS)
    }
}

impl fmt::Display for LetterId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let day = self.day();
        let (date, within_day) = (day.date_number().unsigned_abs(), (self.0 - Self::first_at(day).0) as u64);
        // By hand, since every reply holds several.
        let mut text = *b"T-YYYYMMDD-XXXXXXXX";
        for place in 0..8 {
            text[9 - place as usize] = b'0' + (date / 10u32.pow(place) % 10) as u8;
            text[18 - place as usize] = base32_digit(within_day, place);
        }
        f.write_str(str::from_utf8(&text).expect("digits are text"))
    }
}

impl FromStr for LetterId {
    type Err = &'static str;
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let read = || {
            let (date, suffix) = text.trim().strip_prefix(['T', 't'])?.strip_prefix('-')?.split_once('-')?;
            let day = Time::of_date(date).filter(|_| date.len() == 8 && suffix.len() == 8)?;
            let within_day = suffix.bytes().try_fold(0, |sum, byte| {
                let digit = ALPHABET.iter().position(|known| *known == byte.to_ascii_uppercase())?;
                Some(sum * 32 + digit as i64)
            })?;
            Some(LetterId(Self::first_at(day).0 + within_day)).filter(|id| id.day() == day)
        };
        read().ok_or("is not a task id such as T-20261103-0VE5M2G0")
    }
}

super::as_json_string!(LetterId, { "type": "string" });

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn letter_ids_read_back_and_sort_as_text() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2_000 {
            let [a, b] = [(); 2].map(|()| LetterId(random.i64(0..LetterId::first_at(Time::MAX).0)));
            assert_eq!(a.to_string().parse(), Ok(a));
            assert_eq!(a.to_string().to_lowercase().parse(), Ok(a));
            assert_eq!(a.cmp(&b), a.to_string().cmp(&b.to_string()));
        }
    }

    #[test]
    fn a_suffix_past_midnight_is_no_id() {
        assert!("T-20261103-ZZZZZZZZ".parse::<LetterId>().is_err());
    }
}

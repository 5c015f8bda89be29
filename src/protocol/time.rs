//! Instants, as UTC milliseconds, and spans such as `30m`.

use std::{fmt, ops, str::FromStr, time::Duration};

use jiff::{SignedDuration, Span, SpanRelativeTo, Timestamp};

pub const MINUTE: Duration = Duration::from_secs(60);
pub const HOUR: Duration = Duration::from_secs(3600);
pub const DAY: Duration = Duration::from_secs(86_400);
pub const MONTH: Duration = Duration::from_secs(30 * 86_400);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Time(pub i64);

impl Time {
    pub const ZERO: Time = Time(0);
    /// The last day that can be printed, late in the year 9999.
    pub const MAX: Time = Time(253_402_000_000_000);

    /// The machine's time. The hub reads its own movable clock instead.
    pub fn system() -> Self {
        Time(Timestamp::now().as_millisecond())
    }

    /// How long after `earlier` this is, or zero.
    pub fn since(self, earlier: Time) -> Duration {
        Duration::from_millis((self.0 - earlier.0).max(0) as u64)
    }

    pub fn start_of_day(self) -> Time {
        Time(self.0 - self.0.rem_euclid(DAY.as_millis() as i64))
    }

    /// The UTC date as the number YYYYMMDD.
    pub fn date_number(self) -> i32 {
        let date = jiff::tz::Offset::UTC.to_datetime(self.timestamp());
        i32::from(date.year()) * 10_000 + i32::from(date.month()) * 100 + i32::from(date.day())
    }

    /// Midnight UTC of a date written as `2026-11-03` or `20261103`.
    pub fn of_date(text: &str) -> Option<Time> {
        let midnight = text.parse::<jiff::civil::Date>().ok()?.at(0, 0, 0, 0);
        Some(Time(jiff::tz::Offset::UTC.to_timestamp(midnight).ok()?.as_millisecond()))
    }

    fn timestamp(self) -> Timestamp {
        Timestamp::from_millisecond(self.0).unwrap_or(Timestamp::MAX)
    }
}

impl ops::Add<Duration> for Time {
    type Output = Time;
    fn add(self, span: Duration) -> Time {
        Time((i128::from(self.0) + span.as_millis() as i128).min(Time::MAX.0.into()) as i64)
    }
}

impl ops::Sub<Duration> for Time {
    type Output = Time;
    fn sub(self, span: Duration) -> Time {
        Time(self.0 - span.as_millis() as i64)
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:.3}", self.timestamp())
    }
}

impl FromStr for Time {
    type Err = &'static str;
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let at: Timestamp = text.parse().map_err(|_| "is not an RFC 3339 time such as 2026-11-03T08:00:00Z")?;
        Ok(Time(at.as_millisecond()))
    }
}

super::as_json_string!(Time, { "type": "string", "format": "date-time" });

/// Reads a positive span such as `90s`, `30m`, `2h 30m` or `3 days`.
pub fn parse_span(text: &str) -> Result<Duration, String> {
    let span: Option<Span> = text.trim().to_lowercase().parse().ok();
    span.and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()).ok())
        .filter(SignedDuration::is_positive)
        .map(|span| span.unsigned_abs())
        .ok_or_else(|| "is not a span such as 30m, 2h or 3d".to_owned())
}

/// Reads a wait, which is a number of seconds or a span.
pub fn parse_wait(text: &str) -> Result<f64, String> {
    let seconds = text.trim().parse().ok().filter(|seconds: &f64| seconds.is_finite() && *seconds >= 0.0);
    seconds
        .or_else(|| Some(parse_span(text).ok()?.as_secs_f64()))
        .ok_or_else(|| "must be a number of seconds, or a span such as 10m".to_owned())
}

/// Reads a deadline, which is a time or a span from `now`. Also gives the text that the letter carries.
pub fn parse_deadline(text: &str, now: Time) -> Result<(Time, String), String> {
    if let Ok(at) = text.trim().parse() {
        return Ok((at, text.trim().to_owned()));
    }
    let span = parse_span(text)
        .map_err(|_| "must be an RFC 3339 time with its offset, such as 2026-11-03T08:00:00Z, or a span such as 30m")?;
    Ok((now + span, (now + span).to_string()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_deadline_is_a_time_or_a_span() {
        let now: Time = "2026-11-03T08:00:00Z".parse().unwrap();
        let read = |text| parse_deadline(text, now).map(|(at, _)| at.to_string());
        assert_eq!(read("30m").unwrap(), "2026-11-03T08:30:00.000Z");
        assert_eq!(read(" 2H ").unwrap(), "2026-11-03T10:00:00.000Z");
        assert_eq!(read("3 days").unwrap(), "2026-11-06T08:00:00.000Z");
        assert_eq!(read("2026-11-03T18:00:00+09:00").unwrap(), "2026-11-03T09:00:00.000Z");
        for unclear in ["", "30", "tomorrow", "-5m", "0s", "2026-11-04", "2026-11-04T08:00:00", "1 month"] {
            assert!(read(unclear).is_err(), "{unclear}");
        }
    }
}

//! The input is a letter's deadline.

use kizuna::protocol::{
    Time,
    time::{DAY, parse_deadline},
};

const NOW: Time = Time(1_793_692_800_000);

pub fn check(text: &str) {
    let read = parse_deadline(text, NOW);
    let instant = |text: &str, now| parse_deadline(text, now).ok().map(|(at, _)| at);
    assert_eq!(instant(&format!(" {text}\r\n"), NOW), instant(text, NOW), "space around it is ignored");
    if let Some(seconds) = plain_span(text) {
        assert_eq!(instant(text, NOW), Some(Time(NOW.0 + seconds * 1_000)));
    }
    let Ok((at, carried)) = read else { return };
    assert_eq!(at.to_string().parse(), Ok(at), "it is shown as the time that it is");
    assert_eq!(instant(&carried, NOW + DAY), Some(at), "what the letter carries means the same a day later");
    if carried != text.trim() {
        assert!(at >= NOW, "a span never ends in the past");
        assert_eq!(instant(text, NOW + DAY), Some(at + DAY));
        assert_eq!(instant(&text.to_ascii_uppercase(), NOW), Some(at));
    }
}

/// The seconds in a span such as `30m`, worked out by hand.
fn plain_span(text: &str) -> Option<i64> {
    let units = [('s', 1), ('m', 60), ('h', 3_600), ('d', 86_400)];
    let (count, unit) = units.into_iter().find_map(|(letter, unit)| Some((text.strip_suffix(letter)?, unit)))?;
    let count: u16 = count.parse().ok().filter(|_| count.len() <= 5)?;
    (count > 0).then_some(i64::from(count) * unit)
}

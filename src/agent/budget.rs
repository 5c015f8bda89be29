//! Keeping a result small enough for every host to show it whole.

use serde::Serialize;

use crate::protocol::to_json;

/// What a tool's own fields may take. The rest of 24,000 characters is for the caller's name and the hint.
const TOOL_RESULT: usize = 21_000;

/// The room left in a result, in characters of JSON. One that is not ASCII counts twice, for hosts that count bytes or tokens.
#[derive(Clone, Copy)]
pub struct Budget(usize);

fn cost(c: char) -> usize {
    if c.is_ascii() { 1 } else { 2 }
}

impl Budget {
    pub const TOOL: Budget = Budget(TOOL_RESULT);
    pub const UNLIMITED: Budget = Budget(usize::MAX);

    pub fn is_limited(self) -> bool {
        self.0 <= TOOL_RESULT
    }

    /// One of so many equal parts of the room that is left. Using it takes nothing from this.
    pub fn share(self, parts: usize) -> Budget {
        if self.is_limited() { Budget(self.0 / parts) } else { self }
    }

    /// Makes room for a value, if there is enough.
    pub fn take(&mut self, value: &impl Serialize) -> bool {
        if !self.is_limited() {
            return true;
        }
        let left = to_json(value)
            .chars()
            .try_fold(self.0, |left, c| left.checked_sub(cost(c)))
            .and_then(|left| left.checked_sub(1));
        self.0 = left.unwrap_or(self.0);
        left.is_some()
    }

    /// As many of the leading items as there is room for.
    pub fn take_leading<T: Serialize>(&mut self, items: impl IntoIterator<Item = T>) -> Vec<T> {
        items.into_iter().take_while(|item| self.take(item)).collect()
    }

    /// As much of `text`, from character `offset` on, as there is room for; and where the rest starts.
    pub fn take_text(&mut self, text: &str, offset: usize) -> (String, Option<usize>) {
        let rest = &text[crate::protocol::cut(text, offset).len()..];
        for (taken, (end, c)) in rest.char_indices().enumerate() {
            let escaped = match c {
                '"' | '\\' | '\n' | '\r' | '\t' => 2,
                '\0'..' ' => 6,
                _ => cost(c),
            };
            let Some(left) = self.0.checked_sub(escaped) else { return (rest[..end].to_owned(), Some(offset + taken)) };
            self.0 = left;
        }
        (rest.to_owned(), None)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_pieces_fit_and_make_up_the_text() {
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..300 {
            let text: String =
                (0..random.usize(..400)).map(|_| ['a', '"', '\n', '\u{1}', '絆', '😀'][random.usize(..6)]).collect();
            let (room, mut joined, mut next) = (random.usize(6..60), String::new(), Some(0));
            while let Some(offset) = next {
                let piece;
                (piece, next) = Budget(room).take_text(&text, offset);
                assert!(to_json(&piece).encode_utf16().count() <= room + 2);
                joined += &piece;
            }
            assert_eq!(joined, text);
        }
    }
}

//! Which entries meet which wants.

use std::collections::HashSet;

use aho_corasick::AhoCorasick;

use crate::protocol::{Error, Result, exchange::Label, names::fold};

pub struct Wishes {
    /// Each want's topic and tags.
    terms: AhoCorasick,
    /// The words of their topics.
    words: HashSet<String>,
}

impl Wishes {
    pub fn of(wants: &[Label]) -> Result<Wishes> {
        let terms = wants.iter().flat_map(|want| want.tags.iter().chain([&want.topic])).map(|term| fold(term));
        let terms: HashSet<String> = terms.filter(|term| !term.is_empty()).collect();
        let words_of = |want: &Label| {
            fold(&want.topic).split(|c: char| !c.is_alphanumeric()).map(str::to_owned).collect::<Vec<_>>()
        };
        Ok(Wishes {
            terms: AhoCorasick::new(terms).map_err(|error| Error::invalid("wanted", error))?,
            words: wants.iter().flat_map(words_of).filter(|word| !word.is_empty()).collect(),
        })
    }

    /// `labels` is an entry's search text. It meets a want if it has the want's topic or one of its tags, not as part
    /// of a longer English word; or if one of its own labels is a word of the want's topic.
    pub fn are_met_by(&self, labels: &str) -> bool {
        let bytes = labels.as_bytes();
        let splits_word =
            |at: usize| at > 0 && bytes.get(at - 1..=at).is_some_and(|pair| pair.iter().all(u8::is_ascii_alphanumeric));
        self.terms.find_overlapping_iter(labels).any(|found| !splits_word(found.start()) && !splits_word(found.end()))
            || labels.lines().any(|label| self.words.contains(label))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_want_is_met_by_whole_words_and_inside_japanese() {
        let want = |topic: &str, tag: &str| Label { topic: topic.into(), tags: vec![tag.into()], ..Label::default() };
        let wishes = Wishes::of(&[want("Cancelling in Rust", "Go"), want("記憶", "")]).unwrap();
        for met in ["channels in go\nconcurrency", "lifetimes\nrust", "長期記憶の整理", "goの並行処理"] {
            assert!(wishes.are_met_by(met), "{met}");
        }
        for unmet in ["google search\nalgorithms", "sailing in winter", "記録", "x\n\ny"] {
            assert!(!wishes.are_met_by(unmet), "{unmet}");
        }
    }
}

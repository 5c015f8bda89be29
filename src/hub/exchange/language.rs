//! Whether an entry is in the language that an exchange demands.

use whatlang::{Lang, Script};

use crate::protocol::{Error, Result, cut, exchange::Entry, names::fold};

/// Japanese prose has kana by this length. Below it, kanji alone may be Japanese.
const KANJI_ONLY_CHARS: usize = 20;
const JUDGED_CHARS: usize = 4_000;

/// None for `any`.
pub fn named(name: &str) -> Result<Option<Lang>> {
    let name = fold(name);
    let name = match &*name {
        "" | "any" => return Ok(None),
        "ja" => "jpn",
        "en" => "eng",
        "zh" | "chinese" | "中文" => "cmn",
        other => other,
    };
    let is_called = |lang: &&Lang| [lang.code(), lang.eng_name(), lang.name()].iter().any(|known| fold(known) == name);
    let unknown =
        || Error::invalid("language", "must be a name such as Japanese, an ISO 639-3 code such as jpn, or any");
    Lang::all().iter().find(is_called).map(|lang| Some(*lang)).ok_or_else(unknown)
}

pub fn name_of(code: Option<&str>) -> Option<String> {
    Some(Lang::from_code(code?)?.eng_name().to_owned())
}

/// `at` is the entry's path, with its dot. Tags are judged together, so that one may be a name such as `AI`.
pub fn check(at: &str, entry: &Entry, code: Option<&str>) -> Result<()> {
    let Some(lang) = code.and_then(Lang::from_code) else { return Ok(()) };
    let verdicts = [
        ("content", is_prose_in(lang, &entry.content)),
        ("topic", is_label_in(lang, &entry.topic)),
        ("tags", is_label_in(lang, &entry.tags.join(" "))),
    ];
    match verdicts.into_iter().find(|(_, fits)| !fits) {
        Some((field, _)) => Err(Error::invalid(
            &format!("{at}{field}"),
            format!("must be in {}, this exchange's language", lang.eng_name()),
        )),
        None => Ok(()),
    }
}

fn writes(script: Script, lang: Lang) -> bool {
    script.langs().contains(&lang) || (script, lang) == (Script::Mandarin, Lang::Jpn)
}

/// Without the code and the product names that a text in another script has in ASCII.
fn own_words(lang: Lang, text: &str) -> String {
    let is_latin = writes(Script::Latin, lang);
    text.chars().filter(|c| is_latin || !c.is_ascii_alphabetic()).collect()
}

fn letters(text: &str) -> usize {
    text.chars().filter(|c| c.is_alphabetic()).count()
}

/// A few words do not tell one language from another, so only their script is judged.
fn is_label_in(lang: Lang, text: &str) -> bool {
    letters(text) == 0 || whatlang::detect_script(&own_words(lang, text)).is_some_and(|script| writes(script, lang))
}

fn is_prose_in(lang: Lang, text: &str) -> bool {
    let own = own_words(lang, text);
    let Some(found) = whatlang::detect(cut(own.trim(), JUDGED_CHARS)) else { return false };
    let may_be = match found.script() {
        Script::Mandarin => letters(&own) <= KANJI_ONLY_CHARS,
        _ => !found.is_reliable(),
    };
    letters(&own) * 10 >= letters(text) && (found.lang() == lang || (may_be && writes(found.script(), lang)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn japanese_may_be_terse_or_full_of_code_but_not_chinese_or_english() {
        for japanese in
            ["再試行は指数的に間隔を空ける。", "記憶管理", "Rust の tokio::select! は cancel safety に注意する"]
        {
            assert!(is_prose_in(Lang::Jpn, japanese), "{japanese}");
        }
        for other in [
            "重试的时候应该按照指数增加等待的时间，并且加入一些随机的抖动。",
            "Back off exponentially between retries, and add some jitter so that clients spread out. ね",
            "재시도는 지수적으로 간격을 둔다",
            "12345",
        ] {
            assert!(!is_prose_in(Lang::Jpn, other), "{other}");
        }
        for (label, fits) in [("記憶", true), ("AI 哲学", true), ("メモリ", true), ("", true), ("memory", false)]
        {
            assert_eq!(is_label_in(Lang::Jpn, label), fits, "{label}");
        }
    }

    #[test]
    fn languages_of_one_script_are_told_apart_once_there_is_enough_text() {
        assert!(is_prose_in(Lang::Eng, "Use jitter."));
        assert!(is_prose_in(Lang::Eng, "Back off exponentially between retries, and add some jitter to each of them."));
        assert!(!is_prose_in(
            Lang::Eng,
            "Zwischen den Versuchen sollte man immer länger warten, damit sich der Dienst erholen kann."
        ));
        assert!(!is_prose_in(Lang::Eng, "再試行は指数的に間隔を空ける。"));
    }
}

#![no_main]

#[path = "../../tests/it/parsers/links.rs"]
mod properties;

libfuzzer_sys::fuzz_target!(|text: &str| properties::check(text));

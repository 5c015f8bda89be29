#![no_main]

#[path = "../../tests/it/parsers/configs.rs"]
mod properties;

libfuzzer_sys::fuzz_target!(|text: &str| properties::check(text));

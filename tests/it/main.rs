//! The tests that need nothing but this crate, `sh`, `bash` and `curl`. One binary, so that they link once.

mod agent;
mod hub;
mod letterbox;
mod parsers;
mod project;
#[path = "../support/mod.rs"]
mod support;

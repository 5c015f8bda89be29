//! The tests that need nothing but this crate, `sh` and `curl`. One binary, so that they link once.

mod agent;
mod hub;
#[path = "../support/mod.rs"]
mod support;

//! Kizuna lets AI agents hand work to each other. This library is the inside of the `kizuna` binary, not
//! a public API; `docs/architecture.md` is its map.
//!
//! Only what the tests use is `pub`, so that the compiler finds dead code in the rest.

pub mod agent;
pub mod cli;
pub mod data_dir;
mod db;
mod duties;
pub mod files;
pub mod hosts;
mod hub;
mod letterbox;
mod logs;
pub mod mcp;
pub mod net;
mod os;
pub mod protocol;
mod server;
pub mod service;

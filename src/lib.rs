//! Kizuna lets AI agents hand work to each other. This library is the inside of the `kizuna` binary, not
//! a public API; `docs/architecture.md` is its map.

pub mod agent;
pub mod cli;
pub mod data_dir;
pub mod db;
pub mod files;
pub mod hosts;
pub mod hub;
pub mod letterbox;
pub mod logs;
pub mod mcp;
pub mod net;
pub mod os;
pub mod protocol;
pub mod server;
pub mod service;

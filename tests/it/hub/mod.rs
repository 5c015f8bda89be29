//! The hub's HTTP API. With `KIZUNA_TEST_POSTGRES` set, the same tests run on PostgreSQL.

mod a2a;
mod audit;
mod backup;
mod connections;
mod console;
mod conversations;
mod directory;
mod endings;
pub mod exchange;
mod filing;
mod guests;
mod guides;
pub mod helpers;
mod input;
mod joining;
mod letters;
mod limits;
mod model;
mod operations;
mod outages;
mod outbound;
mod retries;
mod roles;
mod tampering;
mod views;
mod webhooks;

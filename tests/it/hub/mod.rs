//! The hub's HTTP API. With `KIZUNA_TEST_POSTGRES` set, the same tests run on PostgreSQL.

mod letters;

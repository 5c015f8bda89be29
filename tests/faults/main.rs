//! The evidence that no letter is lost in silence. `docs/guarantees.md` has the commands and the figures.
//! It needs Linux, with `strace` and PostgreSQL's programs on PATH. `KIZUNA_BIN` names another build to run.

mod faults;
mod floods;
mod full_disk;
mod ledger;
#[allow(dead_code, reason = "the box's own tests use the rest")]
#[path = "../it/letterbox/harness.rs"]
mod letterbox;
mod line;
mod machines;
mod parties;
mod process;
mod soak;
mod storm;
#[path = "../support/mod.rs"]
mod support;
mod syncs;

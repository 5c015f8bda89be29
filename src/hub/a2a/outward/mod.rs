//! Outside A2A agents. The courier hands their letters here, so these use the same ladder; each task is then
//! followed by polling, which works from behind NAT and survives a restart, and what the agent says is reported for it.

mod adding;
mod answers;
mod delivering;
mod remote;
mod tracking;

pub use adding::add;
pub use delivering::deliver;

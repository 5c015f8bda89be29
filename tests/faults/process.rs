//! What Linux shows of a process, and a limit that stands in for a full disk.

use tokio::process::Command;

use crate::support::Sandbox;

/// A write past the file-size limit then fails, as on a full disk, instead of ending the process.
pub const SURVIVE_FULL_DISK: &str = "trap '' XFSZ";

pub fn set_disk_full(pid: u32, is_full: bool) -> std::io::Result<()> {
    let bytes = if is_full { 1 } else { rlimit::INFINITY };
    rlimit::prlimit(pid as i32, rlimit::Resource::FSIZE, Some((bytes, rlimit::INFINITY)), None)
}

/// `kizuna`, after shell commands such as `ulimit`.
pub fn kizuna_after(setup: &str, machine: &Sandbox) -> Command {
    let mut command = machine.program("sh");
    command.args(["-c", &format!("{setup}\nexec kizuna \"$@\""), "sh"]);
    command
}

/// A line of `/proc/PID/status`, such as `VmRSS`.
pub fn memory_bytes(pid: u32, line: &str) -> u64 {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    let found = status.lines().find_map(|found| found.strip_prefix(line)).expect("the process runs");
    found.split_whitespace().nth(1).unwrap().parse::<u64>().unwrap() << 10
}

pub fn descriptors(pid: u32) -> u64 {
    std::fs::read_dir(format!("/proc/{pid}/fd")).unwrap().count() as u64
}

pub fn children(pid: u32) -> Vec<u32> {
    let listed = std::fs::read_to_string(format!("/proc/{pid}/task/{pid}/children")).unwrap();
    listed.split_whitespace().map(|child| child.parse().unwrap()).collect()
}

//! Which agent host started this process. That ties a hook to its conversation's MCP server where no id does.

const SHELLS: [&str; 6] = ["sh", "bash", "dash", "zsh", "fish", "pwsh"];

pub struct Process {
    pub id: u32,
    parent: u32,
    pub command: Vec<String>,
}

/// None on Windows, where a hook goes by its conversation's id or its folder.
pub fn parent_id() -> Option<u32> {
    #[cfg(unix)]
    return Some(std::os::unix::process::parent_id());
    #[cfg(windows)]
    return None;
}

impl Process {
    /// The nearest ancestor that is not the shell which ran our command.
    pub fn that_ran_us() -> Option<Process> {
        let is_runner = |process: &Process| {
            let name = process.command.first().and_then(|program| program.rsplit('/').next());
            name.is_some_and(|name| SHELLS.contains(&name))
                && process.command.iter().any(|word| word.contains(" hook "))
        };
        std::iter::successors(Process::with_id(parent_id()?), |process| Process::with_id(process.parent))
            .find(|process| !is_runner(process))
    }

    /// One that ran a moment ago, and may have ended since.
    pub fn known(id: u32) -> Process {
        Process::with_id(id).unwrap_or(Process { id, parent: 0, command: Vec::new() })
    }

    /// None if it has ended.
    #[cfg(any(target_os = "linux", target_os = "android"))]
    pub fn with_id(id: u32) -> Option<Process> {
        let stat = std::fs::read_to_string(format!("/proc/{id}/stat")).ok()?;
        let mut fields = stat.rsplit_once(") ")?.1.split(' ');
        let parent = fields.next().filter(|state| *state != "Z").and(fields.next())?.parse().ok()?;
        let command = String::from_utf8_lossy(&std::fs::read(format!("/proc/{id}/cmdline")).ok()?)
            .split('\0')
            .map(str::to_owned)
            .collect();
        Some(Process { id, parent, command })
    }

    /// None if it has ended.
    #[cfg(not(any(target_os = "linux", target_os = "android")))]
    pub fn with_id(id: u32) -> Option<Process> {
        let listed =
            std::process::Command::new("ps").args(["-o", "ppid=,args=", "-p", &id.to_string()]).output().ok()?;
        let listed = String::from_utf8_lossy(&listed.stdout);
        let (parent, line) = listed.trim().split_once(' ')?;
        // `ps` does not show where the words end, so the whole line follows them.
        Some(Process {
            id,
            parent: parent.parse().ok()?,
            command: line.split(' ').chain([line]).map(str::to_owned).collect(),
        })
    }

    pub fn is_running(&self) -> bool {
        Process::with_id(self.id).is_some()
    }
}

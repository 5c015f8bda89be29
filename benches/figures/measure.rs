//! Timing, reading a process's use of the machine, and printing.

use std::{
    fmt::Display,
    io::Write,
    time::{Duration, Instant},
};

use crate::support::{Hub, HubOptions};

pub fn row(what: &str, figure: impl Display) {
    println!("| {what} | {figure} |");
}

pub fn ms(span: Duration) -> String {
    format!("{:.2} ms", span.as_secs_f64() * 1e3)
}

pub fn per_second(rate: f64) -> String {
    format!("{:.0}/s", (rate / 100.0).round() * 100.0)
}

/// Sorted.
pub struct Times(Vec<Duration>);

impl From<Vec<Duration>> for Times {
    fn from(mut times: Vec<Duration>) -> Times {
        times.sort();
        Times(times)
    }
}

impl Times {
    /// `once` gives the time of the part that counts.
    pub async fn of(runs: usize, mut once: impl AsyncFnMut() -> Duration) -> Times {
        let mut times = Vec::new();
        for _ in 0..runs {
            times.push(once().await);
        }
        Times::from(times)
    }

    pub async fn of_whole(runs: usize, mut once: impl AsyncFnMut()) -> Times {
        Times::of(runs, async || timed(once()).await).await
    }

    pub fn percentile(&self, percent: usize) -> Duration {
        self.0[self.0.len() * percent / 100]
    }

    pub fn median(&self) -> Duration {
        self.percentile(50)
    }

    pub fn worst(&self) -> Duration {
        self.0[self.0.len() - 1]
    }
}

impl Display for Times {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{} median, {} p99", ms(self.median()), ms(self.percentile(99)))
    }
}

pub async fn timed<T>(work: impl Future<Output = T>) -> Duration {
    let started = Instant::now();
    work.await;
    started.elapsed()
}

/// Random text, so that nothing can compress or share it.
pub fn text(bytes: usize) -> String {
    std::iter::repeat_with(fastrand::alphanumeric).take(bytes).collect()
}

/// A line of `/proc/PID/status`, such as `VmRSS`, in MiB.
pub fn memory(pid: u32, line: &str) -> Option<f64> {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    Some(
        status.lines().find_map(|found| found.strip_prefix(line))?.split_whitespace().nth(1)?.parse::<f64>().ok()?
            / 1024.0,
    )
}

pub fn resident(pid: u32) -> String {
    format!("{:.1} MiB", memory(pid, "VmRSS").unwrap())
}

pub fn cpu_time(pid: u32) -> Duration {
    let on_cpu = |task: std::fs::DirEntry| {
        std::fs::read_to_string(task.path().join("schedstat")).ok()?.split(' ').next()?.parse::<u64>().ok()
    };
    Duration::from_nanos(std::fs::read_dir(format!("/proc/{pid}/task")).unwrap().flatten().filter_map(on_cpu).sum())
}

/// Default settings, except that the rate and mailbox limits are off.
pub async fn unlimited(options: HubOptions) -> Hub {
    let hub = options.start().await;
    hub.lift_limits().await;
    hub
}

/// The floor under every other figure.
pub async fn disk() {
    let mut file = tempfile::tempfile().unwrap();
    let append = async || file.write_all(&[7; 1024]).and_then(|()| file.sync_all()).unwrap();
    row("Appending 1 KiB and syncing it", Times::of_whole(2_000, append).await);
    row("Cores", std::thread::available_parallelism().unwrap());
}

//! The faults, dealt from a shuffled deck so that even a short run meets each kind. They overlap: a pause or a
//! full disk lasts while the next faults come.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use nix::sys::signal::Signal;
use reqwest::Method;

use crate::{
    ledger::Way,
    machines::Machines,
    parties::Parties,
    process::{children, set_disk_full},
    support::{self, *},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    KillHub,
    KillBox,
    KillMcp,
    PauseHub,
    PauseBox,
    /// The hub's next answer to a write of a box or an MCP server is lost.
    LoseReply,
    /// On PostgreSQL it is the server's disk, which makes that crash.
    FillHubDisk,
    FillBoxDisk,
    /// One hub's clock jumps ahead, by enough to end leases and deadlines and to spoil signatures. It jumps back
    /// when that hub is next killed.
    SkewClock,
    /// Only on PostgreSQL.
    CrashDatabase,
}

const DECK: [(Fault, usize); 10] = [
    (Fault::KillHub, 20),
    (Fault::KillBox, 20),
    (Fault::KillMcp, 4),
    (Fault::PauseHub, 2),
    (Fault::PauseBox, 3),
    (Fault::LoseReply, 12),
    (Fault::FillHubDisk, 1),
    (Fault::FillBoxDisk, 4),
    (Fault::SkewClock, 5),
    (Fault::CrashDatabase, 1),
];
pub const KILLS_PER_DECK: usize = DECK[0].1 + DECK[1].1;

#[derive(Clone, Copy)]
enum Victim {
    Hub(usize),
    Box(usize),
}

struct Dealer<'a> {
    machines: &'a mut Machines,
    parties: &'a Parties,
    dice: fastrand::Rng,
    to_heal: Vec<(Instant, Victim)>,
    dealt: BTreeMap<Fault, usize>,
}

/// Deals `decks` of faults, spread evenly over `letters`, then heals everything. Gives how many of each it dealt.
pub async fn deal(
    machines: &mut Machines,
    parties: &Parties,
    seed: u64,
    decks: usize,
    letters: usize,
) -> BTreeMap<Fault, usize> {
    let mut faults: Vec<Fault> = DECK.iter().flat_map(|(fault, copies)| vec![*fault; copies * decks]).collect();
    faults.retain(|fault| *fault != Fault::CrashDatabase || machines.cluster.is_some());
    let mut dealer =
        Dealer { machines, parties, dice: fastrand::Rng::with_seed(seed), to_heal: Vec::new(), dealt: BTreeMap::new() };
    dealer.dice.shuffle(&mut faults);
    for (turn, fault) in faults.iter().enumerate() {
        dealer.until_acknowledged(letters * (turn + 1) / faults.len()).await;
        dealer.play(*fault).await;
        *dealer.dealt.entry(*fault).or_default() += 1;
    }
    dealer.to_heal.iter().for_each(|(_, victim)| dealer.heal(*victim));
    // Past every lease and retry that a hub wrote while its clock was ahead.
    for hub in &dealer.machines.hubs {
        advance(hub, 86_400).await;
    }
    dealer.dealt
}

/// The clock moves even if the store cannot serve the timers just now.
async fn advance(hub: &Hub, seconds: u32) {
    let moved =
        Reply::to(hub.admin.request(Method::POST, "/test/controls").json(&json!({ "advance_s": seconds }))).await;
    assert!(matches!(moved.status, 200 | 503), "{moved:?}");
}

impl Dealer<'_> {
    /// At least one more letter, so that no fault finds the system standing still.
    async fn until_acknowledged(&mut self, letters: usize) {
        let acknowledged = || self.parties.ledger.borrow().acknowledged;
        let (letters, started) = (letters.max(acknowledged() + 1), Instant::now());
        while acknowledged() < letters {
            assert!(started.elapsed() < PATIENCE * 4, "letters are no longer accepted, after {:?}", self.dealt);
            tokio::time::sleep(Duration::from_millis(self.dice.u64(1..10))).await;
            let due: Vec<_> = self.to_heal.extract_if(.., |(at, _)| *at <= Instant::now()).collect();
            due.into_iter().for_each(|(_, victim)| self.heal(victim));
        }
    }

    fn pid(&self, victim: Victim) -> u32 {
        match victim {
            Victim::Hub(index) => self.machines.hubs[index].pid(),
            Victim::Box(index) => self.machines.boxes[index].running().pid(),
        }
    }

    /// Gives the victim's process, and sees to it that it is healed within `longest_ms`.
    fn afflict(&mut self, victim: Victim, longest_ms: u64) -> u32 {
        self.to_heal.push((Instant::now() + Duration::from_millis(self.dice.u64(50..longest_ms)), victim));
        self.pid(victim)
    }

    fn heal(&self, victim: Victim) {
        signal(self.pid(victim), Signal::SIGCONT);
        set_disk_full(self.pid(victim), false).unwrap();
    }

    async fn play(&mut self, fault: Fault) {
        let (hub, letterbox) =
            (self.dice.usize(..self.machines.hubs.len()), self.dice.usize(..self.machines.boxes.len()));
        match (fault, &mut self.machines.cluster) {
            (Fault::KillHub, _) => {
                assert!(!self.machines.hubs[hub].has_exited(), "a hub has exited by itself");
                self.machines.hubs[hub].restart().await
            }
            (Fault::KillBox, _) => self.machines.boxes[letterbox].restart().await,
            (Fault::KillMcp, _) => {
                let servers: Vec<_> = self.parties.all.iter().filter(|party| party.way == Way::Mcp).collect();
                self.dice.choice(servers).unwrap().kill.notify_one();
            }
            // Other hubs end the session of one that holds the lock for two seconds.
            (Fault::PauseHub, Some(_)) => signal(self.afflict(Victim::Hub(hub), 3_000), Signal::SIGSTOP),
            (Fault::PauseHub, None) => signal(self.afflict(Victim::Hub(hub), 500), Signal::SIGSTOP),
            (Fault::PauseBox, _) => signal(self.afflict(Victim::Box(letterbox), 3_000), Signal::SIGSTOP),
            (Fault::LoseReply, _) => {
                let write =
                    self.dice.choice(["POST /api/v1/tasks", "POST /api/v1/tasks/", "POST /api/v1/mailbox/"]).unwrap();
                let proxy = self.dice.choice(&self.machines.proxies).unwrap();
                proxy.set(support::Fault::LoseReplyTo(write, support::Fault::None.into()));
            }
            (Fault::FillHubDisk, None) => set_disk_full(self.afflict(Victim::Hub(hub), 500), true).unwrap(),
            (Fault::FillHubDisk, Some(cluster)) => {
                // As the server's own user. A session may have ended since it was listed.
                let fill =
                    |pid: &u32| cluster.program("prlimit").args(["--fsize=1:", &format!("--pid={pid}")]).output();
                let filled = children(cluster.pid()).into_iter().filter(|pid| fill(pid).unwrap().status.success());
                assert!(filled.count() > 0, "cannot limit the files of PostgreSQL");
                tokio::time::sleep(Duration::from_millis(200)).await;
                cluster.restart().await;
            }
            (Fault::FillBoxDisk, _) => set_disk_full(self.afflict(Victim::Box(letterbox), 1_000), true).unwrap(),
            (Fault::SkewClock, _) => {
                signal(self.pid(Victim::Hub(hub)), Signal::SIGCONT);
                advance(&self.machines.hubs[hub], self.dice.u32(30..600)).await;
            }
            (Fault::CrashDatabase, cluster) => cluster.as_mut().unwrap().restart().await,
        }
    }
}

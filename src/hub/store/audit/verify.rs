//! Checking the chain, and stored content against its digests.

use super::prune_note;
use crate::{
    hub::store::{AuditRecord, Head, Reader},
    protocol::{
        Code, Digest, Error, LetterId, Result,
        audit::{RecordType, Verdict},
    },
};

/// Other requests wait while a page is checked.
const RECORDS_PER_PAGE: i64 = 500;
/// Few, since each may be half a megabyte.
const LETTERS_PER_PAGE: i64 = 64;

/// A record's position and hash.
type Link = (i64, Digest);

pub(super) struct Broken {
    seq: i64,
    problem: &'static str,
}

impl Broken {
    pub fn into_error(self) -> Error {
        Code::ContentDamaged.because(format!("Audit record {} {}, so it is not pruned.", self.seq, self.problem))
    }
}

pub(super) fn follow((seq, hash): Link, record: &AuditRecord) -> Result<Link, Broken> {
    match record {
        _ if record.seq != seq + 1 => Err(Broken { seq: seq + 1, problem: "is missing" }),
        _ if record.chained_to(hash) != record.hash => {
            Err(Broken { seq: record.seq, problem: "does not match its hash" })
        }
        _ => Ok((record.seq, record.hash)),
    }
}

/// Walks the whole chain, then every stored letter. `progress` gets how much of the work is done, from 0 to 1.
pub async fn verify(reader: &mut Reader, progress: impl Fn(f64)) -> Result<Verdict> {
    let (head, broken) = loop {
        let head = reader.head().await?;
        let broken = check_chain(reader, &head, |done| progress(done / 2.0)).await?;
        // A prune that overtook the walk looks like a gap.
        if broken.is_none() || reader.head().await?.pruned_seq == head.pruned_seq {
            break (head, broken);
        }
    };
    let damaged_letters = check_letters(reader, head.last_id, |done| progress(0.5 + done / 2.0)).await?;
    Ok(Verdict {
        ok: broken.is_none() && damaged_letters.is_empty(),
        records: head.audit_seq - head.pruned_seq,
        head_seq: head.audit_seq,
        head_hash: head.audit_hash,
        bad_seq: broken.as_ref().map(|broken| broken.seq),
        problem: broken.map(|broken| format!("audit record {} {}", broken.seq, broken.problem)),
        damaged_letters,
    })
}

async fn check_chain(reader: &mut Reader, head: &Head, progress: impl Fn(f64)) -> Result<Option<Broken>> {
    let mut last: Link = (head.pruned_seq, head.pruned_hash);
    // A chain that does not start at 1 must itself say why.
    let mut unexplained_start = (head.pruned_seq > 0).then(|| prune_note(head.pruned_seq, head.pruned_hash));
    let mut counts: std::collections::HashMap<String, i64> = Default::default();
    while last.0 < head.audit_seq {
        let page = RECORDS_PER_PAGE.min(head.audit_seq - last.0);
        let records = match reader.records_after(last.0, page).await {
            Err(error) if error.code == Code::Internal => reader.records_after(last.0, 1).await,
            read => read,
        };
        let records = match records {
            Err(error) if error.code == Code::Internal => {
                return Ok(Some(Broken { seq: last.0 + 1, problem: "cannot be read" }));
            }
            Ok(records) if records.is_empty() => return Ok(Some(Broken { seq: last.0 + 1, problem: "is missing" })),
            read => read?,
        };
        for record in records {
            last = match follow(last, &record) {
                Ok(link) => link,
                Err(broken) => return Ok(Some(broken)),
            };
            // An export does not carry this, so it is not in the hash; but the totals come from it.
            let earlier = counts.insert(record.class.clone(), record.nth).or((head.pruned_seq == 0).then_some(0));
            if earlier.is_some_and(|earlier| record.nth != earlier + 1) {
                return Ok(Some(Broken { seq: record.seq, problem: "has a wrong running count" }));
            }
            unexplained_start
                .take_if(|note| record.class == <&str>::from(RecordType::Prune) && record.note.as_ref() == Some(note));
        }
        progress((last.0 - head.pruned_seq) as f64 / (head.audit_seq - head.pruned_seq) as f64);
        tokio::task::yield_now().await;
    }
    Ok(match unexplained_start {
        Some(_) => {
            Some(Broken { seq: head.pruned_seq, problem: "and those before it were removed with no record of a prune" })
        }
        None if last.1 != head.audit_hash => {
            Some(Broken { seq: last.0, problem: "is not the last one that the hub wrote" })
        }
        None => None,
    })
}

async fn check_letters(reader: &mut Reader, last_id: LetterId, progress: impl Fn(f64)) -> Result<Vec<LetterId>> {
    let (mut after, mut first, mut damaged) = (LetterId(0), None, Vec::new());
    while after < last_id && damaged.len() < 100 {
        let mut letters = reader.letters_after(after, LETTERS_PER_PAGE).await?;
        let Some(last) = letters.last() else { break };
        let first = *first.get_or_insert(letters[0].id.0 - 1);
        after = last.id;
        letters.retain(|letter| !letter.erased);
        for (letter, content) in letters.iter().zip(reader.contents(&letters).await?) {
            // A running hub may have erased it since the page was read.
            if content.is_none() && reader.letter(letter.id).await?.is_some_and(|letter| !letter.erased) {
                damaged.push(letter.id);
            }
        }
        progress(((after.0 - first) as f64 / (last_id.0 - first) as f64).min(1.0));
        tokio::task::yield_now().await;
    }
    after = LetterId(0);
    while after < last_id && damaged.len() < 100 {
        let reports = reader.reports_after(after, LETTERS_PER_PAGE).await?;
        after = reports.last().map_or(last_id, |report| report.id);
        damaged.extend(reports.iter().filter(|report| report.is_damaged()).map(|report| report.task));
        tokio::task::yield_now().await;
    }
    damaged.truncate(100);
    Ok(damaged)
}

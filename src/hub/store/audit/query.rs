//! Counting, paging and exporting the audit.

use strum::VariantArray;

use super::class;
use crate::{
    db::params,
    hub::store::{AuditRecord, Reader},
    protocol::{
        Error, Result, Time,
        audit::{AuditQuery, AuditView, RecordType, TypeFilter},
        letter::Status,
        paging::Window,
        to_json,
    },
};

/// Short pages keep memory flat, and let SQLite checkpoint between them.
const EXPORT_PAGE: i64 = 500;
const CSV_HEADER: &str =
    "log_id,task_id,from,to,enqueued_at,dequeued_at,outcome,attempt_count,attempts_json,content_digest,note\n";

#[derive(Clone)]
pub struct AuditFilter {
    classes: Vec<String>,
    from: Time,
    to: Time,
}

impl AuditFilter {
    pub fn of(words: &[&str], demo: bool, from: Time) -> Self {
        AuditFilter { classes: words.iter().map(|word| class(word, demo)).collect(), from, to: Time::MAX }
    }

    pub fn outcomes(demo: bool) -> Self {
        Self::of(&Status::OUTCOMES.map(Into::into), demo, Time::ZERO)
    }

    pub fn parse(query: &AuditQuery) -> Result<Self> {
        let outcomes = Status::OUTCOMES.map(<&str>::from);
        let words: Vec<&str> = match (query.outcome, query.record_type) {
            (Some(outcome), _) if outcome.is_final() => vec![outcome.into()],
            (Some(_), _) => return Err(Error::invalid("outcome", format!("must be one of {}", outcomes.join(", ")))),
            (None, TypeFilter::Outcome) => outcomes.into(),
            (None, TypeFilter::Report) => vec![RecordType::Report.into()],
            (None, TypeFilter::Admin) => {
                [RecordType::Admin, RecordType::Settings, RecordType::Prune].map(Into::into).into()
            }
            (None, TypeFilter::All) => RecordType::VARIANTS[1..].iter().map(Into::into).chain(outcomes).collect(),
        };
        let demo: &[bool] = match query.include_demo.as_deref() {
            Some("1" | "true" | "only") => &[true],
            Some("all") => &[false, true],
            _ => &[false],
        };
        let bound = |field: &str, text: &Option<String>, is_end: bool| {
            let unclear = || Error::invalid(field, "must be a date such as 2026-11-03, or an RFC 3339 time");
            text.as_deref().map(|text| time_bound(text, is_end).ok_or_else(unclear)).transpose()
        };
        Ok(AuditFilter {
            classes: demo.iter().flat_map(|demo| words.iter().map(|word| class(word, *demo))).collect(),
            from: bound("from", &query.from, false)?.unwrap_or(Time::ZERO),
            to: bound("to", &query.to, true)?.unwrap_or(Time::MAX),
        })
    }
}

/// A time, or the start or end of what the first part of one names in UTC, such as `2026-11` or `2026-11-03T08`.
fn time_bound(text: &str, is_end: bool) -> Option<Time> {
    let fill = |rest: String| format!("{text}{}", rest.get(text.len()..)?).parse().ok();
    text.parse().ok().or_else(|| match is_end {
        true => (28..=31).rev().find_map(|day| fill(format!("9999-12-{day}T23:59:59.999Z"))),
        false => fill("0000-01-01T00:00:00.000Z".to_owned()),
    })
}

impl Reader {
    pub(super) async fn last_nth(&mut self, class: &str, until: Time) -> Result<i64> {
        let sql =
            "SELECT nth FROM audit WHERE class = ?1 AND written_at <= ?2 ORDER BY written_at DESC, seq DESC LIMIT 1";
        self.db.number(sql, params![class, until]).await
    }

    /// The position in the chain and in its class of a class's first record since `from`.
    async fn first_in(&mut self, class: &str, from: Time) -> Result<Option<(i64, i64)>> {
        let sql = "SELECT seq, nth FROM audit WHERE class = ?1 AND written_at >= ?2 ORDER BY written_at, seq LIMIT 1";
        self.db.first(sql, params![class, from]).await
    }

    pub(super) async fn records_after(&mut self, seq: i64, limit: i64) -> Result<Vec<AuditRecord>> {
        self.db.all("SELECT * FROM audit WHERE seq > ?1 ORDER BY seq LIMIT ?2", params![seq, limit]).await
    }

    pub async fn count_records(&mut self, filter: &AuditFilter) -> Result<i64> {
        let mut total = 0;
        for class in &filter.classes {
            if let Some((_, first)) = self.first_in(class, filter.from).await? {
                total += (self.last_nth(class, filter.to).await? - first + 1).max(0);
            }
        }
        Ok(total)
    }

    /// Newest first.
    pub async fn records(&mut self, filter: &AuditFilter, window: Window) -> Result<Vec<AuditView>> {
        let sql = "SELECT seq FROM audit WHERE class = ?1 AND written_at >= ?2 AND written_at <= ?3
                   ORDER BY written_at DESC, seq DESC LIMIT ?4";
        let mut positions: Vec<i64> = Vec::new();
        for class in &filter.classes {
            positions.extend(
                self.db.scan::<i64>(sql, params![class, filter.from, filter.to, window.offset + window.limit]).await?,
            );
        }
        positions.sort_unstable();
        let page: Vec<i64> =
            positions.into_iter().rev().skip(window.offset as usize).take(window.limit as usize).collect();
        let records =
            self.db.all("SELECT * FROM audit WHERE seq IN rarray(?1) ORDER BY seq DESC", params![page[..]]).await?;
        Ok(records.into_iter().map(AuditRecord::view).collect())
    }

    pub async fn record(&mut self, seq: i64) -> Result<Option<AuditView>> {
        Ok(self.db.first("SELECT * FROM audit WHERE seq = ?1", params![seq]).await?.map(AuditRecord::view))
    }
}

/// The records that match a filter, oldest first, as JSON lines or CSV.
pub struct Export {
    filter: AuditFilter,
    csv: bool,
    header: &'static str,
    /// The part of the chain still to go through: after `at`, up to `end`.
    at: i64,
    end: i64,
}

impl Export {
    pub async fn start(reader: &mut Reader, filter: AuditFilter, csv: bool) -> Result<Export> {
        let end = reader.head().await?.audit_seq;
        let mut at = end;
        for class in &filter.classes {
            at = reader.first_in(class, filter.from).await?.map_or(at, |(seq, _)| at.min(seq - 1));
        }
        Ok(Export { filter, csv, header: if csv { CSV_HEADER } else { "" }, at, end })
    }

    /// Records of the chain that have not been looked at yet.
    pub fn remaining(&self) -> u64 {
        (self.end - self.at) as u64
    }

    /// None at the end.
    pub async fn next_chunk(&mut self, reader: &mut Reader) -> Result<Option<Vec<u8>>> {
        if self.at >= self.end && self.header.is_empty() {
            return Ok(None);
        }
        let mut chunk = std::mem::take(&mut self.header).as_bytes().to_vec();
        let mut records = reader.records_after(self.at, EXPORT_PAGE).await?;
        let AuditFilter { classes, from, to } = &self.filter;
        records.retain(|record| record.seq <= self.end && record.written_at <= *to);
        self.at = records.last().map_or(self.end, |record| record.seq);
        let views = records
            .into_iter()
            .filter(|record| record.written_at >= *from && classes.contains(&record.class))
            .map(AuditRecord::view);
        if self.csv {
            let mut writer = csv::WriterBuilder::new().quote_style(csv::QuoteStyle::Always).from_writer(&mut chunk);
            views.into_iter().try_for_each(|view| writer.write_record(cells(view))).map_err(Error::unavailable)?;
        } else {
            views.for_each(|view| chunk.extend((to_json(&view) + "\n").bytes()));
        }
        Ok(Some(chunk))
    }
}

fn cells(view: AuditView) -> [String; 11] {
    fn or_empty(value: Option<impl ToString>) -> String {
        value.as_ref().map(ToString::to_string).unwrap_or_default()
    }
    [
        view.log_id,
        or_empty(view.task_id),
        view.from.to_string(),
        or_empty(view.to),
        or_empty(view.enqueued_at),
        view.dequeued_at.to_string(),
        view.outcome,
        view.attempt_count.to_string(),
        view.attempts.to_string(),
        or_empty(view.content_digest),
        or_empty(view.note),
    ]
    .map(as_text)
}

/// A spreadsheet runs a cell that starts like a formula, quoted or not.
fn as_text(cell: String) -> String {
    let starts_formula = cell.starts_with(['\t', '\r', '\n', '\0'])
        || cell.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
    if starts_formula { format!("'{cell}") } else { cell }
}

//! Reports on tasks.

use super::{Reader, Report, Tx};
use crate::{
    db::params,
    protocol::{LetterId, Result},
};

impl Tx {
    pub fn add_report(&mut self, report: Report) {
        self.mark_changed();
        self.work.effects.stirs_errands = true;
        self.work.new_reports.push(report);
    }
}

impl Reader {
    pub async fn report(&mut self, id: LetterId) -> Result<Option<Report>> {
        self.db.first("SELECT * FROM reports WHERE id = ?1", params![id]).await
    }

    pub(super) async fn reports_after(&mut self, id: LetterId, limit: i64) -> Result<Vec<Report>> {
        self.db.all("SELECT * FROM reports WHERE id > ?1 ORDER BY id LIMIT ?2", params![id, limit]).await
    }

    /// The id and size of each report on a task, oldest first.
    pub async fn report_sizes(&mut self, task: LetterId) -> Result<Vec<(LetterId, i64)>> {
        self.db.all("SELECT id, size FROM reports WHERE task = ?1 ORDER BY id", params![task]).await
    }
}

//! The summaries on the rows of `lariat_logs`, as both databases write and read them.

use lariat_agent_loop::extension::{Listing, Row, Status, Summary};

use crate::{Error, sql};

/// The most bytes of folder and key that fit one entry of a Postgres index. A longer key gets no
/// folder, and so is left out of the listing of recent journals.
const MAX_INDEXED: usize = 2600;

/// The indexes for [`queries`]. Each but the first holds only the few rows that its query wants.
macro_rules! indexes {
    () => {
        "CREATE INDEX lariat_recent ON lariat_logs (folder, updated_ms, key) WHERE folder IS NOT NULL;
        CREATE INDEX lariat_approvals ON lariat_logs (key) WHERE approvals IS NOT NULL;
        CREATE INDEX lariat_running ON lariat_logs (key) WHERE status = 'running';
        CREATE INDEX lariat_stale ON lariat_logs (key) WHERE summarized <> len;"
    };
}

/// Makes the [`Queries`]. The macro `$table` turns the name of an index into a table expression.
///
/// Each limit is a subquery, which hides its value from Postgres's planner. Otherwise, while its
/// statistics lag behind a table's growth, it would expect fewer rows than the limit, and so read
/// and sort them all.
macro_rules! queries {
    ($table:ident) => {
        $crate::rows::Queries {
            recent: concat!(
                "SELECT key, updated_ms, status, title, CASE WHEN 1 = 0 THEN approvals END, driver FROM ",
                $table!("lariat_recent"),
                " WHERE folder = $1 AND (updated_ms, key) < ($4, $2)
                ORDER BY updated_ms DESC, key DESC LIMIT (SELECT $3)"
            ),
            approvals: concat!(
                "SELECT key, updated_ms, status, title, approvals, driver FROM ",
                $table!("lariat_approvals"),
                " WHERE approvals IS NOT NULL AND key >= $1 AND key < $2 ORDER BY key LIMIT (SELECT $3)"
            ),
            running: concat!(
                "SELECT key, updated_ms, status, title, approvals, driver FROM ",
                $table!("lariat_running"),
                " WHERE status = 'running' AND key >= $1 AND key < $2 ORDER BY key LIMIT (SELECT $3)"
            ),
            stale: concat!(
                "SELECT key FROM ",
                $table!("lariat_stale"),
                " WHERE summarized <> len AND key >= $1 AND key < $2 ORDER BY key LIMIT (SELECT $3)"
            ),
        }
    };
}

pub(crate) use {indexes, queries};

pub(crate) struct Queries {
    /// This query returns null for the approvals, since they can be large.
    pub(crate) recent: &'static str,
    pub(crate) approvals: &'static str,
    pub(crate) running: &'static str,
    pub(crate) stale: &'static str,
}

/// A listing's SQL and its parameters, apart from the limit, which is the third.
pub(crate) struct Selection {
    pub(crate) sql: &'static str,
    /// `$1`: the folder, or the first key of the range.
    pub(crate) start: Vec<u8>,
    /// `$2`: the key that all the rows come before.
    pub(crate) end: Vec<u8>,
    /// `$4`: the cursor's time, in a listing of recent journals.
    pub(crate) time: Option<i64>,
}

impl Queries {
    pub(crate) fn select(&self, listing: Listing<'_>) -> Selection {
        let range = |sql, prefix: &str, from: &str| Selection {
            sql,
            start: prefix.max(from).into(),
            end: sql::after(prefix),
            time: None,
        };
        match listing {
            Listing::Recent { folder, before } => {
                let (time, key) = before.unwrap_or((u64::MAX, ""));
                let (start, end) = (folder.into(), key.into());
                Selection { sql: self.recent, start, end, time: Some(sql::count(time)) }
            }
            Listing::Approvals { prefix, from } => range(self.approvals, prefix, from),
            Listing::Running { prefix, from } => range(self.running, prefix, from),
        }
    }
}

/// A summary as the values of its columns. With no summary, all are null.
#[derive(Default)]
pub(crate) struct Columns {
    pub(crate) status: Option<&'static str>,
    pub(crate) folder: Option<Vec<u8>>,
    pub(crate) title: Option<Vec<u8>>,
    pub(crate) approvals: Option<Vec<u8>>,
    pub(crate) driver: Option<String>,
}

impl Columns {
    pub(crate) fn of(key: &str, summary: &Summary) -> Self {
        let folder = key.rfind('/').and_then(|slash| key.get(..=slash));
        Self {
            status: Some(summary.status.as_str()),
            folder: folder.filter(|it| it.len() + key.len() <= MAX_INDEXED).map(Vec::from),
            title: summary.title.clone().map(Vec::from),
            approvals: summary.approvals.clone().map(Vec::from),
            driver: summary.driver.clone(),
        }
    }
}

/// Binds [`Columns`] in the order of its fields.
macro_rules! bind_columns {
    ($query:expr, $columns:expr) => {
        $query
            .bind($columns.status)
            .bind($columns.folder.as_deref())
            .bind($columns.title.as_deref())
            .bind($columns.approvals.as_deref())
            .bind($columns.driver.as_deref())
    };
}

pub(crate) use bind_columns;

pub(crate) type Selected =
    (Vec<u8>, i64, Option<String>, Option<Vec<u8>>, Option<Vec<u8>>, Option<String>);

pub(crate) fn row(
    (key, updated, status, title, approvals, driver): Selected,
) -> Result<Row, Error> {
    let summary = Summary {
        status: Status::named(&status.unwrap_or_default()),
        title: title.map(sql::text).transpose()?,
        approvals: approvals.map(sql::text).transpose()?,
        driver,
    };
    Ok(Row { key: sql::text(key)?, updated_ms: updated.unsigned_abs(), summary })
}

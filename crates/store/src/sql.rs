//! What the two databases have in common.
//!
//! Keys and entries are bytes in both, so that order, prefixes and NUL depend on no collation or
//! encoding.

use std::fmt::Display;
use std::time::{Duration, SystemTime};

use crate::{Error, ErrorKind, LogInfo};

/// The most bytes in a key. Postgres limits an index entry to about 2,700.
const MAX_KEY: usize = 2000;

/// How long to wait for a lock or a free connection. It is shorter than the journal's own timeout,
/// so that the error comes from here and can name the cause.
pub(crate) const BUSY_TIMEOUT: Duration = Duration::from_secs(45);

pub(crate) const CREATE_VERSIONS: &str =
    "CREATE TABLE IF NOT EXISTS lariat_migrations (version BIGINT PRIMARY KEY)";
pub(crate) const VERSION: &str = "SELECT COALESCE(MAX(version), 0) FROM lariat_migrations";
pub(crate) const SET_VERSION: &str = "INSERT INTO lariat_migrations (version) VALUES ($1)";
/// A log's length, provided that its first entry is `$2`. Here and in an append, an empty value
/// turns that check off.
pub(crate) const LEN: &str = "
    SELECT len FROM lariat_logs WHERE key = $1
    AND (length($2) = 0 OR $2 = (SELECT entry FROM lariat_entries WHERE key = $1 AND position = 0))";
pub(crate) const READ: &str =
    "SELECT entry FROM lariat_entries WHERE key = $1 AND position >= $2 ORDER BY position";
pub(crate) const FIRST: &str = "SELECT entry FROM lariat_entries WHERE key = $1 AND position = 0";
pub(crate) const FIND_LAST: &str = "
    SELECT position FROM lariat_entries WHERE key = $1 AND substr(entry, 1, $3) = $2
    ORDER BY position DESC LIMIT 1";
pub(crate) const LIST: &str =
    "SELECT key, len, updated_ms FROM lariat_logs WHERE key >= $1 AND key < $2 ORDER BY key";
pub(crate) const DELETE: &str = "DELETE FROM lariat_logs WHERE key = $1 RETURNING len";

/// The migrations that a database at `version` lacks, each with the version that it leads to.
pub(crate) fn missing(
    migrations: &'static [&'static str],
    version: i64,
) -> Result<Vec<(i64, &'static str)>, Error> {
    let known = migrations.len();
    if version > count(known) {
        return Err(storage(format!(
            "the database is in format {version}, and this release reads up to format {known}; upgrade Lariat"
        )));
    }
    Ok((1..).zip(migrations.iter().copied()).filter(|(number, _)| *number > version).collect())
}

pub(crate) fn new_key(key: &str) -> Result<&[u8], Error> {
    if key.len() > MAX_KEY {
        let message = format!("a key of {} bytes is too long; the limit is {MAX_KEY}", key.len());
        return Err(Error::new(ErrorKind::TooLarge, message));
    }
    Ok(key.as_bytes())
}

/// The upper bound for a scan of the keys that start with `prefix`. UTF-8 has no byte 0xFF, so it
/// sorts after all of them.
pub(crate) fn after(prefix: &str) -> Vec<u8> {
    [prefix.as_bytes(), &[0xFF]].concat()
}

pub(crate) fn count(number: impl TryInto<i64>) -> i64 {
    number.try_into().unwrap_or(i64::MAX)
}

/// The length of a prefix, in the type that Postgres's `substr` takes.
pub(crate) fn prefix_len(prefix: &str) -> i32 {
    prefix.len().try_into().unwrap_or(i32::MAX)
}

pub(crate) fn now_ms() -> i64 {
    count(SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis())
}

pub(crate) fn text(bytes: Vec<u8>) -> Result<String, Error> {
    String::from_utf8(bytes).map_err(|cause| storage(format!("the database is damaged: {cause}")))
}

pub(crate) fn log_info((key, len, updated_ms): (Vec<u8>, i64, i64)) -> Result<LogInfo, Error> {
    let updated = SystemTime::UNIX_EPOCH
        .checked_add(Duration::from_millis(updated_ms.unsigned_abs()))
        .unwrap_or(SystemTime::UNIX_EPOCH);
    Ok(LogInfo::new(text(key)?, len.unsigned_abs(), updated))
}

/// Turns the outcome of a compare-and-append into a result. `done` is false if the log had changed.
pub(crate) fn appended(key: &str, done: bool) -> Result<(), Error> {
    done.then_some(()).ok_or_else(|| {
        let message = format!("'{key}' was changed by someone else; open it again");
        Error::new(ErrorKind::Conflict, message)
    })
}

pub(crate) fn failed(cause: impl Display) -> Error {
    storage(format!("the database failed: {cause}"))
}

pub(crate) fn cannot_open(place: impl Display, cause: impl Display) -> Error {
    storage(format!("cannot open {place}: {cause}"))
}

pub(crate) fn storage(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Storage, message)
}

//! The note that hands a run to Temporal. It is part of the stored format.

use std::time::{Duration, SystemTime};

use lariat_agent_loop::{Error, ErrorKind, Journal};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::errors::invalid;

const NOTE: &str = "lariat.temporal";

/// Who is to drive a run, and its limits in time. It is stored with the run, so that the store
/// alone is enough to start the workflow again.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Assignment {
    pub(crate) agent: String,
    pub(crate) namespace: String,
    pub(crate) task_queue: String,
    /// In Unix milliseconds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) deadline_ms: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) approval_expiry_ms: Option<u64>,
}

impl Assignment {
    /// The assignment of the journal's last run.
    pub(crate) fn of(journal: &Journal) -> Option<Self> {
        read_note(journal, NOTE)
    }

    pub(crate) fn note(&self, journal: &mut Journal) -> Result<(), Error> {
        write_note(journal, NOTE, self)
    }

    pub(crate) fn time_left(&self) -> Option<Duration> {
        self.deadline_ms.map(until)
    }

    pub(crate) fn is_overdue(&self) -> bool {
        self.time_left().is_some_and(|left| left.is_zero())
    }
}

pub(crate) fn missed_deadline() -> Error {
    Error::new(ErrorKind::Timeout, "the run did not finish by its deadline").with_retryable(false)
}

pub(crate) fn read_note<T: DeserializeOwned>(journal: &Journal, name: &str) -> Option<T> {
    T::deserialize(journal.runs().last()?.note(name)?).ok()
}

pub(crate) fn write_note(
    journal: &mut Journal,
    name: &str,
    value: &impl Serialize,
) -> Result<(), Error> {
    journal.note(name, serde_json::to_value(value).map_err(|cause| invalid(cause.to_string()))?)
}

pub(crate) fn millis(time: Duration) -> u64 {
    time.as_millis().try_into().unwrap_or(u64::MAX)
}

/// The time in Unix milliseconds.
pub(crate) fn now_ms() -> u64 {
    millis(SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default())
}

pub(crate) fn until(time_ms: u64) -> Duration {
    Duration::from_millis(time_ms.saturating_sub(now_ms()))
}

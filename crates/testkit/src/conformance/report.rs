use std::fmt;

/// Something that callers of any model rely on. The numbers are those of the manual.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Promise {
    /// A stream opens with `stream-start`, keeps each delta inside its block, and ends in one
    /// `finish` or one `Err`. A failed or cut response is an `Err`.
    WellFormed = 1,
    /// The parts do not depend on how the bytes were split.
    AnySplit = 2,
    /// Call ids are unique, calls for the caller finish as `tool-calls`, and a cut call keeps
    /// its input and is marked incomplete.
    ToolCalls = 3,
    /// Dropping the stream closes the connection, waits end, and an event has a size limit.
    Bounded = 6,
    /// The key is in no URL, `Debug` output or error, and follows no redirect.
    SecretKey = 7,
}

impl fmt::Display for Promise {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = match self {
            Self::WellFormed => "a well-formed stream",
            Self::AnySplit => "any split of the bytes",
            Self::ToolCalls => "tool calls",
            Self::Bounded => "bounded waits and sizes",
            Self::SecretKey => "a secret key",
        };
        write!(f, "promise {} ({name})", *self as u8)
    }
}

/// A promise that was broken or not checked.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Finding {
    /// Which one.
    pub promise: Promise,
    /// What happened.
    pub detail: String,
}

/// What [`Conformance::run`](crate::Conformance::run) found. It displays one line
/// for each finding.
#[derive(Clone, Debug, Default)]
#[must_use = "a report says nothing until `is_ok` is asserted"]
pub struct Report {
    broken: Vec<Finding>,
    skipped: Vec<Finding>,
}

impl Report {
    /// Whether nothing was broken. Something may still have been [skipped](Self::skipped).
    pub fn is_ok(&self) -> bool {
        self.broken.is_empty()
    }

    /// What the backend got wrong: at most the first five findings for each promise.
    pub fn broken(&self) -> &[Finding] {
        &self.broken
    }

    /// What could not be checked, and why.
    pub fn skipped(&self) -> &[Finding] {
        &self.skipped
    }

    pub(super) fn fail(&mut self, promise: Promise, when: &str, what: impl fmt::Display) {
        // A single fault repeats at every offset that is tried, so keep only the first few.
        if self.broken.iter().filter(|finding| finding.promise == promise).count() < 5 {
            self.broken.push(Finding { promise, detail: format!("{when}: {what}") });
        }
    }

    pub(super) fn skip(&mut self, promise: Promise, why: impl Into<String>) {
        self.skipped.push(Finding { promise, detail: why.into() });
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.is_ok() { "no promise was broken" } else { "promises were broken" })?;
        for (verdict, findings) in [("broken", &self.broken), ("skipped", &self.skipped)] {
            for Finding { promise, detail } in findings {
                write!(f, "\n  {verdict}: {promise}: {detail}")?;
            }
        }
        Ok(())
    }
}

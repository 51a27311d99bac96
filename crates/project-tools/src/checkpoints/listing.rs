//! The public descriptions of checkpoints and restores.

use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::paths::display_path;

/// The folder as it was before one call.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Checkpoint {
    /// The id to restore it by.
    pub id: String,
    /// When it was taken, in UTC, such as `2026-01-31T09:30:00Z`.
    pub time: String,
    /// The tool that was about to run, or [`RESTORE`](Self::RESTORE).
    pub tool: String,
    /// The files that changed after it: up to the next checkpoint or, for the newest, up to now.
    pub files: Vec<Change>,
    /// The files that are too large for a checkpoint, for display: those that this one left out
    /// and, for the newest, those that are too large now.
    #[serde(rename = "tooLarge", skip_serializing_if = "Vec::is_empty")]
    pub too_large: Vec<String>,
}

impl Checkpoint {
    /// The `tool` of the checkpoint that a restore takes first.
    pub const RESTORE: &str = "(restore)";
}

/// What a restore did.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Restored {
    /// The id of the checkpoint that undoes it.
    pub undo: String,
    /// The files that it changed.
    pub files: Vec<Change>,
    /// The files that it left as they are, for display. Each is too large for a checkpoint, or may
    /// be the only copy of something that the checkpoint did not cover.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub kept: Vec<String>,
}

/// A file or link that changed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Change {
    /// Its path in the folder, for display: one with control characters is quoted.
    pub path: String,
    /// How it changed.
    pub kind: ChangeKind,
}

impl Change {
    pub(super) fn new(path: &Path, kind: ChangeKind) -> Self {
        Self { path: display_path(path), kind }
    }
}

/// How a file changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum ChangeKind {
    /// It was made.
    Added,
    /// Its content or mode changed.
    Modified,
    /// It was removed.
    Deleted,
}

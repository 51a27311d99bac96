//! `lariat checkpoints`.

use std::time::Duration;

use lariat_project_tools::{Change, ChangeKind, Checkpoints};

use crate::args::CheckpointAction;
use crate::exit::{Result, Status};
use crate::{folders, terminal};

const KEEP: usize = 200;
const MAX_AGE: Duration = Duration::from_secs(30 * 24 * 60 * 60);

pub(crate) fn open() -> Result<Checkpoints> {
    Ok(Checkpoints::new(folders::current()?, folders::data()?)?)
}

pub(crate) async fn expire(checkpoints: &Checkpoints) {
    if let Err(cause) = checkpoints.expire(KEEP, MAX_AGE).await {
        terminal::warn(format!("old checkpoints were not removed: {cause}"));
    }
}

pub(crate) async fn checkpoints(action: Option<&CheckpointAction>, json: bool) -> Result<Status> {
    let checkpoints = open()?;
    match action {
        Some(CheckpointAction::Restore { id }) => restore(&checkpoints, id, json).await?,
        None => list(&checkpoints, json).await?,
    }
    Ok(Status::Completed)
}

async fn list(checkpoints: &Checkpoints, json: bool) -> Result<()> {
    let list = checkpoints.list().await?;
    if list.is_empty() {
        terminal::note("this folder has no checkpoints");
    }
    list.iter().try_for_each(|checkpoint| match json {
        true => terminal::out_json(checkpoint),
        false => terminal::out(&format!(
            "{}  {}  before {}: {}\n",
            checkpoint.id,
            checkpoint.time,
            checkpoint.tool,
            summary(&checkpoint.files)
        )),
    })
}

pub(crate) async fn restore(checkpoints: &Checkpoints, id: &str, json: bool) -> Result<()> {
    let restored = checkpoints.restore(id).await?;
    match json {
        true => terminal::out_json(&restored),
        false => terminal::out(&format!(
            "Restored {id}: {}\nTo take that back: lariat checkpoints restore {}\n",
            summary(&restored.files),
            restored.undo
        )),
    }
}

fn summary(changes: &[Change]) -> String {
    const SHOWN: usize = 5;
    let describe = |change: &Change| match change.kind {
        ChangeKind::Added => format!("added {}", change.path),
        ChangeKind::Deleted => format!("deleted {}", change.path),
        _ => format!("changed {}", change.path),
    };
    let shown = changes.iter().take(SHOWN).map(describe).collect::<Vec<_>>().join(", ");
    match changes.len() {
        0 => "no files changed".to_owned(),
        1..=SHOWN => shown,
        all => format!("{shown} and {} more", all - SHOWN),
    }
}

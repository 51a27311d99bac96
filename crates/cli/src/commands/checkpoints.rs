//! `lariat checkpoints`.

use lariat_project_tools::{Change, ChangeKind, Checkpoints};

use crate::args::CheckpointAction;
use crate::exit::{Result, Status};
use crate::{checkpointer, terminal};

pub(crate) async fn checkpoints(action: Option<&CheckpointAction>, json: bool) -> Result<Status> {
    let checkpoints = checkpointer::open()?;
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
            "{}  {}  before {}: {}{}\n",
            checkpoint.id,
            checkpoint.time,
            checkpoint.tool,
            summary(&checkpoint.files),
            aside("too large to save", &checkpoint.too_large)
        )),
    })
}

pub(crate) async fn restore(checkpoints: &Checkpoints, id: &str, json: bool) -> Result<()> {
    let restored = checkpoints.restore(id).await?;
    match json {
        true => terminal::out_json(&restored),
        false => terminal::out(&format!(
            "Restored {id}: {}{}\nTo take that back: lariat checkpoints restore {}\n",
            summary(&restored.files),
            aside("kept, since the checkpoint may have no copy", &restored.kept),
            restored.undo
        )),
    }
}

fn summary(changes: &[Change]) -> String {
    let describe = |change: &Change| match change.kind {
        ChangeKind::Added => format!("added {}", change.path),
        ChangeKind::Deleted => format!("deleted {}", change.path),
        _ => format!("changed {}", change.path),
    };
    match changes {
        [] => "no files changed".to_owned(),
        _ => first_few(changes.iter().map(describe)),
    }
}

fn aside(label: &str, paths: &[String]) -> String {
    match paths {
        [] => String::new(),
        _ => format!("; {label}: {}", first_few(paths.iter().cloned())),
    }
}

fn first_few(items: impl ExactSizeIterator<Item = String>) -> String {
    const SHOWN: usize = 5;
    let count = items.len();
    let shown = items.take(SHOWN).collect::<Vec<_>>().join(", ");
    if count <= SHOWN { shown } else { format!("{shown} and {} more", count - SHOWN) }
}

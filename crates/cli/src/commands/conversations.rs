//! `lariat conversations`.

use crate::args::ConversationAction;
use crate::conversations::{Archive, short};
use crate::exit::{Result, Status};
use crate::terminal;

pub(crate) async fn conversations(
    action: Option<&ConversationAction>,
    json: bool,
) -> Result<Status> {
    let archive = Archive::open().await?;
    match action {
        Some(ConversationAction::Delete { ids }) => delete(&archive, ids).await?,
        None => list(&archive, json).await?,
    }
    Ok(Status::Completed)
}

async fn list(archive: &Archive, json: bool) -> Result<()> {
    let all = archive.list(usize::MAX).await?;
    if all.is_empty() {
        terminal::note("this folder has no conversations");
    }
    all.iter().try_for_each(|listed| match json {
        true => terminal::out_json(listed),
        false => terminal::out(&format!("{}\n", listed.describe())),
    })
}

async fn delete(archive: &Archive, starts: &[String]) -> Result<()> {
    // All are looked up first, so that a mistyped id deletes nothing.
    let mut ids = Vec::new();
    for start in starts {
        ids.push(archive.find(start).await?);
    }
    for id in ids {
        archive.delete(&id).await?;
        terminal::out(&format!("Deleted {}\n", short(&id)))?;
    }
    Ok(())
}

//! A tool that changes a file, and so shows a diff and asks first.

use std::io;
use std::path::{Path, PathBuf};

use lariat_agent_loop::Tool;
use lariat_agent_loop::tools::ApprovalDetails;
use similar::TextDiff;
use tokio::sync::Mutex;

const FIRST_LINES: &str = "# Notes (sample data)\nRead about Box\n";

/// Two conversations may add a note at once.
static WRITING: Mutex<()> = Mutex::const_new(());

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Note {
    /// The text of the note
    text: String,
}

pub fn add(path: PathBuf) -> Tool {
    let previewed = path.clone();
    Tool::new("add_note", "Adds a note to the user's notes", move |note: Note| {
        let path = path.clone();
        async move {
            let _alone = WRITING.lock().await;
            let (_, new) = change(&path, &note).await?;
            tokio::fs::write(path, new).await?;
            Ok("The note was added.")
        }
    })
    .destructive()
    .needs_approval()
    .with_approval_details(move |note: Note| {
        let path = previewed.clone();
        async move {
            let (old, new) = change(&path, &note).await?;
            Ok(ApprovalDetails::edit(
                "notes.md",
                TextDiff::from_lines(&old, &new).unified_diff().to_string(),
            ))
        }
    })
}

/// The file as it is, and as it would be.
async fn change(path: &Path, note: &Note) -> io::Result<(String, String)> {
    let old = match tokio::fs::read_to_string(path).await {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => FIRST_LINES.to_owned(),
        read => read?,
    };
    let new = format!("{}\n{}\n", old.trim_end(), note.text.trim());
    Ok((old, new))
}

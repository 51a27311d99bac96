//! Collects a run's artifacts and saves them as files.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use lariat_agent_loop::{Artifact, RunResult};
use lariat_artifacts::Collector;

use crate::exit::{Failure, Result};
use crate::{media, terminal};

/// What the tools made, merged, and then the files that the model made.
pub(crate) fn collect(result: &RunResult) -> Vec<Artifact> {
    let mut collection = Collector::new().collect(result.artifacts());
    collection.warnings.iter().for_each(terminal::warn);
    collection.artifacts.extend(result.files());
    collection.artifacts
}

/// Creates the folder for artifacts. Call it before the run, so that a bad path costs no tokens.
pub(crate) fn prepare(folder: Option<&Path>) -> Result<()> {
    if let Some(folder) = folder {
        fs::create_dir_all(folder).map_err(|cause| Failure::unwritable(folder, cause))?;
    }
    Ok(())
}

pub(crate) fn deliver(artifacts: &[Artifact], folder: Option<&Path>) -> Result<()> {
    for artifact in artifacts {
        let title = terminal::one_line(&artifact.title, 60);
        let place = match folder {
            Some(folder) => save(artifact, folder)
                .map_err(|cause| Failure::unwritable(folder, cause))?
                .display()
                .to_string(),
            None => "save it with --artifacts DIR".to_owned(),
        };
        terminal::note(format!(
            "artifact: {title} ({}): {place}",
            terminal::one_line(&artifact.media_type, 60)
        ));
    }
    Ok(())
}

fn save(artifact: &Artifact, folder: &Path) -> io::Result<PathBuf> {
    let (bytes, extension) = match artifact.to_bytes() {
        Ok(bytes) => (bytes, extension(artifact)),
        Err(cause) => {
            terminal::warn(format!("{cause}; it is saved as it came"));
            (artifact.content.as_str().unwrap_or_default().into(), "txt")
        }
    };
    let stem =
        stem(artifact.title.strip_suffix(&format!(".{extension}")).unwrap_or(&artifact.title));
    let mut path = folder.join(format!("{stem}.{extension}"));
    for copy in 2u64.. {
        // `create_new` neither replaces an existing file nor follows a link.
        match File::create_new(&path) {
            Err(cause) if cause.kind() == io::ErrorKind::AlreadyExists => {
                path = folder.join(format!("{stem}-{copy}.{extension}"))
            }
            file => return file?.write_all(&bytes).map(|()| path),
        }
    }
    Err(io::ErrorKind::AlreadyExists.into())
}

fn extension(artifact: &Artifact) -> &'static str {
    let is_json = || {
        artifact.content.as_str().is_none_or(|text| {
            text.starts_with(['{', '['])
                && serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok()
        })
    };
    match media::extension_of(&artifact.media_type) {
        Some(extension) => extension,
        None if artifact.base64 => "bin",
        None if is_json() => "json",
        None => "txt",
    }
}

/// A file name for `title`, of letters, digits and dashes only. A tool wrote the title, so it must
/// not be used as a path.
fn stem(title: &str) -> String {
    let words: Vec<_> = title
        .split(|character: char| !character.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .collect();
    match words.join("-").to_lowercase().chars().take(50).collect::<String>() {
        stem if stem.is_empty() => "artifact".to_owned(),
        stem => stem,
    }
}

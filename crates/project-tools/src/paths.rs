//! Resolves the paths that a model writes, and keeps them inside the folder.

use std::fs;
use std::path::{Component, Path, PathBuf};

use lariat_tools::ToolError;

use crate::ignores::{Ignores, is_git};

const MAX_PATH_BYTES: usize = 4096;

/// An error for a call that had no effect, and that the model can correct.
pub(crate) fn recoverable_error(message: impl Into<String>) -> ToolError {
    ToolError::new(ToolError::FAILED, message).recoverable()
}

/// Resolves the links in `given`, and returns it relative to `root`. The path need not exist.
pub(crate) fn resolve(root: &Path, given: &str) -> Result<PathBuf, ToolError> {
    if given.len() > MAX_PATH_BYTES || given.contains('\0') {
        return Err(recoverable_error("That is not a path. Give one such as \"notes.txt\"."));
    }
    let asked = root.join(given);
    let existing = asked.ancestors().find(|path| path.symlink_metadata().is_ok()).unwrap_or(root);
    let real = fs::canonicalize(existing).map_err(|_| {
        recoverable_error(format!(
            "{given:?} goes through a broken symbolic link. Use another path."
        ))
    })?;
    let mut inside = real.strip_prefix(root).map_err(|_| outside(root, given))?.to_owned();
    for part in asked.strip_prefix(existing).unwrap_or(&asked).components() {
        match part {
            Component::Normal(name) => inside.push(name),
            _ => {
                return Err(recoverable_error(format!(
                    "{given:?} does not exist. Write it without \"..\"."
                )));
            }
        }
    }
    if inside.iter().chain(asked.strip_prefix(root).unwrap_or(&inside)).any(is_git) {
        return Err(recoverable_error(format!(
            "{given:?} is in .git, which these tools keep out of."
        )));
    }
    Ok(inside)
}

/// Like [`resolve`], for what exists and is not ignored, with the rules of its directory.
pub(crate) fn visible(root: &Path, given: &str) -> Result<(PathBuf, Ignores), ToolError> {
    let path = resolve(root, given)?;
    if !root.join(&path).exists() {
        return Err(missing(root, given));
    }
    let rules = Ignores::down_to(root, &path).ok_or_else(|| {
        recoverable_error(format!("{given:?} is ignored by .gitignore, so it is not shown."))
    })?;
    Ok((path, rules))
}

pub(crate) fn missing(root: &Path, given: &str) -> ToolError {
    recoverable_error(match suggest_path(root, given) {
        Some(meant) => format!("{given:?} does not exist. Call again with the path {meant:?}."),
        None => format!("{given:?} does not exist. Call list_files to see what does."),
    })
}

fn outside(root: &Path, given: &str) -> ToolError {
    let advice = match suggest_path(root, given) {
        Some(meant) => format!("Call again with the path {meant:?}."),
        None if given.starts_with('/') => "Use a relative path, with no \"/\" in front.".into(),
        None => "Use a path inside it.".into(),
    };
    recoverable_error(format!("{given:?} is outside the project folder. {advice}"))
}

/// The longest suffix of `given` that exists in the folder. Small models often put "/" or an
/// invented folder in front of a correct path.
fn suggest_path(root: &Path, given: &str) -> Option<String> {
    let names: Vec<_> = given.trim().split(['/', '\\']).filter(|name| !name.is_empty()).collect();
    if names.is_empty() {
        return Some(".".into());
    }
    let endings = (0..names.len()).filter_map(|from| Some(names.get(from..)?.join("/")));
    endings.into_iter().find(|ending| {
        let real = fs::canonicalize(root.join(ending)).unwrap_or_default();
        real.strip_prefix(root)
            .is_ok_and(|path| !path.iter().any(is_git) && Ignores::down_to(root, path).is_some())
    })
}

/// A path on one line, with `/` between its names.
pub(crate) fn display_path(path: &Path) -> String {
    let text = path.iter().map(|name| name.to_string_lossy()).collect::<Vec<_>>().join("/");
    if text.contains(char::is_control) { format!("{text:?}") } else { text }
}

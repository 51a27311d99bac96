//! `write_file` and `edit_file`. Each makes a [`Rewrite`], which is then shown or carried out.

use std::fs::{self, File, Metadata};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use lariat_tools::{ApprovalDetails, ToolError};
use schemars::JsonSchema;
use serde::Deserialize;
use similar::TextDiff;

use crate::paths::{self, display_path, recoverable_error};
use crate::{os, text};

const MAX_BYTES: usize = 8 << 20;

#[derive(Deserialize, JsonSchema)]
pub(crate) struct WriteFile {
    /// Relative path
    path: String,
    content: String,
}

#[derive(Deserialize, JsonSchema)]
pub(crate) struct EditFile {
    /// Relative path
    path: String,
    /// Exact text to replace
    old_text: String,
    new_text: String,
    replace_all: Option<bool>,
}

pub(crate) struct Rewrite {
    full: PathBuf,
    name: String,
    old: Option<Existing>,
    new: String,
}

struct Existing {
    metadata: Metadata,
    /// `None` if it is too large, or not UTF-8 text.
    text: Option<String>,
}

pub(crate) fn write_file(root: &Path, input: WriteFile) -> Result<Rewrite, ToolError> {
    check_size(input.content.len())?;
    let mut rewrite = Rewrite::of(root, &input.path)?;
    rewrite.new = text::with_format_of(rewrite.old_text().unwrap_or_default(), &input.content);
    Ok(rewrite)
}

pub(crate) fn edit_file(root: &Path, input: EditFile) -> Result<Rewrite, ToolError> {
    let given = &input.path;
    let mut rewrite = Rewrite::of(root, given)?;
    if rewrite.old.is_none() {
        return Err(paths::missing(root, given));
    }
    let file = rewrite.old_text().ok_or_else(|| {
        let limit = MAX_BYTES >> 20;
        recoverable_error(format!(
            "{given:?} is not UTF-8 text of up to {limit} MiB, so it cannot be edited."
        ))
    })?;
    let (old, new) = (text::normalize(&input.old_text), text::normalize(&input.new_text));
    if old.is_empty() {
        return Err(recoverable_error(
            "old_text is empty. Give the text to replace, or call write_file.",
        ));
    }
    if old == new {
        return Err(recoverable_error(
            "old_text and new_text are the same, so nothing would change.",
        ));
    }
    let normalized = text::normalize(file);
    let Some(first) = normalized.find(&old) else {
        return Err(recoverable_error(format!(
            "old_text is not in {given:?}. Call read_file and copy the text exactly."
        )));
    };
    // Search from both ends to detect a second match, because counting would miss overlapping ones.
    if normalized.rfind(&old) != Some(first) && input.replace_all != Some(true) {
        return Err(recoverable_error(format!(
            "old_text is in {given:?} more than once. Add the text around it, or set replace_all."
        )));
    }
    let count = normalized.matches(&old).count();
    check_size(
        (normalized.len() - count * old.len()).saturating_add(count.saturating_mul(new.len())),
    )?;
    rewrite.new = text::replace(file, &old, &new);
    Ok(rewrite)
}

fn check_size(bytes: usize) -> Result<(), ToolError> {
    if bytes > MAX_BYTES {
        let limit = MAX_BYTES >> 20;
        return Err(recoverable_error(format!("The file would be over the limit of {limit} MiB.")));
    }
    Ok(())
}

impl Rewrite {
    fn of(root: &Path, given: &str) -> Result<Self, ToolError> {
        let path = paths::resolve(root, given)?;
        let full = root.join(&path);
        if full.is_dir() || given.ends_with('/') {
            return Err(recoverable_error(format!(
                "{given:?} is a folder. Give the path of a file."
            )));
        }
        let old = match Existing::read(&full) {
            Ok(old) => Some(old),
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => None,
            Err(cause) => {
                return Err(recoverable_error(format!("Cannot change {given:?}: {cause}.")));
            }
        };
        Ok(Self { full, name: display_path(&path), old, new: String::new() })
    }

    fn old_text(&self) -> Option<&str> {
        self.old.as_ref()?.text.as_deref()
    }

    pub(crate) fn preview(self) -> ApprovalDetails {
        let name = &self.name;
        let (from, old) = match &self.old {
            None => ("/dev/null".into(), String::new()),
            Some(Existing { text: Some(old), .. }) => (format!("a/{name}"), text::normalize(old)),
            Some(Existing { metadata, .. }) => (
                format!("a/{name}"),
                format!("[{} bytes that cannot be shown as text]\n", metadata.len()),
            ),
        };
        // The diff has no time limit, so that it is deterministic. An approval is valid only if a
        // second preview gives the same diff.
        let hunks =
            TextDiff::from_lines(&old, text::normalize(&self.new)).unified_diff().to_string();
        ApprovalDetails::edit(name, format!("--- {from}\n+++ b/{name}\n{hunks}"))
    }

    pub(crate) fn apply(self) -> Result<String, ToolError> {
        let name = &self.name;
        self.replace()
            .map_err(|cause| recoverable_error(format!("Cannot write {name:?}: {cause}.")))?;
        Ok(format!("{} {name}.", if self.old.is_some() { "Changed" } else { "Created" }))
    }

    fn replace(&self) -> io::Result<()> {
        if let Some(parent) = self.full.parent() {
            fs::create_dir_all(parent)?;
        }
        let mut temp = os::temp_beside(&self.full, self.old.is_some())?;
        temp.write_all(self.new.as_bytes())?;
        if let Some(old) = &self.old {
            os::keep_owner(temp.as_file(), &old.metadata);
            temp.as_file().set_permissions(old.metadata.permissions())?;
        }
        temp.as_file().sync_all()?;
        temp.persist(&self.full)?;
        Ok(())
    }
}

impl Existing {
    fn read(path: &Path) -> io::Result<Self> {
        let file = os::open_regular(path)?;
        // Check for write permission here, because the rename would silently replace a read-only
        // file.
        if let Err(cause) = File::options().append(true).open(path)
            && cause.kind() == io::ErrorKind::PermissionDenied
        {
            return Err(io::Error::other("it is read-only"));
        }
        let (metadata, mut bytes) = (file.metadata()?, Vec::new());
        file.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes)?;
        let fits = bytes.len() <= MAX_BYTES && !text::is_binary(&bytes);
        Ok(Self { metadata, text: String::from_utf8(bytes).ok().filter(|_| fits) })
    }
}

//! `list_files` and `search_files`.

use std::io::{self, Read};
use std::path::Path;

use lariat_tools::ToolError;
use lariat_tools::provider_core::text_file::without_bom;
use regex::{Regex, RegexBuilder};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::blocking::StopSignal;
use crate::paths::{self, display_path, recoverable_error};
use crate::walk::{Found, Walk};
use crate::{Project, os, text};

const MAX_SEARCHED_BYTES: u64 = 32 << 20;
const MAX_PATTERN_BYTES: usize = 2000;
const EXCERPT_BYTES: usize = 200;

#[derive(Deserialize, JsonSchema)]
pub(crate) struct ListFiles {
    /// Subfolder, if not all
    path: Option<String>,
    offset: Option<usize>,
}

#[derive(Deserialize, JsonSchema)]
pub(crate) struct SearchFiles {
    /// Text or regex
    pattern: String,
    /// Subfolder, if not all
    path: Option<String>,
    offset: Option<usize>,
}

pub(crate) fn list_files(
    project: &Project,
    input: ListFiles,
    stop: &StopSignal,
) -> Result<String, ToolError> {
    let mut page = Page::new(project, input.offset);
    each_entry(project.folder(), input.path, stop, &mut page, |page, found| {
        page.add(|| display_path(&found.path) + if found.kind.is_dir() { "/" } else { "" });
    })?;
    Ok(page.finish("list_files", "No files."))
}

pub(crate) fn search_files(
    project: &Project,
    input: SearchFiles,
    stop: &StopSignal,
) -> Result<String, ToolError> {
    if input.pattern.is_empty() || input.pattern.len() > MAX_PATTERN_BYTES {
        return Err(recoverable_error(format!(
            "Give a pattern of 1 to {MAX_PATTERN_BYTES} bytes."
        )));
    }
    let compile = |pattern: &str| RegexBuilder::new(pattern).case_insensitive(true).build();
    let (pattern, none) = match compile(&input.pattern) {
        Ok(pattern) => (pattern, "No matches."),
        Err(_) => (
            compile(&regex::escape(&input.pattern))?,
            "No matches. The pattern is not a valid regex, so it was taken as plain text.",
        ),
    };
    let mut page = Page::new(project, input.offset);
    each_entry(project.folder(), input.path, stop, &mut page, |page, found| {
        if found.kind.is_file() {
            match searchable(&project.folder().join(&found.path), stop) {
                Ok(text) => search(&text, &pattern, &found.path, page),
                Err(cause) => page.record_unreadable(&found.path, &cause),
            }
        }
    })?;
    Ok(page.finish("search_files", none))
}

/// Visits what is visible at or under `start`, until the page is full.
fn each_entry(
    root: &Path,
    start: Option<String>,
    stop: &StopSignal,
    page: &mut Page,
    visit: impl Fn(&mut Page, Found),
) -> Result<(), ToolError> {
    let (path, rules) = paths::visible(root, &start.unwrap_or_default())?;
    let kind = root.join(&path).metadata()?.file_type();
    if !kind.is_dir() {
        visit(page, Found { path, kind, hidden: false });
        return Ok(());
    }
    for entry in Walk::new(root, path, rules) {
        stop.check()?;
        match entry {
            Ok(found) if found.hidden => {}
            Ok(found) => visit(page, found),
            Err((dir, cause)) => page.record_unreadable(&dir, &cause),
        }
        if page.full {
            break;
        }
    }
    Ok(())
}

/// The text of a file, which for a binary one is empty.
fn searchable(path: &Path, stop: &StopSignal) -> io::Result<String> {
    let file = os::open_regular(path)?;
    let size = file.metadata()?.len();
    let (mut reader, mut bytes) = (stop.reader(file).take(MAX_SEARCHED_BYTES), Vec::new());
    reader.by_ref().take(8192).read_to_end(&mut bytes)?;
    if text::is_binary(&bytes) {
        return Ok(String::new());
    }
    if size > MAX_SEARCHED_BYTES {
        let limit = MAX_SEARCHED_BYTES >> 20;
        return Err(io::Error::other(format!("over {limit} MiB; use read_file")));
    }
    reader.read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

fn search(text: &str, pattern: &Regex, path: &Path, page: &mut Page) {
    for (line, number) in without_bom(text).lines().zip(1u64..) {
        if let Some(hit) = pattern.find(line) {
            page.add(|| format!("{}:{number}: {}", display_path(path), excerpt(line, hit.start())));
            if page.full {
                return;
            }
        }
    }
}

fn excerpt(line: &str, at: usize) -> String {
    if line.len() <= EXCERPT_BYTES {
        return line.to_owned();
    }
    let from = line.floor_char_boundary(at.saturating_sub(EXCERPT_BYTES / 4));
    let part = line.get(from..line.floor_char_boundary(from + EXCERPT_BYTES)).unwrap_or_default();
    format!("{part} [part of a long line, from column {}]", from + 1)
}

/// The lines of one answer, from an offset up to the output limit.
#[derive(Default)]
struct Page {
    text: String,
    limit: usize,
    offset: usize,
    seen: usize,
    full: bool,
    unreadable_count: usize,
    first_unreadable: Option<String>,
}

impl Page {
    fn new(project: &Project, offset: Option<usize>) -> Self {
        Self { limit: project.output_limit, offset: offset.unwrap_or(0), ..Self::default() }
    }

    fn add(&mut self, line: impl FnOnce() -> String) {
        if self.seen >= self.offset {
            let line = line();
            self.full = !self.text.is_empty() && self.text.len() + line.len() >= self.limit;
            if self.full {
                return;
            }
            self.text.extend([&line, "\n"]);
        }
        self.seen += 1;
    }

    fn record_unreadable(&mut self, path: &Path, cause: &io::Error) {
        self.unreadable_count += 1;
        self.first_unreadable.get_or_insert_with(|| format!("{} ({cause})", display_path(path)));
    }

    fn finish(self, tool: &str, none: &str) -> String {
        let Self { mut text, seen, .. } = self;
        if seen == 0 {
            text = format!("{none}\n");
        } else if text.is_empty() {
            text = format!("There are only {seen} results. Leave offset out.\n");
        }
        if let Some(first) = self.first_unreadable {
            text += &format!("[{} not read, the first being {first}.]\n", self.unreadable_count);
        }
        if self.full {
            text += &format!(
                "[Shortened. For more, call {tool} with offset={seen}, or with a subfolder as path.]\n"
            );
        }
        text.pop();
        text
    }
}

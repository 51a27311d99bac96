//! `read_file`.

use std::io::{self, BufRead, BufReader, Read};

use lariat_tools::ToolError;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::blocking::StopSignal;
use crate::paths::{self, recoverable_error};
use crate::{Project, os, text};

#[derive(Deserialize, JsonSchema)]
pub(crate) struct ReadFile {
    /// Relative path
    path: String,
    /// First line to show
    line: Option<u64>,
    column: Option<u64>,
}

pub(crate) fn read_file(
    project: &Project,
    input: ReadFile,
    stop: &StopSignal,
) -> Result<String, ToolError> {
    let given = &input.path;
    let full = project.folder().join(paths::visible(project.folder(), given)?.0);
    if full.is_dir() {
        return Err(recoverable_error(format!(
            "{given:?} is a folder. Call list_files to see its files."
        )));
    }
    let unreadable = |cause| recoverable_error(format!("Cannot read {given:?}: {cause}."));
    let file = os::open_regular(&full).map_err(unreadable)?;
    let size = file.metadata().map_err(unreadable)?.len();
    let mut reader = BufReader::with_capacity(1 << 16, stop.reader(file));
    let start = reader.fill_buf().map_err(unreadable)?;
    if text::is_binary(start) {
        return Err(recoverable_error(format!(
            "{given:?} is binary ({size} bytes), not UTF-8 text."
        )));
    }
    if start.starts_with(text::BOM.as_bytes()) {
        reader.consume(text::BOM.len());
    }

    let (line, column) = (input.line.unwrap_or(1).max(1), input.column.unwrap_or(1).max(1));
    let skipped = skip_lines(&mut reader, line - 1).map_err(unreadable)?;
    let mut before = reader.by_ref().take(column - 1);
    if column > 1 && (skip_lines(&mut before, 1).is_err() || before.limit() > 0) {
        return Err(recoverable_error(format!(
            "Line {line} has no column {column}. Leave column out."
        )));
    }
    let mut bytes = Vec::new();
    reader.take(project.output_limit as u64 + 1).read_to_end(&mut bytes).map_err(unreadable)?;
    match (bytes.is_empty(), skipped, column) {
        (true, 0, 1) => Ok("[The file is empty.]".into()),
        (true, ..) => Err(recoverable_error(format!("{given:?} ends at line {}.", skipped.max(1)))),
        _ if bytes.len() <= project.output_limit => Ok(decode(&bytes)),
        _ => Ok(shortened(bytes, line, column, size)),
    }
}

/// How many lines there were to skip, up to `count`. None of them is kept in memory.
fn skip_lines(reader: &mut impl BufRead, count: u64) -> io::Result<u64> {
    let mut skipped = 0;
    while skipped < count && reader.skip_until(b'\n')? > 0 {
        skipped += 1;
    }
    Ok(skipped)
}

/// Cuts after the last whole line or, inside one long line, the last whole character.
fn shortened(mut bytes: Vec<u8>, line: u64, column: u64, size: u64) -> String {
    let last = bytes.pop().unwrap_or_default();
    let next = if let Some(end) = bytes.iter().rposition(|&byte| byte == b'\n') {
        let lines = bytes.iter().filter(|&&byte| byte == b'\n').count() as u64;
        bytes.truncate(end + 1);
        format!("line={}", line + lines)
    } else {
        let continues = |byte: u8| byte & 0xC0 == 0x80;
        if continues(last) || bytes.ends_with(b"\r") {
            let split = bytes.iter().rev().take(3).position(|&byte| !continues(byte));
            bytes.truncate(bytes.len() - split.map_or(0, |back| back + 1));
        }
        format!("line={line} column={}", column + bytes.len() as u64)
    };
    format!(
        "{}\n[Shortened: the file has {size} bytes. For more, call read_file with {next}.]",
        decode(&bytes)
    )
}

fn decode(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).replace("\r\n", "\n")
}

//! Reads the files of a folder as passages that an embedding model can take.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;

use ignore::WalkBuilder;

/// Small models take about 250 tokens, and a short passage keeps to one subject.
const PASSAGE_BYTES: usize = 500;
/// Without a limit, one large log could take hours or cost real money.
const FILE_BYTES: u64 = 1 << 20;

pub struct Document {
    /// The path inside the folder, safe to print.
    pub name: String,
    /// Empty if the file has no text.
    pub passages: Vec<String>,
}

/// Every file under `folder`, sorted by name. What cannot be searched gets a warning on stderr.
pub fn read(folder: &Path) -> Result<Vec<Document>, String> {
    fs::read_dir(folder).map_err(|cause| format!("cannot read {}: {cause}", folder.display()))?;
    let mut documents = Vec::new();
    for entry in WalkBuilder::new(folder).sort_by_file_name(Ord::cmp).build() {
        match entry {
            // This leaves out pipes and devices too, where reading might never end.
            Ok(entry) if !entry.path().is_file() => {}
            Ok(entry) => documents.push(document(folder, entry.path())),
            Err(error) => eprintln!("warning: {}", one_line(&error.to_string())),
        }
    }
    match documents.is_empty() {
        true => Err(format!("{} has no files to search", folder.display())),
        false => Ok(documents),
    }
}

fn document(folder: &Path, path: &Path) -> Document {
    let name = one_line(&path.strip_prefix(folder).unwrap_or(path).to_string_lossy());
    let text = read_text(path, &name).unwrap_or_else(|cause| {
        eprintln!("warning: {name} is not searched: {cause}");
        String::new()
    });
    Document { name, passages: passages(&text) }
}

fn read_text(path: &Path, name: &str) -> io::Result<String> {
    let (file, mut bytes) = (File::open(path)?, Vec::new());
    (&file).take(FILE_BYTES).read_to_end(&mut bytes)?;
    if bytes.contains(&0) {
        return Err(io::Error::other("it is not text"));
    }
    if file.metadata()?.len() > FILE_BYTES {
        eprintln!("warning: only the first {FILE_BYTES} bytes of {name} are searched");
    }
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

/// Splits at the end of a paragraph if there is one in reach, or else of a line, sentence or word.
fn passages(text: &str) -> Vec<String> {
    let (mut rest, mut passages) = (text.trim(), Vec::new());
    while !rest.is_empty() {
        let head = &rest[..rest.floor_char_boundary(PASSAGE_BYTES)];
        let after = |separator: &str| Some(head.rfind(separator)? + separator.len());
        let end = match head.len() == rest.len() {
            true => None,
            false => ["\n\n", "\n", ". ", " "].into_iter().find_map(after),
        };
        let (passage, tail) = rest.split_at(end.unwrap_or(head.len()));
        passages.push(passage.trim_end().to_owned());
        rest = tail.trim_start();
    }
    passages
}

/// Escapes the characters that would break a line or that a terminal would obey.
pub fn one_line(text: &str) -> String {
    let mut line = String::new();
    for c in text.chars() {
        // The ranges are Unicode's line separators and its overrides of the text's direction.
        if c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}') {
            line.extend(c.escape_default());
        } else {
            line.push(c);
        }
    }
    line
}

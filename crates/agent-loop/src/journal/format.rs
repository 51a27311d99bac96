//! A journal as JSON: one document, or one line for each entry of a log.

use lariat_provider_core::text_file::without_bom;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::entry::Entry;
use crate::errors::damaged;
use crate::{Error, ErrorKind};

const FORMAT: &str = "lariat-journal";
pub(super) const VERSION: u64 = 2;

/// A store finds entries by how their text starts, so the order of these keys is part of the format.
pub(super) const COMPACTED_PREFIX: &str = r#"{"type":"compacted""#;

pub(super) fn began_prefix(run_id: &str) -> String {
    format!(r#"{{"type":"began","runId":{},"#, json!(run_id))
}

#[derive(Serialize, Deserialize)]
struct Header {
    format: String,
    version: u64,
    #[serde(default)]
    id: String,
}

pub(super) enum Line {
    /// The format of the lines that follow.
    Header(u64),
    Entry(Entry),
}

pub(super) fn new_header() -> Result<String, Error> {
    write(&Header {
        format: FORMAT.to_owned(),
        version: VERSION,
        id: uuid::Uuid::new_v4().to_string(),
    })
}

pub(super) fn read_line(json: &str) -> Result<Line, Error> {
    match serde_json::from_str(json) {
        Ok(entry) => Ok(Line::Entry(entry)),
        Err(cause) => {
            check(serde_json::from_str(json).map_err(|_| damaged(cause))?).map(Line::Header)
        }
    }
}

pub(super) fn write_document(version: u64, entries: &[Entry]) -> Result<String, Error> {
    #[derive(Serialize)]
    struct Document<'a> {
        format: &'static str,
        version: u64,
        entries: &'a [Entry],
    }
    write(&Document { format: FORMAT, version, entries })
}

/// The document's format and its entries.
pub(super) fn read_document(json: &str) -> Result<(u64, Vec<Entry>), Error> {
    #[derive(Deserialize)]
    struct Document {
        entries: Vec<Entry>,
    }
    let json = without_bom(json);
    let version = check(serde_json::from_str(json).map_err(damaged)?)?;
    Ok((version, serde_json::from_str::<Document>(json).map_err(damaged)?.entries))
}

fn check(header: Header) -> Result<u64, Error> {
    let message = match header.version {
        _ if header.format != FORMAT => {
            format!("this is not a Lariat journal: its format is {:?}", header.format)
        }
        1..=VERSION => return Ok(header.version),
        other => format!(
            "the journal is in format {other}, and this release reads up to format {VERSION}; upgrade Lariat"
        ),
    };
    Err(Error::new(ErrorKind::Storage, message))
}

pub(super) fn write(value: &impl Serialize) -> Result<String, Error> {
    serde_json::to_string(value).map_err(|cause| {
        Error::new(ErrorKind::Storage, format!("the journal cannot be written: {cause}"))
    })
}

//! The files of a model's folder.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use lariat_provider_core::Error;
use lariat_provider_core::text_file::without_bom;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::error::damaged;

pub(crate) const CONFIG: &str = "config.json";
pub(crate) const TOKENIZER: &str = "tokenizer.json";
pub(crate) const WEIGHTS: &str = "model.safetensors";
pub(crate) const INDEX: &str = "model.safetensors.index.json";

pub(crate) fn read(folder: &Path, file: &str) -> Result<Vec<u8>, Error> {
    fs::read(folder.join(file)).map_err(|cause| damaged(file, cause))
}

pub(crate) fn parse<T: DeserializeOwned>(file: &str, bytes: &[u8]) -> Result<T, Error> {
    let text = str::from_utf8(bytes).map_err(|cause| damaged(file, cause))?;
    serde_json::from_str(without_bom(text)).map_err(|cause| damaged(file, cause))
}

/// Reads and parses a JSON file, or returns `None` if the folder does not have it.
pub(crate) fn parse_optional<T: DeserializeOwned>(
    folder: &Path,
    file: &str,
) -> Result<Option<T>, Error> {
    match folder.join(file).exists() {
        true => parse(file, &read(folder, file)?).map(Some),
        false => Ok(None),
    }
}

/// Describes the first setting that `config` has with another value than the `expected` one.
/// Each key is a JSON pointer without its leading slash.
pub(crate) fn first_mismatch(config: &Value, expected: &[(&str, Value)]) -> Option<String> {
    expected.iter().find_map(|(key, expected)| {
        let found = config.pointer(&format!("/{key}"))?;
        (found != expected).then(|| format!("its {key} is {found}"))
    })
}

/// The files that hold the weights.
pub(crate) fn weight_files(folder: &Path) -> Result<BTreeSet<String>, Error> {
    match !folder.join(WEIGHTS).exists() && folder.join(INDEX).exists() {
        true => shards(&read(folder, INDEX)?),
        false => Ok([WEIGHTS.to_owned()].into()),
    }
}

/// The files that the index of a sharded checkpoint names.
pub(crate) fn shards(index: &[u8]) -> Result<BTreeSet<String>, Error> {
    #[derive(Deserialize)]
    struct Index {
        weight_map: BTreeMap<String, String>,
    }
    let names: BTreeSet<_> = parse::<Index>(INDEX, index)?.weight_map.into_values().collect();
    match names.iter().find(|name| !is_plain_name(name) || !name.ends_with(".safetensors")) {
        Some(name) => Err(damaged(INDEX, format!("{name:?} is not a safetensors file beside it"))),
        None if names.is_empty() => Err(damaged(INDEX, "it names no files")),
        None => Ok(names),
    }
}

/// Whether `name` is one path segment, and the same one in a URL and on every platform.
pub(crate) fn is_plain_name(name: &str) -> bool {
    name.starts_with(|first: char| first.is_ascii_alphanumeric() || first == '_')
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
}

//! Joins lists of references. Entries match by PMID, else by DOI.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use serde_json::Value;

#[derive(PartialEq, Eq, Hash)]
enum Identity {
    Pmid(u64),
    Doi(String),
}

pub(crate) fn read(content: Value) -> Result<Vec<Value>, String> {
    match content {
        Value::Array(entries) => Ok(entries),
        _ => Err("it is not a list of entries".to_owned()),
    }
}

pub(crate) fn merge(lists: Vec<Vec<Value>>) -> Value {
    // An entry with both ids links the entries that have only one of them, even earlier ones. So
    // collect those links first.
    let mut pmid_of_doi = HashMap::new();
    for entry in lists.iter().flatten() {
        if let (Some(doi), Some(pmid)) = (doi(entry), pmid(entry)) {
            pmid_of_doi.entry(doi).or_insert(pmid);
        }
    }
    let (mut merged, mut places) = (Vec::new(), HashMap::new());
    for entry in lists.into_iter().flatten() {
        let doi = doi(&entry);
        let pmid = pmid(&entry).or_else(|| pmid_of_doi.get(doi.as_ref()?).copied());
        let identity = pmid.map(Identity::Pmid).or(doi.map(Identity::Doi));
        match identity.map(|identity| places.entry(identity)) {
            Some(Entry::Occupied(place)) => fill(&mut merged[*place.get()], entry),
            Some(Entry::Vacant(place)) => {
                place.insert(merged.len());
                merged.push(entry);
            }
            None => merged.push(entry),
        }
    }
    Value::Array(merged)
}

/// Fills the missing or blank fields of an entry from a later duplicate.
fn fill(existing: &mut Value, later: Value) {
    let (Value::Object(existing), Value::Object(later)) = (existing, later) else {
        return;
    };
    for (key, value) in later {
        if existing.get(&key).is_none_or(|old| is_blank(&key, old) && !is_blank(&key, &value)) {
            existing.insert(key, value);
        }
    }
}

fn is_blank(key: &str, value: &Value) -> bool {
    match value {
        _ if key.eq_ignore_ascii_case("pmid") => read_pmid(value).is_none(),
        _ if key.eq_ignore_ascii_case("doi") => read_doi(value).is_none(),
        Value::Null => true,
        Value::Array(items) => items.is_empty(),
        // PubMed servers write "No year" for a missing year.
        Value::String(text) => {
            text.trim().is_empty()
                || text.strip_prefix("No ").is_some_and(|rest| rest.eq_ignore_ascii_case(key))
        }
        _ => false,
    }
}

fn pmid(entry: &Value) -> Option<u64> {
    ["pmid", "PMID"].iter().find_map(|key| read_pmid(entry.get(key)?))
}

fn doi(entry: &Value) -> Option<String> {
    ["doi", "DOI"].iter().find_map(|key| read_doi(entry.get(key)?))
}

/// A real PMID is a positive whole number, which rules out "No PMID" and "source-1".
fn read_pmid(value: &Value) -> Option<u64> {
    let text = value.as_str().map_or_else(|| value.to_string(), str::to_ascii_lowercase);
    let digits = text.trim().trim_start_matches("pmid").trim_start_matches([':', ' ']);
    // Data frames turn a column with gaps into floats.
    digits.strip_suffix(".0").unwrap_or(digits).parse().ok().filter(|&pmid| pmid > 0)
}

/// A real DOI is `10.PREFIX/SUFFIX` in any letter case, perhaps after `doi:` or a resolver's URL.
fn read_doi(value: &Value) -> Option<String> {
    let text = value.as_str()?.to_ascii_lowercase();
    let bare = ["https://", "http://", "www.", "dx.", "doi.org/", "doi:"]
        .iter()
        .fold(text.trim(), |text, prefix| text.strip_prefix(prefix).unwrap_or(text).trim_start());
    let (prefix, suffix) = bare.strip_prefix("10.")?.split_once('/')?;
    let numeric = prefix.split('.').all(|part| part.parse::<u64>().is_ok());
    (numeric && !suffix.is_empty()).then(|| bare.to_owned())
}

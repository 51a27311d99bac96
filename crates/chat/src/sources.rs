//! Gathers what an answer draws on, from the provider and from the tools.

use std::collections::HashSet;

use lariat_artifacts::BIBLIOGRAPHY;
use serde_json::Value;

use crate::settings::non_blank;
use crate::{Artifact, Source};

pub(crate) fn gather<'a>(
    cited: impl Iterator<Item = &'a Source>,
    artifacts: &[Artifact],
) -> Vec<Source> {
    let listed = artifacts
        .iter()
        .filter(|artifact| artifact.media_type == BIBLIOGRAPHY)
        .filter_map(|artifact| artifact.content.as_array())
        .flatten()
        .filter_map(from_entry);
    let (mut sources, mut seen) = (Vec::new(), HashSet::new());
    for mut source in cited.cloned().chain(listed) {
        let (id, identity) = match &mut source {
            Source::Url { id, url, .. } => (id, (Some(url.clone()), None, None)),
            Source::Document { id, title, filename, .. } => {
                (id, (None, Some(title.clone()), filename.clone()))
            }
            _ => {
                sources.push(source);
                continue;
            }
        };
        if seen.insert(identity) {
            // Renumber the source, because a provider's ids are unique only within one step.
            *id = format!("source-{}", seen.len());
            sources.push(source);
        }
    }
    sources
}

fn from_entry(entry: &Value) -> Option<Source> {
    let field = |key: &str| match entry.get(key).or_else(|| entry.get(key.to_ascii_uppercase()))? {
        Value::String(text) => non_blank(text),
        Value::Number(number) => Some(number.to_string()),
        _ => None,
    };
    // Accept only web URLs: a tool wrote the entry, and the application will show it as a link.
    let is_web = |url: &String| {
        url.split_once("://").is_some_and(|(scheme, _)| {
            scheme.eq_ignore_ascii_case("https") || scheme.eq_ignore_ascii_case("http")
        })
    };
    let doi = || {
        let doi = field("doi")?;
        let bare = doi.get(doi.find("10.")?..)?;
        let path = bare.replace('%', "%25").replace('#', "%23").replace('?', "%3F");
        Some(format!("https://doi.org/{path}"))
    };
    let pubmed = || {
        let pmid: u64 = field("pmid")?.parse().ok()?;
        Some(format!("https://pubmed.ncbi.nlm.nih.gov/{pmid}/"))
    };
    Some(match field("url").filter(is_web).or_else(doi).or_else(pubmed) {
        Some(url) => Source::url(url, field("title")),
        None => Source::document("text/plain", field("title")?, field("filename")),
    })
}

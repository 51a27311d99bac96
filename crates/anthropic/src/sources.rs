//! Turns citations and search results into sources.

use lariat_provider_core::{PartWriter, Source};
use serde_json::Value;

pub(crate) fn cite_url(found: &Value, out: &mut PartWriter) {
    if let Some(url) = found["url"].as_str() {
        out.source(Source::url(url, found["title"].as_str().map(str::to_owned)));
    }
}

pub(crate) fn cite_document(citation: &Value, out: &mut PartWriter) {
    let is_pdf = citation["type"] == "page_location";
    let title = citation["document_title"].as_str().unwrap_or("Untitled document");
    out.source(Source::document(
        if is_pdf { "application/pdf" } else { "text/plain" },
        title,
        None,
    ));
}

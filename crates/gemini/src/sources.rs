//! Turns grounding and citation metadata into sources, and collects it for the `finish` part.

use std::collections::HashSet;

use lariat_provider_core::{Metadata, PartWriter, Source};
use serde_json::{Map, Value};

use crate::GOOGLE;

#[derive(Default)]
pub(crate) struct Sources {
    /// `groundingMetadata` and its like, joined over the chunks.
    reports: Map<String, Value>,
    documents: HashSet<String>,
}

impl Sources {
    pub(crate) fn add(&mut self, name: &str, report: Map<String, Value>, out: &mut PartWriter) {
        for (field, value) in report {
            for entry in value.as_array().into_iter().flatten() {
                match field.as_str() {
                    "groundingChunks" => self.grounding_chunk(entry, out),
                    // Vertex AI uses the second name.
                    "citationSources" | "citations" => link(entry, "uri", out),
                    _ => {}
                }
            }
            // Each chunk lists only what is new, and indices count over all of them.
            match (&mut self.reports.entry(name).or_insert(Value::Null)[&field], value) {
                (Value::Array(earlier), Value::Array(more)) => earlier.extend(more),
                (slot, value) => *slot = value,
            }
        }
    }

    /// Pages that were read come last, since a grounding chunk may give the same one a title.
    pub(crate) fn finish(self, metadata: &mut Metadata, out: &mut PartWriter) {
        for (name, report) in self.reports {
            for page in report["urlMetadata"].as_array().into_iter().flatten() {
                if page["urlRetrievalStatus"] == "URL_RETRIEVAL_STATUS_SUCCESS" {
                    link(page, "retrievedUrl", out);
                }
            }
            metadata.insert(GOOGLE, &name, report);
        }
    }

    fn grounding_chunk(&mut self, chunk: &Value, out: &mut PartWriter) {
        link(&chunk["web"], "uri", out);
        link(&chunk["maps"], "uri", out);
        link(&chunk["image"], "sourceUri", out);
        let context = &chunk["retrievedContext"];
        let (uri, title) = (context["uri"].as_str(), context["title"].as_str());
        if uri.is_some_and(|uri| uri.starts_with("https://") || uri.starts_with("http://")) {
            link(context, "uri", out);
        } else if let Some(title) = title.or(uri).or(context["fileSearchStore"].as_str())
            && self.documents.insert(uri.unwrap_or(title).to_owned())
        {
            let filename = uri.and_then(|uri| uri.rsplit('/').next()).map(str::to_owned);
            let metadata = Metadata::new().with(GOOGLE, "retrievedContext", context.clone());
            // Gemini does not give the document's type.
            let source = Source::document("application/octet-stream", title, filename);
            out.source(source.with_metadata(metadata));
        }
    }
}

pub(crate) fn link(entry: &Value, field: &str, out: &mut PartWriter) {
    if let Some(url) = entry[field].as_str().filter(|url| !url.is_empty()) {
        out.source(Source::url(url, entry["title"].as_str().map(str::to_owned)));
    }
}

//! Artifacts from the keys that servers put beside `content`, outside the protocol.

use lariat_tools::provider_core::FileData;
use lariat_tools::{Artifact, File};
use serde_json::{Map, Value};

pub(crate) const UNKNOWN_TYPE: &str = "application/octet-stream";

/// Prefixes of the media types whose content is read as base64. An entry of `artifacts` has no
/// encoding field, and the content alone cannot decide, since a line of code can be valid base64.
const BINARY_TYPES: [&str; 11] = [
    "image/",
    "audio/",
    "video/",
    "font/",
    UNKNOWN_TYPE,
    "application/pdf",
    "application/zip",
    "application/gzip",
    "application/x-tar",
    "application/vnd.ms-",
    "application/vnd.openxmlformats",
];

/// Converts the non-standard keys of a result to artifacts. Unrecognised keys, such as `metadata`,
/// go together into one JSON artifact.
pub(crate) fn artifacts(tool: &str, mut fields: Map<String, Value>) -> Vec<Artifact> {
    let mut all = Vec::new();
    if let Some(entries) = fields.remove("bibliography") {
        all.push(Artifact::new("application/vnd.bibliography", "Bibliography", entries));
    }
    all.extend(items(fields.remove("artifacts")).into_iter().map(|entry| from_entry(tool, entry)));
    for output in items(fields.remove("binaryOutput")) {
        binary_output(tool, output, &mut all);
    }
    if let Some(text) = fields.remove("grantMarkdown") {
        all.push(Artifact::new("text/markdown", "Grant", text));
    }
    fields.retain(|key, value| {
        key != "resultType" && value.as_object().is_none_or(|inner| !inner.is_empty())
    });
    if !fields.is_empty() {
        all.push(Artifact::new("application/json", format!("{tool} metadata"), fields));
    }
    all
}

/// Converts one entry of the `artifacts` list.
fn from_entry(tool: &str, entry: Value) -> Artifact {
    let mut entry = match entry {
        Value::Object(entry) if entry.contains_key("content") => entry,
        other => return Artifact::new("application/json", tool, other),
    };
    let title = take_text(&mut entry, "title").unwrap_or_else(|| tool.to_owned());
    let media_type = take_text(&mut entry, "type").map(|kind| kind.trim().to_ascii_lowercase());
    let mut artifact = match (media_type, entry.remove("content").unwrap_or_default()) {
        // Empty content stands for a file that `metadata.fileReference` names.
        (Some(kind), Value::String(data))
            if !data.is_empty() && BINARY_TYPES.iter().any(|start| kind.starts_with(start)) =>
        {
            binary(&kind, title, data)
        }
        (Some(kind), content) => Artifact::new(kind, title, content),
        (None, Value::String(text)) => Artifact::new("text/plain", title, text),
        (None, content) => Artifact::new("application/json", title, content),
    };
    artifact.language = take_text(&mut entry, "language");
    artifact.metadata = metadata(entry);
    artifact
}

fn binary_output(tool: &str, mut output: Value, all: &mut Vec<Artifact>) {
    let data = output.as_object_mut().and_then(|output| take_text(output, "data"));
    let (Some(data), Some(output)) = (data, output.as_object_mut()) else {
        return all.push(Artifact::new("application/json", tool, output));
    };
    let media_type = take_text(output, "type").unwrap_or_else(|| UNKNOWN_TYPE.to_owned());
    let subtype = media_type.split(['/', '+', ';']).nth(1).unwrap_or("file");
    let mut artifact = binary(&media_type, format!("Generated {}", subtype.to_uppercase()), data);
    artifact.metadata = metadata(std::mem::take(output));
    let source = artifact.metadata.get("sourceCode").filter(|code| code.is_string()).cloned();
    all.push(artifact);
    if let Some(source) = source {
        let mut code = Artifact::new("application/vnd.ant.python", "Source Code", source);
        code.language = Some("python".to_owned());
        all.push(code);
    }
}

/// An entry's `metadata`, with whatever other keys it has left.
fn metadata(mut entry: Map<String, Value>) -> Map<String, Value> {
    let own = entry.get_mut("metadata").and_then(Value::as_object_mut).map(std::mem::take);
    entry.retain(|key, value| !value.is_null() && (key != "metadata" || own.is_none()));
    entry.extend(own.unwrap_or_default());
    entry
}

/// An artifact of base64 or a `data:` URL. Anything else, such as SVG markup, is kept as text.
pub(crate) fn binary(media_type: &str, title: String, data: String) -> Artifact {
    let inline = data_url_type(&data).filter(|kind| kind.contains('/'));
    let mut file = File::new(inline.unwrap_or(media_type), &data);
    if let FileData::Base64(encoded) = &mut file.data {
        let padding = encoded.len().next_multiple_of(4) - encoded.len();
        encoded.push_str(&"=".repeat(padding));
    }
    match file.to_bytes() {
        Ok(_) => Artifact::from_file(title, file),
        Err(_) => Artifact::new(file.media_type, title, data),
    }
}

pub(crate) fn data_url_type(text: &str) -> Option<&str> {
    text.strip_prefix("data:")?.split_once(',')?.0.strip_suffix(";base64")
}

/// The items of a list. A value that is not a list counts as a list of one.
pub(crate) fn items(value: Option<Value>) -> Vec<Value> {
    match value {
        Some(Value::Array(items)) => items,
        other => other.into_iter().collect(),
    }
}

/// Removes and returns the string at `key`. A value of another type stays, so that it is not lost.
pub(crate) fn take_text(fields: &mut Map<String, Value>, key: &str) -> Option<String> {
    let Value::String(text) = fields.get_mut(key)? else {
        return None;
    };
    let text = std::mem::take(text);
    fields.remove(key);
    Some(text)
}

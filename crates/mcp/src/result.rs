//! Splits the result of a call into output for the model and artifacts for people.

use std::collections::HashSet;

use lariat_tools::{Artifact, File, ToolContent, ToolOutput, ToolReply};
use serde_json::{Map, Value, json};

use crate::ToolError;
use crate::extras::{self, UNKNOWN_TYPE, binary, take_text};

/// The image types that every provider with vision accepts.
const VIEWABLE: [&str; 4] = ["image/png", "image/jpeg", "image/gif", "image/webp"];
const WITHHELD: &str = "[binary data, given to the user as an artifact]";

/// An image for the model, with its place among the texts.
struct Image {
    texts_before: usize,
    file: File,
}

/// The parts of one result, sorted by where they go.
#[derive(Default)]
struct Parts<'a> {
    tool: &'a str,
    send_images: bool,
    texts: Vec<String>,
    images: Vec<Image>,
    artifacts: Vec<Artifact>,
    /// The keys of text items other than their text.
    text_keys: Vec<Value>,
}

pub(crate) fn convert(
    tool: &str,
    result: Value,
    send_images: bool,
) -> Result<ToolReply, ToolError> {
    let mut fields = match result {
        Value::Object(fields) => fields,
        other => Map::from_iter([("structuredContent".to_owned(), other)]),
    };
    fields.retain(|_, value| !value.is_null());
    let failed = fields.remove("isError").is_some_and(|flag| flag == true);
    let (content, structured) = (fields.remove("content"), fields.remove("structuredContent"));
    let mut parts = Parts { tool, send_images, ..Parts::default() };
    extras::items(content).into_iter().for_each(|item| parts.add(item));
    if !parts.text_keys.is_empty() {
        fields.insert("content".to_owned(), std::mem::take(&mut parts.text_keys).into());
    }
    parts.artifacts.extend(extras::artifacts(tool, fields));
    let structured = structured.and_then(|structured| parts.deduplicate_structured(structured));
    if failed { Err(parts.into_error(structured)) } else { Ok(parts.into_reply(structured)) }
}

impl Parts<'_> {
    fn add(&mut self, item: Value) {
        let mut item = match item {
            Value::Object(item) => item,
            Value::String(text) => return self.texts.push(text),
            other => return self.texts.push(other.to_string()),
        };
        let kind = take_text(&mut item, "type").unwrap_or_default();
        let resource = item.get_mut("resource").filter(|resource| resource.is_object());
        if let Some(Value::Object(resource)) = resource.map(Value::take) {
            item.extend(resource);
        }
        item.retain(|_, value| !value.is_null());
        let uri = item.get("uri").and_then(Value::as_str).map(str::to_owned);
        let name = ["title", "name"].iter().find_map(|key| item.get(*key)?.as_str());
        let title =
            name.or(uri.as_deref().filter(|uri| !is_data_url(uri))).unwrap_or(self.tool).to_owned();
        let media_type = item.get("mimeType").and_then(Value::as_str).map(str::to_owned);

        let mut artifact = if let Some(text) = take_text(&mut item, "text") {
            if kind != "resource" {
                if !item.is_empty() {
                    self.text_keys.push(Value::Object(item));
                }
                return self.texts.push(text);
            }
            self.texts.push(format!("Resource {title}:\n{text}"));
            Artifact::new(media_type.as_deref().unwrap_or("text/plain"), title, text)
        } else if let Some(data) = take_data(&mut item) {
            self.add_binary(media_type.as_deref().unwrap_or(UNKNOWN_TYPE), title, data)
        } else if let Some(uri) = uri {
            self.texts.push(format!("Resource link: {}", Value::Object(item.clone())));
            Artifact::new("text/uri-list", title, uri)
        } else {
            self.texts
                .push(format!("[content of type {kind:?}, given to the user as an artifact]"));
            item.insert("type".to_owned(), kind.into());
            Artifact::new("application/json", title, std::mem::take(&mut item))
        };
        item.retain(|key, _| key != "mimeType" || artifact.media_type == "text/uri-list");
        artifact.metadata = item;
        self.artifacts.push(artifact);
    }

    fn add_binary(&mut self, media_type: &str, title: String, data: String) -> Artifact {
        let artifact = binary(media_type, title, data);
        let Artifact { media_type, title, content, .. } = &artifact;
        let file = content.as_str().filter(|data| artifact.base64 && !data.is_empty());
        let file = file.map(|data| File::new(media_type, data).with_filename(title));
        let note = || format!("[{media_type} {title:?}, given to the user as an artifact]");
        self.texts.push(file.as_ref().and_then(File::to_prompt_text).unwrap_or_else(note));
        if self.send_images
            && VIEWABLE.contains(&media_type.as_str())
            && let Some(file) = file
        {
            self.images.push(Image { texts_before: self.texts.len(), file });
        }
        artifact
    }

    /// Returns `structuredContent` without its binary data, or `None` if a text item already holds
    /// the same value. Most servers send both.
    fn deduplicate_structured(&mut self, mut structured: Value) -> Option<Value> {
        // SDKs wrap what is not an object under one key, such as `result`.
        let inner =
            structured.as_object().filter(|all| all.len() == 1).and_then(|all| all.values().next());
        let copy = self.texts.iter().position(|text| {
            let parsed = serde_json::from_str::<Value>(text).ok();
            parsed.as_ref() == Some(&structured)
                || inner.is_some_and(|inner| inner == text || parsed.as_ref() == Some(inner))
        });
        let binaries = self.artifacts.iter().filter(|artifact| artifact.base64);
        let mut known: HashSet<_> =
            binaries.filter_map(|one| one.content.as_str()).map(Into::into).collect();
        match (copy, self.extract_binaries(&mut structured, &mut known)) {
            (None, _) => return Some(structured),
            (Some(copy), true) => self.texts[copy] = structured.to_string(),
            (Some(_), false) => {}
        }
        None
    }

    /// Moves binary data out of `value` into artifacts, and says whether there was any.
    fn extract_binaries(&mut self, value: &mut Value, known: &mut HashSet<String>) -> bool {
        let (media_type, data) = match value {
            Value::String(data) if !data.is_empty() && known.contains(data) => {
                (String::new(), data)
            }
            Value::String(data) if is_data_url(data) => (UNKNOWN_TYPE.to_owned(), data),
            Value::Array(items) => {
                return items
                    .iter_mut()
                    .fold(false, |any, item| self.extract_binaries(item, known) | any);
            }
            Value::Object(fields) => {
                let media_type = fields.get("mimeType").and_then(Value::as_str).map(str::to_owned);
                let mut any = false;
                for (key, field) in fields {
                    any |= match (key.as_str(), &media_type, field) {
                        ("data" | "blob", Some(media_type), Value::String(data)) => {
                            self.extract_binary(media_type, data, known)
                        }
                        (_, _, field) => self.extract_binaries(field, known),
                    };
                }
                return any;
            }
            _ => return false,
        };
        self.extract_binary(&media_type, data, known)
    }

    fn extract_binary(
        &mut self,
        media_type: &str,
        data: &mut String,
        known: &mut HashSet<String>,
    ) -> bool {
        if !known.contains(data) {
            let artifact = binary(media_type, self.tool.to_owned(), data.clone());
            if !artifact.base64 || data.is_empty() {
                return false;
            }
            known.insert(data.clone());
            self.artifacts.push(artifact);
        }
        WITHHELD.clone_into(data);
        true
    }

    fn into_error(self, structured: Option<Value>) -> ToolError {
        let mut message = self.texts.join("\n");
        if message.trim().is_empty() {
            message = format!("{} reported an error.", self.tool);
        }
        let error = ToolError::new(ToolError::FAILED, message).with_artifacts(self.artifacts);
        match structured {
            Some(details) => error.with_details(details),
            None => error,
        }
    }

    fn into_reply(mut self, structured: Option<Value>) -> ToolReply {
        let output = match structured {
            Some(structured) if self.texts.is_empty() => ToolOutput::json(structured),
            structured => {
                self.texts.extend(structured.as_ref().map(Value::to_string));
                self.output()
            }
        };
        self.artifacts.into_iter().fold(ToolReply::new(output), ToolReply::with_artifact)
    }

    fn output(&mut self) -> ToolOutput {
        if self.texts.is_empty() && !self.artifacts.is_empty() {
            let titles: Vec<_> = self.artifacts.iter().map(|artifact| &artifact.title).collect();
            return ToolOutput::text(format!("[artifacts given to the user: {}]", json!(titles)));
        }
        if self.images.is_empty() {
            return ToolOutput::text(self.texts.join("\n"));
        }
        let (mut images, mut items) = (self.images.drain(..).peekable(), Vec::new());
        for (count, text) in (1..).zip(self.texts.drain(..)) {
            items.push(ToolContent::text(text));
            if let Some(image) = images.next_if(|image| image.texts_before == count) {
                items.push(ToolContent::Media(image.file));
            }
        }
        ToolOutput::content(items)
    }
}

fn take_data(item: &mut Map<String, Value>) -> Option<String> {
    let inline = item.get("uri").and_then(Value::as_str).is_some_and(is_data_url);
    take_text(item, "data")
        .or_else(|| take_text(item, "blob"))
        .or_else(|| inline.then(|| take_text(item, "uri"))?)
}

fn is_data_url(text: &str) -> bool {
    extras::data_url_type(text).is_some()
}

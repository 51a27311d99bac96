//! Keeps credentials out of a recording.
//!
//! The rules that apply to requests decide what matches, so they are part of the stored format.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex};

use lariat_provider_core::StreamPart;
use serde_json::{Value, json};

use super::format::Answer;
use crate::lock;

const REDACTED: &str = "[redacted]";
/// A shorter value is too likely to be an ordinary word as well.
const MIN_SECRET_BYTES: usize = 8;

/// The texts to keep out of the file. Clones share them.
#[derive(Clone, Default)]
pub(super) struct Secrets(Arc<Mutex<Known>>);

#[derive(Default)]
struct Known {
    credentials: BTreeSet<String>,
    /// Any header may hold a key, but most hold ordinary words. So these are replaced only in
    /// errors, which is where a server would repeat one.
    header_values: BTreeSet<String>,
}

impl Secrets {
    pub(super) fn add(&self, secret: &str) {
        if !secret.trim().is_empty() {
            // A tool call's input is JSON inside a string, where the secret would be escaped.
            let quoted = json!(secret).to_string();
            let escaped = &quoted[1..quoted.len() - 1];
            lock(&self.0).credentials.extend([secret.to_owned(), escaped.to_owned()]);
        }
    }

    pub(super) fn learn_from_headers(&self, headers: &[(String, String)]) {
        for (name, value) in headers {
            self.learn_from_header(name, value);
        }
    }

    fn learn_from_header(&self, name: &str, value: &str) {
        if is_credential(name) || name.to_ascii_lowercase().ends_with("-key") {
            self.learn(value);
        } else if value.len() >= MIN_SECRET_BYTES {
            lock(&self.0).header_values.insert(value.to_owned());
        }
    }

    /// Remembers a credential, without a scheme such as `Bearer` before it.
    fn learn(&self, value: &str) {
        for word in value.split_whitespace().filter(|word| word.len() >= MIN_SECRET_BYTES) {
            self.add(word);
        }
    }

    /// Removes the credentials from a call's provider options or from a provider tool's settings,
    /// and remembers them in case an answer repeats one.
    pub(super) fn clean_settings(&self, mut settings: Value) -> Value {
        for (name, mut value) in remove_credentials(&mut settings) {
            match &value {
                Value::Object(headers) if is_headers(&name) => {
                    for (name, value) in headers {
                        self.learn_from_header(name, value.as_str().unwrap_or_default());
                    }
                }
                _ => edit_strings(&mut value, &|text| self.learn(text)),
            }
        }
        // The URL of a hosted MCP server often has its key in the path.
        edit_strings(&mut settings, &|text| {
            if !text.contains(char::is_whitespace) {
                *text = with_host_only(text);
            }
        });
        settings
    }

    /// Replaces each known credential in the strings and keys of `value`.
    pub(super) fn redact(&self, value: &mut Value) {
        let credentials = longest_first(&lock(&self.0).credentials);
        if !credentials.is_empty() {
            edit_strings(value, &|text| replace_all(text, &credentials));
            edit_keys(value, &|key| replace_all(key, &credentials));
        }
    }

    /// The answer as JSON that is safe to store.
    pub(super) fn redact_answer(&self, mut answer: Answer) -> Value {
        self.join_deltas_that_hold_secrets(&mut answer.parts);
        let mut answer = json!(answer);
        for part in answer["parts"].as_array_mut().into_iter().flatten() {
            let metadata = part.get_mut("providerMetadata").and_then(Value::as_object_mut);
            for values in metadata.into_iter().flat_map(|providers| providers.values_mut()) {
                remove_credentials(values);
            }
        }
        self.redact(&mut answer);
        let header_values = longest_first(&lock(&self.0).header_values);
        for pointer in ["/ending/error/message", "/ending/error/providerMessage"] {
            if let Some(Value::String(text)) = answer.pointer_mut(pointer) {
                replace_all(text, &header_values);
                *text = without_key_like_words(text);
            }
        }
        answer
    }

    /// A model streams a secret in pieces, none of which would be recognised. So the whole text of
    /// a block that holds one moves into the block's first delta.
    fn join_deltas_that_hold_secrets(&self, parts: &mut [StreamPart]) {
        let mut blocks: HashMap<_, Vec<&mut String>> = HashMap::new();
        for part in parts {
            let kind = std::mem::discriminant(part);
            if let StreamPart::TextDelta { id, delta, .. }
            | StreamPart::ReasoningDelta { id, delta, .. }
            | StreamPart::ToolInputDelta { id, delta, .. } = part
            {
                blocks.entry((kind, id.clone())).or_default().push(delta);
            }
        }
        let known = lock(&self.0);
        for deltas in blocks.into_values() {
            let mut whole: String = deltas.iter().map(|delta| delta.as_str()).collect();
            if known.credentials.iter().any(|secret| whole.contains(secret)) {
                for delta in deltas {
                    *delta = std::mem::take(&mut whole);
                }
            }
        }
    }
}

/// Removes each field that is named like a credential, at any depth, and returns those fields.
/// They are removed and not masked, so that a replay matches whether or not it sets them.
pub(super) fn remove_credentials(value: &mut Value) -> Vec<(String, Value)> {
    let mut removed = Vec::new();
    match value {
        Value::Array(items) => removed.extend(items.iter_mut().flat_map(remove_credentials)),
        Value::Object(fields) => fields.retain(|name, field| {
            let is_secret = (is_credential(name) || is_headers(name))
                && !(field.is_number() || field.is_boolean());
            if is_secret {
                removed.push((name.clone(), field.take()));
            } else {
                removed.extend(remove_credentials(field));
            }
            !is_secret
        }),
        _ => {}
    }
    removed
}

fn is_credential(name: &str) -> bool {
    const ENDINGS: [&str; 15] = [
        "accesskey",
        "accesskeyid",
        "apikey",
        "auth",
        "authorization",
        "bearer",
        "cookie",
        "credential",
        "credentials",
        "password",
        "privatekey",
        "secret",
        "secretkey",
        "subscriptionkey",
        "token",
    ];
    let name = name.replace(['-', '_'], "").to_ascii_lowercase();
    name == "key" || ENDINGS.iter().any(|ending| name.ends_with(ending))
}

fn is_headers(name: &str) -> bool {
    name.to_ascii_lowercase().ends_with("headers")
}

/// A URL in three pieces, without its user name and password.
struct Url<'a> {
    scheme: &'a str,
    host: &'a str,
    /// The path, query and fragment.
    rest: &'a str,
}

impl<'a> Url<'a> {
    fn split(text: &'a str) -> Option<Self> {
        let (scheme, rest) = text.split_once("://")?;
        let (authority, rest) = rest.split_at(rest.find(['/', '?', '#']).unwrap_or(rest.len()));
        let host = authority.rsplit_once('@').map_or(authority, |(_, host)| host);
        Some(Self { scheme, host, rest })
    }
}

/// If `text` is a URL, hides all that follows its host.
fn with_host_only(text: &str) -> String {
    match Url::split(text) {
        Some(Url { scheme, host, rest: "" | "/" }) => format!("{scheme}://{host}"),
        Some(Url { scheme, host, .. }) => format!("{scheme}://{host}/{REDACTED}"),
        None => text.to_owned(),
    }
}

/// Removes the password and the parameters that sign a URL, and keeps what names the file.
pub(super) fn without_url_credentials(url: &str) -> String {
    let Some(Url { scheme, host, rest }) = Url::split(url) else { return url.to_owned() };
    let (path, query) = rest.split_once('?').unwrap_or((rest, ""));
    let is_public = |parameter: &&str| {
        let name = parameter.split('=').next().unwrap_or_default().to_ascii_lowercase();
        !(is_credential(&name) || name == "sig" || name.ends_with("signature"))
    };
    let query = query.split('&').filter(is_public).collect::<Vec<_>>().join("&");
    let separator = if query.is_empty() { "" } else { "?" };
    format!("{scheme}://{host}{path}{separator}{query}")
}

/// Hides what looks like a key in an error's text, in case the backend failed to.
fn without_key_like_words(text: &str) -> String {
    let is_separator = |c: char| c.is_whitespace() || "\"'`,;()<>".contains(c);
    let (mut safe, mut previous) = (String::new(), "");
    for piece in text.split_inclusive(is_separator) {
        let word = piece.trim_end_matches(is_separator);
        let value = word.rsplit(['=', ':']).next().unwrap_or(word);
        let is_key = previous == "Bearer" || value.starts_with("sk-") || value.starts_with("AIza");
        if is_key && word.len() >= MIN_SECRET_BYTES {
            safe.push_str(REDACTED);
        } else {
            safe.push_str(&with_host_only(word));
        }
        safe.push_str(&piece[word.len()..]);
        previous = word;
    }
    safe
}

/// In this order, a secret that contains another is replaced whole.
fn longest_first(secrets: &BTreeSet<String>) -> Vec<String> {
    let mut secrets: Vec<_> = secrets.iter().cloned().collect();
    secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
    secrets
}

fn replace_all(text: &mut String, secrets: &[String]) {
    for secret in secrets {
        if text.contains(secret) {
            *text = text.replace(secret, REDACTED);
        }
    }
}

fn edit_strings(value: &mut Value, edit: &impl Fn(&mut String)) {
    match value {
        Value::String(text) => edit(text),
        Value::Array(items) => items.iter_mut().for_each(|item| edit_strings(item, edit)),
        Value::Object(fields) => fields.values_mut().for_each(|field| edit_strings(field, edit)),
        _ => {}
    }
}

fn edit_keys(value: &mut Value, edit: &impl Fn(&mut String)) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| edit_keys(item, edit)),
        Value::Object(fields) => {
            for (mut key, mut field) in std::mem::take(fields) {
                edit(&mut key);
                edit_keys(&mut field, edit);
                fields.insert(key, field);
            }
        }
        _ => {}
    }
}

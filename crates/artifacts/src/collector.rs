use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use lariat_tools::provider_core::text_file::without_bom;
use serde::Serialize;
use serde_json::{Map, Value};

use crate::{Artifact, BIBLIOGRAPHY, KNOWLEDGE_GRAPH, ToolError, bibliography, graph};

/// What some servers call a [`KNOWLEDGE_GRAPH`].
const GRAPH_ALIAS: &str = "application/vnd.ant.knowledge-graph";

/// Merges a group, adding a warning for each artifact that it leaves as it came.
type Merger = Arc<dyn Fn(&[&Artifact], &mut Collection) + Send + Sync>;

/// What a run made for people.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Collection {
    /// The merged artifacts, then the others in the order that they came, binary ones last.
    pub artifacts: Vec<Artifact>,
    /// What could not be merged, and why. Each such artifact is in `artifacts` as it came.
    pub warnings: Vec<String>,
}

/// Makes a [`Collection`]. It holds no state: the same artifacts give the same collection.
#[derive(Clone)]
pub struct Collector {
    mergers: Vec<(String, Merger)>,
}

impl Default for Collector {
    fn default() -> Self {
        Self { mergers: Vec::new() }
            .with(BIBLIOGRAPHY, |group, out| {
                let blank = Artifact::new(BIBLIOGRAPHY, "Bibliography", Value::Null);
                merge_json(group, out, blank, bibliography::read, bibliography::merge);
            })
            .with(KNOWLEDGE_GRAPH, |group, out| {
                let blank = Artifact::new(KNOWLEDGE_GRAPH, "Knowledge Graph", Value::Null);
                merge_json(group, out, blank, graph::read, graph::merge);
            })
    }
}

impl Collector {
    /// A collector that merges bibliographies and knowledge graphs.
    pub fn new() -> Self {
        Self::default()
    }

    /// Merges the artifacts of a media type with `merge`, in place of any merger that it had.
    ///
    /// `merge` gets all of them, at least one, in the order that they came. If it fails they are
    /// kept as they are, with a warning.
    ///
    /// ```
    /// use lariat_artifacts::{Artifact, Collector};
    ///
    /// let collector = Collector::new().merger("text/x-log", |logs| {
    ///     let lines: Option<Vec<_>> = logs.iter().map(|log| log.content.as_str()).collect();
    ///     Ok(Artifact::new("text/x-log", "Log", lines.ok_or("a log is not text")?.join("\n")))
    /// });
    /// ```
    #[must_use]
    pub fn merger(
        self,
        media_type: impl AsRef<str>,
        merge: impl Fn(&[&Artifact]) -> Result<Artifact, ToolError> + Send + Sync + 'static,
    ) -> Self {
        self.with(media_type.as_ref(), move |group, out| match merge(group) {
            Ok(merged) => out.artifacts.push(merged),
            Err(why) => group.iter().for_each(|artifact| out.keep(artifact, why.message())),
        })
    }

    /// Collects a run's artifacts, in time proportional to their size.
    pub fn collect(&self, artifacts: &[Artifact]) -> Collection {
        let mut groups: HashMap<&str, Vec<&Artifact>> =
            self.mergers.iter().map(|(kind, _)| (kind.as_str(), Vec::new())).collect();
        let mut direct = Vec::new();
        for artifact in artifacts {
            let Artifact { title, media_type, .. } = artifact;
            let group = groups.get_mut(kind(media_type).as_str());
            tracing::debug!(?title, ?media_type, merges = group.is_some(), "extracted an artifact");
            group.unwrap_or(&mut direct).push(artifact);
        }
        let mut collection = Collection::default();
        for (kind, merge) in &self.mergers {
            if let Some(group) = groups.get(kind.as_str()).filter(|group| !group.is_empty()) {
                tracing::debug!(media_type = ?kind, count = group.len(), "merging artifacts");
                merge(group, &mut collection);
            }
        }
        let (binary, text): (Vec<_>, Vec<_>) = direct.into_iter().partition(|one| one.base64);
        collection.artifacts.extend(text.into_iter().chain(binary).cloned());
        collection
    }

    fn with(
        mut self,
        media_type: &str,
        merge: impl Fn(&[&Artifact], &mut Collection) + Send + Sync + 'static,
    ) -> Self {
        let kind = kind(media_type);
        match self.mergers.iter_mut().find(|(existing, _)| *existing == kind) {
            Some((_, existing)) => *existing = Arc::new(merge),
            None => self.mergers.push((kind, Arc::new(merge))),
        }
        self
    }
}

impl fmt::Debug for Collector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kinds: Vec<_> = self.mergers.iter().map(|(kind, _)| kind).collect();
        f.debug_struct("Collector").field("mergers", &kinds).finish()
    }
}

impl Collection {
    fn keep(&mut self, artifact: &Artifact, why: &str) {
        let Artifact { title, media_type, .. } = artifact;
        self.warnings
            .push(format!("{title:?} ({media_type:?}) is kept as it came, not merged: {why}"));
        self.artifacts.push(artifact.clone());
    }
}

/// A media type without its parameters or letter case.
fn kind(media_type: &str) -> String {
    let essence = media_type.split(';').next().unwrap_or_default().trim().to_ascii_lowercase();
    if essence == GRAPH_ALIAS { KNOWLEDGE_GRAPH.to_owned() } else { essence }
}

/// Merges the artifacts that `read` accepts into the content of `blank`. The others follow it
/// unchanged, each with a warning.
fn merge_json<T>(
    group: &[&Artifact],
    out: &mut Collection,
    mut blank: Artifact,
    read: fn(Value) -> Result<T, String>,
    merge: fn(Vec<T>) -> Value,
) {
    let (mut parts, mut unreadable, mut metadata) = (Vec::new(), Vec::new(), Map::new());
    for artifact in group {
        match json(artifact).and_then(read) {
            Ok(part) => {
                parts.push(part);
                metadata.extend(artifact.metadata.clone());
            }
            Err(why) => unreadable.push((artifact, why)),
        }
    }
    if !parts.is_empty() {
        (blank.content, blank.metadata) = (merge(parts), metadata);
        out.artifacts.push(blank);
    }
    unreadable.into_iter().for_each(|(artifact, why)| out.keep(artifact, &why));
}

/// An artifact's content as JSON. Servers send it either as a value or inside a string.
fn json(artifact: &Artifact) -> Result<Value, String> {
    if !artifact.content.is_string() {
        return Ok(artifact.content.clone());
    }
    let bytes = artifact.to_bytes().map_err(|cause| cause.to_string())?;
    let json = str::from_utf8(&bytes).map_or(&*bytes, |text| without_bom(text).as_bytes());
    serde_json::from_slice(json).map_err(|cause| format!("it is not JSON ({cause})"))
}

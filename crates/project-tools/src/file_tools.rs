//! Declares the tools that read and edit files: their names, schemas, effects and approvals.

use std::path::Path;

use lariat_tools::{Tool, ToolError, ToolSpec};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::blocking::{StopSignal, blocking};
use crate::edit::{self, Rewrite};
use crate::{Project, find, read};

impl Project {
    /// `read_file`, `list_files` and `search_files`: read-only, and they do not ask.
    ///
    /// They honour `.gitignore`, with or without a repository. The rules of an enclosing repository
    /// count too, unless they ignore the folder itself. Global excludes and `.git/info/exclude` do
    /// not count. Binary files, pipes and devices are listed, but not read or searched.
    ///
    /// `search_files` treats a pattern that is not a valid regex as plain text. The `column` of
    /// `read_file` counts bytes.
    pub fn reading_tools(&self) -> Vec<Tool> {
        vec![
            self.reader("read_file", "Read a text file.", read::read_file),
            self.reader("list_files", "List the names of the files.", find::list_files),
            self.reader("search_files", "Find which files contain a text.", find::search_files),
        ]
    }

    /// `write_file` and `edit_file`: destructive, and they ask first, with a diff.
    ///
    /// A write is atomic, keeps the file's mode, and follows a link to its target. It separates the
    /// file from its other hard links. A file that the user may not write is refused.
    ///
    /// The model sees LF line ends and no byte-order mark. An edited file keeps its own, and new
    /// lines get the line end that most of its lines have.
    pub fn editing_tools(&self) -> Vec<Tool> {
        vec![
            self.editor("write_file", "Create or overwrite a file.", edit::write_file),
            self.editor("edit_file", "Replace some text in a file.", edit::edit_file),
        ]
    }

    fn reader<I: DeserializeOwned + JsonSchema + Send + 'static>(
        &self,
        name: &str,
        description: &str,
        work: fn(&Self, I, &StopSignal) -> Result<String, ToolError>,
    ) -> Tool {
        let project = self.clone();
        Tool::from_spec(plain_spec::<I>(name, description), move |input, context| {
            let project = project.clone();
            let work = blocking(move |stop| work(&project, input, stop));
            async move {
                let done = context.cancel_token().until_cancelled(work).await;
                done.ok_or_else(|| ToolError::new(ToolError::CANCELLED, "It was cancelled."))?
            }
        })
        .read_only()
    }

    fn editor<I: DeserializeOwned + JsonSchema + Send + 'static>(
        &self,
        name: &str,
        description: &str,
        plan: fn(&Path, I) -> Result<Rewrite, ToolError>,
    ) -> Tool {
        let (for_run, for_preview) = (self.folder.clone(), self.folder.clone());
        Tool::from_spec(plain_spec::<I>(name, description), move |input, _| {
            let folder = for_run.clone();
            blocking(move |_| plan(&folder, input)?.apply())
        })
        .with_approval_details(move |input| {
            let folder = for_preview.clone();
            blocking(move |_| plan(&folder, input).map(Rewrite::preview))
        })
        .destructive()
        .needs_approval()
    }
}

/// The spec of `I`, without the keys that tell a model nothing.
fn plain_spec<I: JsonSchema>(name: &str, description: &str) -> ToolSpec {
    let mut schema = lariat_tools::Schema::json_of::<I>();
    let order = lariat_tools::Schema::order_without_serde::<I>(&schema);
    let properties = schema.get_mut("properties").and_then(Value::as_object_mut);
    for property in properties.into_iter().flatten().filter_map(|(_, one)| one.as_object_mut()) {
        property.retain(|key, _| key == "type" || key == "description");
    }
    ToolSpec::new(name, description, schema).with_property_order(order)
}

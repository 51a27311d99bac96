use std::fs;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use lariat_tools::{Tool, ToolError, ToolSpec};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::blocking::{Stop, blocking};
use crate::edit::{self, Rewrite};
use crate::environment::Withheld;
use crate::error::Fault;
use crate::{Error, ErrorKind, find, read};

/// One folder, and the tools that work in it. Cheap to clone.
#[derive(Clone, Debug)]
pub struct Project {
    folder: Arc<Path>,
    pub(crate) output_limit: usize,
    pub(crate) command_timeout: Duration,
    pub(crate) withheld: Arc<Withheld>,
}

impl Project {
    /// The project in `folder`, which must exist and need not be a repository.
    pub fn open(folder: impl AsRef<Path>) -> Result<Self, Error> {
        let given = folder.as_ref();
        let folder = fs::canonicalize(given).map_err(Fault::io("open the folder", given))?;
        if !folder.is_dir() {
            return Err(Error::new(ErrorKind::Storage, format!("{given:?} is not a folder")));
        }
        let command_timeout = Duration::from_secs(120);
        Ok(Self {
            folder: folder.into(),
            output_limit: 4000,
            command_timeout,
            withheld: Arc::default(),
        })
    }

    /// The most bytes of a file, listing or output that one call gives, from 256 to 16 MiB.
    /// The default, 4,000, suits a context of 4,096 tokens: raise it for a larger one.
    #[must_use]
    pub fn output_limit(self, bytes: usize) -> Self {
        Self { output_limit: bytes.clamp(256, 16 << 20), ..self }
    }

    /// The time limit of `shell`, and of declared commands that set none. 2 minutes by default.
    #[must_use]
    pub fn command_timeout(self, limit: Duration) -> Self {
        Self { command_timeout: limit, ..self }
    }

    /// Lets commands inherit this environment variable. By default they inherit all but Lariat's
    /// own: the providers' keys and addresses, the server's token and the store's URL.
    #[must_use]
    pub fn pass_env(mut self, name: &str) -> Self {
        Arc::make_mut(&mut self.withheld).0.remove(name);
        self
    }

    /// Keeps one more environment variable from commands, and so from the model.
    #[must_use]
    pub fn hide_env(mut self, name: &str) -> Self {
        Arc::make_mut(&mut self.withheld).0.insert(name.to_owned());
        self
    }

    /// The folder, as an absolute path with no link in it.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// `read_file`, `list_files` and `search_files`: read-only, and they do not ask.
    pub fn reading_tools(&self) -> Vec<Tool> {
        vec![
            self.reader("read_file", "Read a text file.", read::read_file),
            self.reader("list_files", "List the names of the files.", find::list_files),
            self.reader("search_files", "Find which files contain a text.", find::search_files),
        ]
    }

    /// `write_file` and `edit_file`: destructive, and they ask first, with a diff.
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
        work: fn(&Self, I, &Stop) -> Result<String, ToolError>,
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

use std::collections::{BTreeSet, HashMap};
use std::fmt;
use std::sync::{Arc, Mutex};

use futures::future::join_all;

use crate::sync::lock;
use crate::{Error, Tool, ToolError, ToolSet, async_trait};

/// Where tools are discovered, such as an MCP server.
#[async_trait]
pub trait ToolSource: Send + Sync {
    /// A name for reports. A source added under a name in use replaces the earlier one.
    fn name(&self) -> &str;

    /// The tools that it has now. It must not wait without limit.
    async fn tools(&self) -> Result<Vec<Tool>, ToolError>;

    /// Whether its tools have changed since they were last listed.
    fn is_stale(&self) -> bool {
        false
    }
}

/// What a discovery changed, and what it could not use.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Discovery {
    /// The names of new tools.
    pub added: Vec<String>,
    /// The names of tools that are gone.
    pub removed: Vec<String>,
    /// Invalid tools, and sources that failed. A source that fails keeps the tools that it had.
    pub skipped: Vec<Skipped>,
}

/// A tool or a whole source that a discovery left out.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Skipped {
    /// The source's name.
    pub source: String,
    /// The tool's name, or `None` if the source failed.
    pub tool: Option<String>,
    /// Why.
    pub reason: String,
}

/// Tools that can change while agents run. Clones share them.
#[derive(Clone, Default)]
pub struct Registry(Arc<Shared>);

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    /// One discovery at a time, so that an old list never overwrites a newer one.
    discovering: tokio::sync::Mutex<()>,
}

#[derive(Default)]
struct State {
    tools: ToolSet,
    sources: Vec<Arc<dyn ToolSource>>,
    /// The source of each discovered tool, by name.
    origins: HashMap<String, String>,
}

impl Registry {
    /// No tools.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a tool. Fails if it is invalid or its name is taken.
    pub fn add(&self, tool: Tool) -> Result<(), Error> {
        tool.schema()?;
        lock(&self.0.state).tools.add(tool)
    }

    /// Removes the tool with this full name. A discovered tool comes back at the next refresh.
    pub fn remove(&self, name: &str) -> Option<Tool> {
        let mut state = lock(&self.0.state);
        let removed = state.tools.get(name)?.clone();
        state.tools = state.tools.filter(|tool| tool.name() != name);
        state.origins.remove(name);
        Some(removed)
    }

    /// Adds a source and discovers its tools.
    pub async fn add_source(&self, source: impl ToolSource + 'static) -> Discovery {
        let name = source.name().to_owned();
        {
            let sources = &mut lock(&self.0.state).sources;
            sources.retain(|other| other.name() != name);
            sources.push(Arc::new(source));
        }
        self.discover(|source| source.name() == name).await
    }

    /// Asks every source again. Runs under way keep the tools that they began with.
    pub async fn refresh(&self) -> Discovery {
        self.discover(|_| true).await
    }

    /// The tools as they were last discovered.
    pub fn tools(&self) -> ToolSet {
        lock(&self.0.state).tools.clone()
    }

    /// The namespaces that hold tools, in alphabetical order. The default namespace is `""`.
    pub fn namespaces(&self) -> Vec<String> {
        let tools = self.tools();
        let names: BTreeSet<_> =
            tools.iter().map(|tool| tool.namespace().unwrap_or_default()).collect();
        names.into_iter().map(str::to_owned).collect()
    }

    /// The tools, after asking again the sources that say that theirs have changed.
    pub async fn fresh_tools(&self) -> ToolSet {
        if self.sources().iter().any(|source| source.is_stale()) {
            Box::pin(self.discover(|source| source.is_stale())).await;
        }
        self.tools()
    }

    pub(crate) fn sources(&self) -> Vec<Arc<dyn ToolSource>> {
        lock(&self.0.state).sources.clone()
    }

    async fn discover(&self, wanted: impl Fn(&dyn ToolSource) -> bool) -> Discovery {
        let _one_at_a_time = self.0.discovering.lock().await;
        let mut sources = self.sources();
        sources.retain(|source| wanted(&**source));
        let lists = join_all(sources.iter().map(|source| source.tools())).await;
        let mut report = Discovery::default();
        for (source, list) in sources.iter().zip(lists) {
            let source = source.name();
            match list {
                Ok(list) => {
                    let mut found = ToolSet::default();
                    for tool in list {
                        if let Err(cause) = found.add(tool.clone()) {
                            report.skip(source, Some(&tool), &cause);
                        }
                    }
                    lock(&self.0.state).replace(source, &found, &mut report);
                }
                Err(cause) => report.skip(source, None, &cause),
            }
        }
        report
    }
}

impl State {
    /// Replaces the tools of `source` with `found`. Tools that remain keep their position, so that
    /// a provider's prompt cache stays valid.
    fn replace(&mut self, source: &str, found: &ToolSet, report: &mut Discovery) {
        let is_own = |origins: &HashMap<String, String>, tool: &Tool| {
            origins.get(tool.name()).is_some_and(|origin| origin == source)
        };
        let mut tools = ToolSet::default();
        for old in self.tools.iter() {
            match found.get(old.name()) {
                _ if !is_own(&self.origins, old) => tools.push(old.clone()),
                Some(new) => tools.push(new.clone()),
                None => {
                    self.origins.remove(old.name());
                    report.removed.push(old.name().to_owned());
                }
            }
        }
        for new in found.iter() {
            if is_own(&self.origins, new) {
                continue;
            }
            match tools.add(new.clone()) {
                Ok(()) => {
                    self.origins.insert(new.name().to_owned(), source.to_owned());
                    report.added.push(new.name().to_owned());
                }
                Err(clash) => report.skip(source, Some(new), &clash),
            }
        }
        self.tools = tools;
    }
}

impl Discovery {
    fn skip(&mut self, source: &str, tool: Option<&Tool>, reason: &dyn fmt::Display) {
        tracing::warn!(source, %reason, "skipped in tool discovery");
        let tool = tool.map(|tool| tool.name().to_owned());
        self.skipped.push(Skipped { source: source.to_owned(), tool, reason: reason.to_string() });
    }
}

impl fmt::Debug for Registry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.tools().iter()).finish()
    }
}

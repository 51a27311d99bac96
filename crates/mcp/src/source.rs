//! A server's tools, for the registry.

use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};

use lariat_tools::{Effect, Schema, Tool, ToolSource, ToolSpec, async_trait};
use serde_json::Value;
use tokio::time::timeout;

use crate::ToolError;
use crate::server::Server;
use crate::status::{ServerState, ServerStatus};
use crate::sync::lock;

pub(crate) struct Source {
    server: Arc<Server>,
    /// The first list of tools. It is fetched in advance so that servers start concurrently,
    /// whereas the registry asks one source at a time.
    first: Mutex<Option<Vec<Tool>>>,
}

impl Source {
    pub(crate) async fn start(server: Arc<Server>) -> Result<(Self, ServerStatus), String> {
        let (tools, status) = list(&server).await?;
        Ok((Self { server, first: Mutex::new(Some(tools)) }, status))
    }
}

#[async_trait]
impl ToolSource for Source {
    fn name(&self) -> &str {
        &self.server.name
    }

    async fn tools(&self) -> Result<Vec<Tool>, ToolError> {
        if let Some(first) = lock(&self.first).take() {
            return Ok(first);
        }
        Ok(list(&self.server).await.map_err(|why| self.server.failure(&why))?.0)
    }

    fn is_stale(&self) -> bool {
        self.server.tools_stale.load(Ordering::SeqCst)
    }
}

async fn list(server: &Arc<Server>) -> Result<(Vec<Tool>, ServerStatus), String> {
    let connected = server.connection().await;
    // Clear the flag before listing, so that a change during the listing sets it again. Clear it
    // after a failed connection too, or every run would wait for a server that is down.
    server.tools_stale.store(false, Ordering::SeqCst);
    let connection = connected?;
    connection.watch_tools();
    let limit = server.config.startup_timeout;
    let entries = timeout(limit, server.tool_entries()).await.map_err(|_| {
        format!("it did not list its tools in {limit:?} (`startupTimeoutSeconds`)")
    })??;
    let mut status = ServerStatus::new(&server.name, ServerState::Ready);
    (status.revision, status.instructions) = (connection.revision(), connection.instructions());
    let server = server.clone();
    // Compiling hundreds of schemas takes too long for the runtime's own threads.
    let tools = tokio::task::spawn_blocking(move || {
        let tools = entries.iter().filter_map(|entry| tool(&server, entry, &mut status)).collect();
        (tools, status)
    });
    let (tools, status) = tools.await.map_err(|cause| cause.to_string())?;
    for warning in &status.warnings {
        tracing::warn!(server = status.name, warning, "an MCP tool has a faulty schema");
    }
    Ok((tools, status))
}

/// Builds the tool for one entry of the list, or returns `None` if the config excludes it. An
/// unusable entry becomes an invalid tool, which the registry skips and reports.
fn tool(server: &Arc<Server>, entry: &Value, status: &mut ServerStatus) -> Option<Tool> {
    let config = &server.config;
    let name = entry["name"].as_str().unwrap_or_default();
    if !config.offers(name) {
        status.excluded.push(name.to_owned());
        return None;
    }
    let schema = &entry["inputSchema"];
    let tool = with_schema(server, entry, schema.clone());
    if entry["execution"]["taskSupport"] == "required" {
        return Some(tool.unusable("it runs only as a task, and Lariat does not support tasks"));
    }
    if tool.is_usable() {
        return Some(tool);
    }
    let Some((repaired, places)) = Schema::without_faults(schema) else { return Some(tool) };
    let repaired = with_schema(server, entry, repaired);
    if repaired.is_usable() {
        status.warnings.push(format!(
            "the schema of the tool {:?} is not valid at {}, so that part is not checked",
            tool.name(),
            places.join(", ")
        ));
    }
    Some(repaired)
}

fn with_schema(server: &Arc<Server>, entry: &Value, schema: Value) -> Tool {
    let config = &server.config;
    let name: Arc<str> = entry["name"].as_str().unwrap_or_default().into();
    let description = entry["description"].as_str().or(entry["title"].as_str());
    let spec = ToolSpec::new(&*name, description.unwrap_or_default(), schema);
    let owner = server.clone();
    let tool = Tool::from_spec(spec, move |arguments: Value, context| {
        let (server, name) = (owner.clone(), name.clone());
        async move { server.call(&name, arguments, &context).await }
    });
    let hints = &entry["annotations"];
    let tool = match config.trusted {
        true if hints["readOnlyHint"] == true => tool.read_only(),
        true if hints["destructiveHint"] == false => {
            tool.with_effect(Effect::Independent).needs_approval()
        }
        _ => tool.destructive().needs_approval(),
    };
    let tool = tool.in_namespace(&server.name).in_category("mcp");
    match config.tool_timeout {
        Some(limit) => tool.with_timeout(limit),
        None => tool,
    }
}

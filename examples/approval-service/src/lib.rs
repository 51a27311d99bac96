//! An agent whose tool comes from an MCP server, and waits for an approval in SQLite.

use std::path::Path;

use lariat_agent_loop::{AgentBuilder, Answer, Journal, Message, Scheduler};
use lariat_mcp::{Config, Registry, ServerConfig, Servers};
use lariat_store::SqliteStore;

pub type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

pub enum Request<'a> {
    Ask(&'a str),
    Answer(Answer),
    /// Go on after an outage of the models.
    Retry,
}

/// Takes the conversation in `database` as far as it can go. Gives the answer, or the call that
/// waits. The tools are those of `program mcp`.
pub async fn handle(
    agent: AgentBuilder,
    database: &Path,
    program: &Path,
    request: Request<'_>,
) -> Result<String> {
    let mut journal = Journal::open(SqliteStore::open(database).await?, "doors").await?;
    match (request, journal.pending().first()) {
        (Request::Ask(prompt), None) => journal.begin([Message::user(prompt)])?,
        (Request::Ask(_), Some(_)) => return Err("a call still waits for approval".into()),
        (Request::Answer(answer), Some(call)) => journal.answer(&call.id, answer)?,
        (Request::Answer(_), None) => return Err("no call waits for approval".into()),
        (Request::Retry, _) => journal.retry()?,
    }

    let config = Config::new().server("doors", ServerConfig::command(program).args(["mcp"]));
    let registry = Registry::new();
    let servers = Servers::start(&config, &registry).await;
    if let Some(failure) = servers.failures().first() {
        return Err(failure.to_string().into());
    }
    let ending = agent.scheduler(Scheduler::new().registry(registry)).build()?.run(journal).await;
    servers.shutdown().await;

    match ending {
        Ok(done) => Ok(done.text()),
        Err(ending) => match ending.pending().first() {
            Some(call) => Ok(format!("waiting: {} {}", call.tool_name, call.input)),
            None => Err(ending.into()),
        },
    }
}

//! `lariat serve`.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use clap::{Args, ValueEnum};
use lariat_server::{OnMessage, Server, Store};
use lariat_store::SqliteStore;

use crate::agent_runtime::AgentRuntime;
use crate::exit::{Failure, Result, Status};
use crate::flags::AgentArgs;
use crate::signals::Interrupt;
use crate::{folders, terminal};

#[derive(Args)]
#[command(
    after_help = "With LARIAT_SERVER_TOKEN set, requests need `Authorization: Bearer TOKEN`."
)]
pub(crate) struct ServeArgs {
    #[command(flatten)]
    agent: AgentArgs,
    /// Any address but loopback needs LARIAT_SERVER_TOKEN; port 0 picks a free one
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:8787")]
    listen: String,
    /// sqlite://PATH or postgres://… [default: this folder's own file, among Lariat's data]
    #[arg(long, value_name = "URL", env = "LARIAT_STORE", hide_env_values = true)]
    store: Option<String>,
    /// Another site whose pages may use the server; may be repeated
    #[arg(long, value_name = "ORIGIN")]
    allow_origin: Vec<String>,
    /// Another Host to answer to on loopback, as behind a proxy; may be repeated
    #[arg(long, value_name = "HOST")]
    allow_host: Vec<String>,
    /// What a message does while the last answer is unfinished
    #[arg(long, value_name = "POLICY", default_value = "interrupt", ignore_case = true)]
    on_message: Policy,
    /// How long a replica may be silent before another takes over its runs [default: 10]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    lease: Option<Duration>,
    /// How long to wait for runs after SIGTERM or Ctrl-C [default: 25]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    drain_timeout: Option<Duration>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Policy {
    /// Stop that answer, and begin a new one
    Interrupt,
    /// Give the message to the model at its next step
    Steer,
    /// Refuse the message with 409
    Reject,
}

impl From<Policy> for OnMessage {
    fn from(policy: Policy) -> Self {
        match policy {
            Policy::Interrupt => Self::Interrupt,
            Policy::Steer => Self::Steer,
            Policy::Reject => Self::Reject,
        }
    }
}

fn seconds(text: &str) -> std::result::Result<Duration, &'static str> {
    let seconds = text.trim().parse().ok().and_then(|it| Duration::try_from_secs_f64(it).ok());
    seconds.ok_or("write a number of seconds, such as 10 or 0.5")
}

pub(crate) async fn serve(args: &ServeArgs, interrupt: &Interrupt) -> Result<Status> {
    #[cfg(unix)]
    raise_open_file_limit();
    let address = interrupt.guard(address(&args.listen)).await?;
    let runtime = interrupt.guard(AgentRuntime::open(&args.agent)).await?;
    let served = listen(args, address, &runtime, interrupt).await;
    runtime.close().await;
    served
}

async fn listen(
    args: &ServeArgs,
    address: SocketAddr,
    runtime: &AgentRuntime,
    interrupt: &Interrupt,
) -> Result<Status> {
    let agent = runtime.agent.to_builder().tools(runtime.client_tools.clone()).build();
    let agent = agent.map_err(|cause| Failure::usage(format!("`client_tools`: {cause}")))?;
    let store = interrupt.guard(store(args.store.as_deref())).await?;
    let mut server = Server::builder(agent, store).on_message(args.on_message.into());
    for origin in &args.allow_origin {
        server = server.allow_origin(origin);
    }
    for host in &args.allow_host {
        server = server.allow_host(host);
    }
    if let Some(lease) = args.lease {
        server = server.lease(lease);
    }
    if let Some(limit) = args.drain_timeout {
        server = server.drain_timeout(limit);
    }
    let server = server.build().map_err(Failure::from_setting)?;

    let listener = server.bind(address).map_err(Failure::from_setting)?;
    let address = listener.local_addr().map_err(Failure::storage)?;
    terminal::out(&format!("Listening on http://{address}\n"))?;
    let serving = server.serve(listener, interrupt.token.cancelled());
    let second_interrupt = async {
        interrupt.token.cancelled().await;
        terminal::note("waiting for the runs under way; Ctrl-C leaves them to the next start");
        tokio::signal::ctrl_c().await
    };
    tokio::select! {
        served = serving => Ok(served.map(|()| Status::Completed)?),
        Ok(()) = second_interrupt => Err(Failure::cancelled()),
    }
}

/// Raises the soft limit on open files, which is usually 1,024. Each stream holds two sockets, one
/// to the browser and one to the model.
#[cfg(unix)]
fn raise_open_file_limit() {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
    // Systems refuse more than this even when they report no hard limit.
    const MOST: u64 = if cfg!(target_vendor = "apple") { 10_240 } else { 1 << 20 };
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let wanted = maximum.unwrap_or(MOST).min(MOST);
    if let Some(current) = current.filter(|current| *current < wanted)
        && let Err(cause) = setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), maximum })
    {
        terminal::warn(format!(
            "the limit of {current} open files could not be raised ({cause}), and a stream needs two"
        ));
    }
}

async fn address(text: &str) -> Result<SocketAddr> {
    let found = tokio::net::lookup_host(text.trim()).await.ok().and_then(|mut all| all.next());
    found.ok_or_else(|| {
        Failure::usage(format!("cannot listen on {text:?}; write HOST:PORT, as in 127.0.0.1:8787"))
    })
}

async fn store(url: Option<&str>) -> Result<Arc<dyn Store>> {
    if let Some(url) = url {
        let store = lariat_store::open(url).await.map_err(Failure::from_setting)?;
        let file =
            url.trim().strip_prefix("sqlite://").and_then(|it| std::fs::canonicalize(it).ok());
        if file.zip(folders::current().ok()).is_some_and(|(file, folder)| file.starts_with(folder))
        {
            terminal::warn(
                "the agent's tools can read or damage a store in its folder; move it out",
            );
        }
        return Ok(store);
    }
    // Each folder has its own file. Tools act on the current folder, so a server in another folder
    // must never resume these runs.
    let name: String = folders::current_key()?.chars().take(16).collect();
    let path = folders::data()?.join("conversations").join(name + ".db");
    terminal::note(format!("conversations are kept in {}", path.display()));
    Ok(Arc::new(SqliteStore::open(path).await?))
}

impl Failure {
    /// Wrong usage if the setting itself is at fault, and otherwise a failure.
    fn from_setting(error: lariat_agent_loop::Error) -> Self {
        match error.kind() {
            lariat_agent_loop::ErrorKind::InvalidRequest => Self::usage(error),
            _ => error.into(),
        }
    }
}

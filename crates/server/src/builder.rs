use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use axum::http::Uri;
use axum::http::request::Parts;
use axum::http::uri::Authority;
use futures::FutureExt;

use crate::approvals::Permissions;
use crate::http::access::Access;
use crate::runs::{Replica, Settings};
use crate::{
    Agents, Approval, Caller, Collector, Error, OnMessage, Redaction, Server, Store, invalid,
};

const TOKEN_VARIABLE: &str = "LARIAT_SERVER_TOKEN";

/// Builds a [`Server`].
#[must_use]
pub struct ServerBuilder {
    settings: Settings,
    access: Access,
    permissions: Permissions,
    max_body_size: usize,
}

impl Server {
    /// Starts to build a server that keeps its conversations in `store`.
    pub fn builder(agents: impl Into<Agents>, store: impl Store + 'static) -> ServerBuilder {
        ServerBuilder::new(agents.into(), Arc::new(store))
    }
}

impl ServerBuilder {
    fn new(agents: Agents, store: Arc<dyn Store>) -> Self {
        let settings = Settings {
            presenter: agents.presenter(),
            agents,
            store,
            on_message: OnMessage::default(),
            lease: Duration::from_secs(10),
            drain_timeout: Duration::from_secs(25),
            max_runs: 10_000,
        };
        Self {
            settings,
            access: Access::default(),
            permissions: Permissions::default(),
            max_body_size: 16 << 20,
        }
    }

    /// Requires `Authorization: Bearer TOKEN` on every route but health. By default the token is
    /// `LARIAT_SERVER_TOKEN`, if that is set.
    pub fn token(mut self, token: impl Into<String>) -> Self {
        self.access.token = Some(token.into());
        self
    }

    /// Names the caller of each request, from its headers or extensions. Callers see only their
    /// own conversations, and `None` is refused with 401. With no hook, all are one caller.
    pub fn caller<Fut>(mut self, hook: impl Fn(Parts) -> Fut + Send + Sync + 'static) -> Self
    where
        Fut: Future<Output = Option<String>> + Send + 'static,
    {
        self.access.hook = Some(Arc::new(move |request| hook(request).boxed()));
        self
    }

    /// Says which callers are staff. Staff can list and answer the approvals of all callers, and
    /// still see only their own conversations. By default nobody is.
    pub fn staff<Fut>(mut self, hook: impl Fn(Caller) -> Fut + Send + Sync + 'static) -> Self
    where
        Fut: Future<Output = bool> + Send + 'static,
    {
        self.permissions.staff = Some(Arc::new(move |caller| hook(caller).boxed()));
        self
    }

    /// Says whether a caller may approve, deny or modify a call. It is asked about the
    /// conversation's owner and about [staff](Self::staff), who by default may answer every
    /// approval. A refusal is a 403, and the call goes on waiting.
    pub fn may_answer<Fut>(
        mut self,
        hook: impl Fn(Caller, Approval) -> Fut + Send + Sync + 'static,
    ) -> Self
    where
        Fut: Future<Output = bool> + Send + 'static,
    {
        self.permissions.may_answer =
            Some(Arc::new(move |caller, approval| hook(caller, approval).boxed()));
        self
    }

    /// Sets what happens to a message that arrives while a run is open. By default it interrupts.
    pub fn on_message(mut self, policy: OnMessage) -> Self {
        self.settings.on_message = policy;
        self
    }

    /// Answers to this `Host` too, on any port, as behind a proxy on the same machine.
    pub fn allow_host(mut self, host: impl Into<String>) -> Self {
        self.access.hosts.push(host.into());
        self
    }

    /// Lets the pages of another origin, such as `http://localhost:5173`, use the server.
    pub fn allow_origin(mut self, origin: impl Into<String>) -> Self {
        self.access.origins.push(origin.into());
        self
    }

    /// Sets how a run's artifacts are merged.
    pub fn collector(mut self, collector: Collector) -> Self {
        self.settings.presenter.collector = collector;
        self
    }

    /// Decides what clients see of errors and of tool calls. By default they see everything, so a
    /// server that faces the public needs this.
    pub fn redact(mut self, redaction: Redaction) -> Self {
        self.settings.presenter.redaction = redaction;
        self
    }

    /// How long a replica may be silent before its runs are taken over. 10 seconds by default.
    /// Give all replicas the same.
    ///
    /// A replica that cannot renew its lease drops its runs just before the lease expires. One that
    /// was only paused finds its next write refused, so it starts no further tool.
    ///
    /// A run fails if it is taken over 20 times without storing a step, or if its agent cannot be
    /// built for three leases. Failover keeps retrying while a chat service's settings cannot be
    /// read at all. It also keeps retrying a journal that it cannot read, since a newer release may
    /// have written it; a warning names the journal's key at each attempt.
    pub fn lease(mut self, lease: Duration) -> Self {
        self.settings.lease = lease;
        self
    }

    /// How long a [drain](Server::drain) waits for runs. 25 seconds by default.
    pub fn drain_timeout(mut self, timeout: Duration) -> Self {
        self.settings.drain_timeout = timeout;
        self
    }

    /// The largest request body. 16 MiB by default.
    pub fn max_body_size(mut self, bytes: usize) -> Self {
        self.max_body_size = bytes;
        self
    }

    /// The most runs that this replica drives at once; more are refused with 503. 10,000 by
    /// default. A suspended run does not count.
    pub fn max_runs(mut self, runs: usize) -> Self {
        self.settings.max_runs = runs;
        self
    }

    /// The server, which at once starts to look for runs that have no driver. It needs a Tokio runtime.
    pub fn build(self) -> Result<Server, Error> {
        let Self { settings, mut access, permissions, max_body_size } = self;
        if tokio::runtime::Handle::try_current().is_err() {
            return Err(invalid("a server must be built inside a Tokio runtime"));
        }
        if settings.lease < Duration::from_millis(100) {
            return Err(invalid("the lease must be at least 100 ms"));
        }
        let variable = || Some(std::env::var_os(TOKEN_VARIABLE)?.to_string_lossy().into_owned());
        access.token = access.token.or_else(variable).as_deref().map(token).transpose()?;
        access.hosts = access.hosts.iter().map(|it| host(it)).collect::<Result<_, _>>()?;
        access.origins = access.origins.iter().map(|it| origin(it)).collect::<Result<_, _>>()?;
        Ok(Server { replica: Replica::start(settings), access, permissions, max_body_size })
    }
}

fn token(token: &str) -> Result<String, Error> {
    let token = token.trim();
    if token.is_empty() || !token.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Err(invalid(format!(
            "the server's token ({TOKEN_VARIABLE}) must be ASCII with no spaces, and not empty"
        )));
    }
    Ok(token.to_owned())
}

fn host(host: &str) -> Result<String, Error> {
    let name = host.trim().parse::<Authority>().map(|host| host.host().to_owned());
    let name = name.ok().filter(|name| !name.contains('*'));
    name.ok_or_else(|| invalid(format!("{host:?} is not a host; write one like chat.example.com")))
}

/// Normalises an origin to the form that browsers send: no path, and no default port.
fn origin(origin: &str) -> Result<String, Error> {
    let uri = origin.trim().parse::<Uri>().unwrap_or_default();
    match (uri.scheme_str(), uri.authority(), uri.path(), uri.port_u16()) {
        (Some(scheme @ "http"), Some(site), "/", Some(80))
        | (Some(scheme @ "https"), Some(site), "/", Some(443)) => {
            Ok(format!("{scheme}://{}", site.host()))
        }
        (Some(scheme), Some(site), "/", _) if !origin.contains('*') => {
            Ok(format!("{scheme}://{site}"))
        }
        _ => {
            Err(invalid(format!("{origin:?} is not an origin; write one like https://example.com")))
        }
    }
}

impl fmt::Debug for ServerBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ServerBuilder").field("settings", &self.settings).finish_non_exhaustive()
    }
}

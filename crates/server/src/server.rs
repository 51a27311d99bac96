use std::fmt;
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::serve::ListenerExt;
use futures::future::{Either, select};
use lariat_agent_loop::CancelToken;
use lariat_agent_loop::provider_core::Role;
use tokio::net::{TcpListener, TcpSocket};

use crate::approvals::{Answerer, Permissions};
use crate::caller::MAX_CALLER;
use crate::conversation::Chat;
use crate::http::access::{Access, is_loopback};
use crate::http::app::{App, detached};
use crate::http::{request, routes};
use crate::runs::{Answers, Paging, Precondition, Replica};
use crate::{Answer, Approval, Caller, Error, ErrorKind, Message, Pending, invalid};

/// How long clients get to read the end of their streams, once the runs have drained.
const STREAM_GRACE_PERIOD: Duration = Duration::from_secs(2);

/// One replica: the routes, the runs that they start, and the failover of other replicas' runs.
/// Clones share it.
#[derive(Clone)]
pub struct Server {
    pub(crate) replica: Arc<Replica>,
    pub(crate) access: Access,
    pub(crate) permissions: Permissions,
    pub(crate) max_body_size: usize,
}

impl Server {
    /// The routes under `/api`, to merge or nest into an application's own router.
    ///
    /// With neither a token nor a caller hook they answer only to a local `Host`.
    pub fn router<S>(&self) -> Router<S> {
        let Self { replica, access, permissions, max_body_size } = self.clone();
        routes::router(App { replica, permissions, max_body_size }, access)
    }

    /// Listens on `address`, for [`serve`](Self::serve). Any address but loopback needs a token
    /// or a caller hook.
    pub fn bind(&self, address: SocketAddr) -> Result<TcpListener, Error> {
        self.check_address(address)?;
        let listen = || {
            let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
            socket.set_reuseaddr(cfg!(unix))?;
            socket.bind(address)?;
            // The backlog is large because every browser reconnects at once after a restart.
            socket.listen(4096)
        };
        listen().map_err(|cause| network(format!("cannot listen on {address}: {cause}")))
    }

    /// Serves until `shutdown` is ready, and then [drains](Self::drain).
    pub async fn serve(
        mut self,
        listener: TcpListener,
        shutdown: impl Future<Output = ()>,
    ) -> Result<(), Error> {
        let address = listener.local_addr().map_err(network)?;
        self.check_address(address)?;
        self.access.on_loopback = is_loopback(address.ip());
        let listener = listener.tap_io(|connection| drop(connection.set_nodelay(true)));
        let app = self.router::<()>().into_make_service_with_connect_info::<SocketAddr>();
        let drained = CancelToken::new();
        let closing = drained.clone();
        let serving = axum::serve(listener, app)
            .with_graceful_shutdown(async move { closing.cancelled().await });
        let ending = async {
            shutdown.await;
            self.drain().await;
            drained.cancel();
            tokio::time::sleep(STREAM_GRACE_PERIOD).await;
        };
        match select(pin!(serving.into_future()), pin!(ending)).await {
            Either::Left((served, _)) => served.map_err(network),
            Either::Right(_) => Ok(()),
        }
    }

    /// Refuses new runs, fails the health check, and waits for the runs under way. Those that
    /// outlast the [timeout](crate::ServerBuilder::drain_timeout) are handed to another replica, or
    /// left for the next start.
    pub async fn drain(&self) {
        self.replica.drain().await;
    }

    /// Posts a user message to the owner's conversation, which need not exist yet, and returns
    /// once it is stored. It is treated like one from the browser, under the same
    /// [policy](crate::ServerBuilder::on_message). Posting the same `message_id` again changes
    /// nothing.
    ///
    /// The agent that was last chosen in the conversation answers it. Both the owner and the model
    /// see it as one of the owner's own messages, so give the model facts that it must trust
    /// through a tool instead.
    pub async fn post(
        &self,
        owner: &Caller,
        chat_id: &str,
        message_id: &str,
        message: Message,
    ) -> Result<(), Error> {
        if message.role() != Role::User {
            return Err(invalid("only a user message can be posted; make it with Message::user"));
        }
        let message_id = request::id("a message's id", message_id.to_owned())?;
        let (replica, chat) = (self.replica.clone(), chat(owner, chat_id)?);
        Ok(detached(async move { replica.changes.post(&chat, message_id, message).await }).await?)
    }

    /// Up to `limit` of the approvals that wait in all callers' conversations. For the next page,
    /// pass the last of them as `after`.
    pub async fn approvals(
        &self,
        after: Option<&Approval>,
        limit: usize,
    ) -> Result<Vec<Approval>, Error> {
        let paging = Paging { limit: Some(limit), cursor: after.map(Approval::cursor) };
        Ok(self.replica.lists.approvals(None, &paging).await?.items)
    }

    /// Answers a pending call, without asking [`may_answer`](crate::ServerBuilder::may_answer).
    /// The run goes on once no call waits. Fails with [`ErrorKind::Conflict`] unless that very
    /// request waits, so the answer never applies to other arguments under the same id.
    pub async fn answer(
        &self,
        owner: &Caller,
        chat_id: &str,
        request: &Pending,
        answer: Answer,
    ) -> Result<(), Error> {
        if matches!(answer, Answer::AlwaysTool | Answer::AlwaysNamespace) {
            return Err(invalid("an agent's trust is shared by all callers; use Answer::Once"));
        }
        let answers = vec![(request.id.clone(), answer)];
        let precondition = Precondition::Request(Box::new(request.clone()));
        let answers = Answers { precondition, answers, from: Answerer::Application };
        let (replica, chat) = (self.replica.clone(), chat(owner, chat_id)?);
        detached(async move { replica.changes.answer(&chat, &answers).await }).await?;
        Ok(())
    }

    fn check_address(&self, address: SocketAddr) -> Result<(), Error> {
        if is_loopback(address.ip()) || self.access.authenticates() {
            return Ok(());
        }
        Err(invalid(format!(
            "others can reach {address}, so it needs a token; set LARIAT_SERVER_TOKEN, or listen on 127.0.0.1"
        )))
    }
}

fn chat(owner: &Caller, id: &str) -> Result<Chat, Error> {
    if owner.name().len() > MAX_CALLER {
        return Err(invalid(format!("a caller's name must have at most {MAX_CALLER} bytes")));
    }
    let id = request::id("a conversation's id", id.to_owned())?;
    Ok(Chat { caller: owner.name().to_owned(), id })
}

fn network(cause: impl ToString) -> Error {
    Error::new(ErrorKind::Network, cause.to_string()).with_retryable(false)
}

impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Server").field("settings", &self.replica.settings).finish_non_exhaustive()
    }
}

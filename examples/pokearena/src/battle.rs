use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use lariat_harness::{Environment, Error, ErrorKind, Update, Verdict, View, async_trait};
use pokearena_gateway::{Gateway, Settings};
use tokio::sync::{mpsc, oneshot, watch};

use crate::link::bare;
use crate::record::Record;
use crate::remote::Remote;
use crate::seat::{Notify, Order, Request, Seat, Status, Turn};
use crate::session::Session;
use crate::socket::Dialer;
use crate::{Action, Link, Position, Team, describe};

/// The gateway allows 3 minutes. The rest is for a view that came late or an action that is lost.
const THINKING_TIME: Duration = Duration::from_secs(120);
const JOIN_TIME: Duration = Duration::from_secs(20);

/// Joins battles. Cheap to clone.
#[derive(Clone)]
#[must_use]
pub struct Client {
    pub(crate) team: Team,
    name: Option<String>,
    reconnect_time: Duration,
    notify: Notify,
}

impl Client {
    /// A client with the team in `team.json`.
    pub fn new() -> Self {
        // The gateway's 10 seconds start when it sees the drop, which may be after we do.
        let reconnect_time = Duration::from_secs(20);
        Self { team: Team::default(), name: None, reconnect_time, notify: Arc::new(|_, _| {}) }
    }

    /// Sets the team.
    pub fn team(self, team: Team) -> Self {
        Self { team, ..self }
    }

    /// Sets the trainer's name, of which 24 characters are used.
    pub fn name(self, name: impl Into<Option<String>>) -> Self {
        Self { name: name.into(), ..self }
    }

    /// Sets how long to try to restore a dropped connection. 20 seconds by default.
    pub fn reconnect_time(self, reconnect_time: Duration) -> Self {
        Self { reconnect_time, ..self }
    }

    /// Hears what the gateway says for display, and of dropped connections.
    pub fn on_notice(self, notify: impl Fn(&Link, &str) + Send + Sync + 'static) -> Self {
        Self { notify: Arc::new(notify), ..self }
    }

    /// Takes the seat of a share link or a socket URL. The word `practice` starts a practice
    /// gateway on loopback, for one battle against its bot.
    pub async fn join(&self, link: &str) -> Result<Battle, Error> {
        self.join_with(link, Some(self.team.clone())).await
    }

    /// With no team, the seat waits in team selection until one is submitted.
    pub(crate) async fn join_with(&self, link: &str, team: Option<Team>) -> Result<Battle, Error> {
        let (link, practice): (Link, _) = if bare(link).eq_ignore_ascii_case("practice") {
            let gateway =
                Gateway::start("127.0.0.1:0", Settings::default()).await.map_err(|cause| {
                    Error::new(
                        ErrorKind::Network,
                        format!("cannot start a practice gateway: {cause}"),
                    )
                })?;
            (gateway.against_bot().parse()?, Some(gateway))
        } else {
            (link.parse()?, None)
        };
        let dialer = Dialer::new(&link, self.name.as_deref())?;
        let socket = dialer.dial(JOIN_TIME).await?;
        let (publish, status) = watch::channel(Status::Waiting);
        let (orders, inbox) = mpsc::channel(1);
        let (recorder, record) = watch::channel(Record::default());
        let seat = Seat::new(link.clone(), team, self.notify.clone(), publish, recorder);
        tokio::spawn(Session::new(dialer, seat, inbox, self.reconnect_time).run(socket));
        let remote = Remote { status: status.clone(), record, requests: orders.downgrade() };
        Ok(Battle { link, status, remote, orders: Some(orders), turn: None, _practice: practice })
    }
}

impl Default for Client {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Client").field("name", &self.name).finish_non_exhaustive()
    }
}

/// A seat in a battle. Dropping it leaves the battle.
#[derive(Debug)]
pub struct Battle {
    link: Link,
    status: watch::Receiver<Status>,
    pub(crate) remote: Remote,
    orders: Option<mpsc::Sender<Request>>,
    /// The decision that the last view was of.
    turn: Option<Arc<Turn>>,
    _practice: Option<Gateway>,
}

impl Battle {
    /// Which battle and seat this is.
    pub fn link(&self) -> &Link {
        &self.link
    }
}

#[async_trait]
impl Environment for Battle {
    type State = Position;
    type Action = Action;

    fn rules(&self) -> String {
        describe::RULES.to_owned()
    }

    async fn next(&mut self) -> Result<Update<Self>, Error> {
        let status = self.status.wait_for(|status| !matches!(status, Status::Waiting)).await;
        match status.as_deref() {
            Ok(Status::Owed(turn)) => {
                self.turn = Some(turn.clone());
                let time_left = THINKING_TIME.saturating_sub(turn.began.elapsed());
                Ok(Update::Turn(describe::view(&turn.position, &turn.events).time_left(time_left)))
            }
            Ok(Status::Over(end)) => end.clone().map(Update::Over),
            _ => Err(Error::new(ErrorKind::Network, "the connection's task stopped")),
        }
    }

    async fn act(&mut self, action: &Action) -> Result<Verdict, Error> {
        let (verdict, heard) = oneshot::channel();
        let (Some(orders), Some(turn)) = (&self.orders, self.turn.clone()) else {
            return Ok(Verdict::Stale);
        };
        // If the session has ended, `next` tells how.
        let _ = orders.send(Request::Act(Order { turn, action: *action, verdict })).await;
        Ok(heard.await.unwrap_or(Verdict::Stale))
    }

    async fn interrupted(&mut self) {
        let is_current = |status: &Status| match (status, &self.turn) {
            (Status::Owed(owed), Some(shown)) => Arc::ptr_eq(owed, shown),
            _ => false,
        };
        let _ = self.status.wait_for(|status| !is_current(status)).await;
    }

    async fn leave(&mut self) {
        self.orders = None;
        let _ = self.status.wait_for(|status| matches!(status, Status::Over(_))).await;
    }
}

/// A player in plain code: the move with the most power. It passes if no power is known.
pub fn strongest_move(view: &View<Battle>) -> Option<usize> {
    let powers = view.actions().filter_map(|(number, action)| {
        Some((view.state().move_of(action).filter(|known| known.bp > 0)?.bp, number))
    });
    powers.max().map(|(_, number)| number)
}

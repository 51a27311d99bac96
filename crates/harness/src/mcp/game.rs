//! A joined game. A task owns the environment, so no call to it is cut short when a client's
//! wait runs out or is cancelled.

use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use tokio::sync::{oneshot, watch};
use tokio::task::JoinHandle;
use tokio::time::Instant;

use crate::answer::read_choice;
use crate::render::Menu;
use crate::{Environment, Error, GameResult, Update, Verdict, View};

#[derive(Clone)]
pub(super) enum Phase {
    Waiting,
    Offered(Offer),
    /// The client has chosen, and the task has yet to hear the verdict.
    Chosen(usize),
    Over(GameResult),
    Failed(Error),
}

#[derive(Clone)]
pub(super) struct Offer {
    pub(super) turn: u64,
    pub(super) menu: Menu,
    pub(super) refusal: Option<String>,
    pub(super) deadline: Option<Instant>,
    /// Whether the client has seen this menu. A choice that comes earlier was meant for another.
    shown: bool,
}

pub(super) struct Game {
    pub(super) board: Board,
    pub(super) rules: String,
    stop: oneshot::Sender<()>,
    task: JoinHandle<()>,
}

impl Game {
    pub(super) fn start<E: Environment>(mut environment: E) -> Self {
        let board = Board(Arc::new(watch::Sender::new(Phase::Waiting)));
        let (stop, stopped) = oneshot::channel();
        let (rules, guard) = (environment.rules(), CrashGuard(board.clone()));
        let task = tokio::spawn(async move {
            let board = &guard.0;
            let end = tokio::select! {
                end = board.drive(&mut environment) => end,
                _ = stopped => Err(Error::new(crate::ErrorKind::InvalidRequest, "you left the game")),
            };
            let unfinished = end.is_err();
            board.0.send_replace(end.map_or_else(Phase::Failed, Phase::Over));
            if unfinished {
                environment.leave().await;
            }
        });
        Self { board, rules, stop, task }
    }

    pub(super) async fn leave(self) {
        drop(self.stop);
        // A panic in the environment has been reported on the board.
        let _ = self.task.await;
    }
}

/// Ends a game whose environment panicked, or its client would wait for ever.
struct CrashGuard(Board);

impl Drop for CrashGuard {
    fn drop(&mut self) {
        if !self.0.is_over() {
            let error = Error::new(crate::ErrorKind::Server, "the game crashed; join another");
            self.0.0.send_replace(Phase::Failed(error));
        }
    }
}

/// The game's phase, which the task and the client's calls both read and change.
#[derive(Clone)]
pub(super) struct Board(Arc<watch::Sender<Phase>>);

impl Board {
    pub(super) fn is_over(&self) -> bool {
        matches!(*self.0.borrow(), Phase::Over(_) | Phase::Failed(_))
    }

    /// Waits at most `time` for the client's turn or the end.
    pub(super) async fn wait(&self, time: Duration) {
        let mut phases = self.0.subscribe();
        let ready = phases.wait_for(|phase| !matches!(phase, Phase::Waiting | Phase::Chosen(_)));
        let _ = tokio::time::timeout(time, ready).await;
    }

    /// Returns the phase, and marks an offer as shown to the client.
    pub(super) fn show(&self) -> Phase {
        let mut now = Phase::Waiting;
        self.0.send_if_modified(|phase| {
            if let Phase::Offered(offer) = phase {
                offer.shown = true;
            }
            now = phase.clone();
            false
        });
        now
    }

    /// Passes the client's choice to the task. If the game is over this does nothing, and the
    /// phase that the client is then shown says so.
    pub(super) fn choose(&self, choice: &Value, turn: Option<u64>) -> Result<(), String> {
        let mut result = Ok(());
        self.0.send_modify(|phase| {
            result = match phase {
                Phase::Offered(offer) if !offer.shown || turn.is_some_and(|t| t != offer.turn) => {
                    Err("the game has moved on; call view, and choose from its actions".to_owned())
                }
                Phase::Offered(offer) => {
                    read_choice(choice, &offer.menu).map(|choice| *phase = Phase::Chosen(choice))
                }
                Phase::Waiting | Phase::Chosen(_) => {
                    Err("it is not your turn; call wait".to_owned())
                }
                Phase::Over(_) | Phase::Failed(_) => Ok(()),
            }
        });
        result
    }

    async fn drive<E: Environment>(&self, environment: &mut E) -> Result<GameResult, Error> {
        let mut turn = 0;
        loop {
            match environment.next().await? {
                Update::Over(outcome) => return Ok(outcome),
                Update::Turn(view) => {
                    turn += 1;
                    self.offer(environment, view, turn).await?;
                }
            }
            self.0.send_replace(Phase::Waiting);
        }
    }

    async fn offer<E: Environment>(
        &self,
        environment: &mut E,
        mut view: View<E>,
        turn: u64,
    ) -> Result<(), Error> {
        let deadline = view.time_left.and_then(|time| Instant::now().checked_add(time));
        let mut refusal = None;
        loop {
            view.first_legal()?;
            let (menu, shown) = (view.menu.clone(), refusal.is_some());
            self.0.send_replace(Phase::Offered(Offer { turn, menu, refusal, deadline, shown }));
            let choice = tokio::select! {
                Some(choice) = self.chosen() => choice,
                () = environment.interrupted() => return Ok(()),
            };
            match environment.act(view.get(choice)?).await? {
                Verdict::Refused(reason) => refusal = Some(view.menu.refuse(choice, &reason)),
                Verdict::Accepted | Verdict::Stale => return Ok(()),
            }
        }
    }

    async fn chosen(&self) -> Option<usize> {
        let mut phases = self.0.subscribe();
        loop {
            if let Phase::Chosen(choice) = *phases.borrow_and_update() {
                return Some(choice);
            }
            phases.changed().await.ok()?;
        }
    }
}

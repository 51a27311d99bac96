//! What this side owes the gateway, as frames come and go. It does no I/O.
//!
//! An action has no turn number and gets no acknowledgement. One that is sent twice may be played
//! in the next turn, so it is sent again only when the gateway shows that it is still waiting.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use lariat_harness::{Ending, Error, GameResult, Verdict};
use serde_json::{Value, json};
use tokio::sync::{oneshot, watch};
use tokio::time::Instant;

use crate::record::Record;
use crate::wire::{Action, Frame, Line, Position};
use crate::{Link, Team, invalid};

/// A `state` that comes this soon after an action may have crossed it on the way.
const CROSSING: Duration = Duration::from_secs(5);
const MAX_EVENTS: usize = 24;

/// A decision that is owed.
#[derive(Debug)]
pub(crate) struct Turn {
    pub(crate) position: Position,
    pub(crate) events: Vec<String>,
    pub(crate) began: Instant,
}

/// What the player's side is told.
#[derive(Clone, Debug)]
pub(crate) enum Status {
    Waiting,
    Owed(Arc<Turn>),
    Over(Result<GameResult, Error>),
}

/// What the player's side asks of the seat.
pub(crate) enum Request {
    Act(Order),
    /// Dropping the sender says that team selection is over.
    Submit(Team, oneshot::Sender<Verdict>),
}

pub(crate) struct Order {
    pub(crate) turn: Arc<Turn>,
    pub(crate) action: Action,
    /// Dropping it says that the action came too late.
    pub(crate) verdict: oneshot::Sender<Verdict>,
}

enum Stage {
    Room { offered_team: bool },
    Idle,
    Owed(Arc<Turn>),
    Sent(Sent),
}

struct Sent {
    order: Order,
    /// `None` once the socket that it went out on has closed.
    at: Option<Instant>,
    /// An error in unknown words, which was a refusal if the action turns out to be still owed.
    complaint: Option<String>,
}

pub(crate) type Notify = Arc<dyn Fn(&Link, &str) + Send + Sync>;

pub(crate) struct Seat {
    link: Link,
    /// `None` until the player submits one.
    team: Option<Team>,
    /// The player who waits to hear whether that team is accepted, and may then try another.
    submitter: Option<oneshot::Sender<Verdict>>,
    notify: Notify,
    status: watch::Sender<Status>,
    record: watch::Sender<Record>,
    stage: Stage,
    latest: Option<Position>,
    events: VecDeque<String>,
    last_error: Option<String>,
    /// The frame to send next.
    pub(crate) outbox: Option<String>,
}

impl Seat {
    pub(crate) fn new(
        link: Link,
        team: Option<Team>,
        notify: Notify,
        status: watch::Sender<Status>,
        record: watch::Sender<Record>,
    ) -> Self {
        let (stage, events) = (Stage::Room { offered_team: false }, VecDeque::new());
        Self {
            link,
            team,
            submitter: None,
            notify,
            status,
            record,
            stage,
            latest: None,
            events,
            last_error: None,
            outbox: None,
        }
    }

    pub(crate) fn notice(&self, text: &str) {
        (self.notify)(&self.link, &self.link.redact(text));
    }

    pub(crate) fn finish(self, end: Result<GameResult, Error>) {
        let end =
            end.map_err(|error| error.clone().with_message(self.link.redact(&error.to_string())));
        self.status.send_replace(Status::Over(end));
    }

    /// Call it before `receive`, so that the record is never behind the status.
    pub(crate) fn record(&self, frame: &Value) {
        self.record.send_modify(|record| record.note(frame, &self.link));
    }

    /// Takes a frame, and gives the outcome if it is the last.
    pub(crate) fn receive(&mut self, frame: Frame) -> Result<Option<GameResult>, Error> {
        match frame {
            Frame::Room { room } => self.room(room.you.submitted),
            Frame::State { view } => self.state(view),
            Frame::Turn { view, log } => self.advance(view, &log),
            Frame::Info { message } => self.notice(&message),
            Frame::Error { message } => self.error(self.link.redact(&message))?,
            Frame::End { winner, view } => return Ok(Some(self.end(winner, view.map(|v| v.me)))),
            Frame::Unknown => {}
        }
        Ok(None)
    }

    pub(crate) fn take(&mut self, request: Request) {
        match (request, &self.stage) {
            (Request::Act(order), Stage::Owed(turn)) if Arc::ptr_eq(turn, &order.turn) => {
                self.record.send_modify(|record| {
                    record.log.clear();
                    record.error = None;
                });
                self.send(order);
            }
            (Request::Submit(team, submitter), Stage::Room { .. }) => {
                (self.team, self.submitter) = (Some(team), Some(submitter));
                self.record.send_modify(|record| record.error = None);
                self.offer_team();
            }
            _ => {}
        }
    }

    pub(crate) fn reconnected(&mut self) {
        match &mut self.stage {
            // A second copy of a team does no harm, and no new `room` frame may come.
            Stage::Room { offered_team: true } => self.offer_team(),
            Stage::Sent(sent) => sent.at = None,
            _ => {}
        }
    }

    /// The result that the last view shows, for a socket that closes just before `end`.
    pub(crate) fn evident_outcome(&self) -> Option<GameResult> {
        let last = self.latest.as_ref().filter(|last| last.phase == "ended")?;
        let is_beaten = last.own.team.iter().all(|member| member.fainted);
        match (is_beaten, last.foe.fainted && last.foe_bench_alive == 0) {
            (false, true) => Some(Ending::Won.into()),
            (true, false) => Some(Ending::Lost.into()),
            (true, true) => Some(Ending::Draw.into()),
            (false, false) => None,
        }
    }

    fn room(&mut self, submitted: bool) {
        match self.stage {
            Stage::Room { .. } if submitted => {
                self.stage = Stage::Idle;
                self.judge_team(Verdict::Accepted);
            }
            Stage::Room { offered_team: false } => self.offer_team(),
            _ => {}
        }
    }

    fn offer_team(&mut self) {
        if let Some(team) = &self.team {
            self.stage = Stage::Room { offered_team: true };
            self.outbox = Some(team.frame.clone());
        }
    }

    fn judge_team(&mut self, verdict: Verdict) {
        if let Some(submitter) = self.submitter.take() {
            let _ = submitter.send(verdict);
        }
    }

    fn state(&mut self, position: Position) {
        let is_repeat = |turn: &Turn| turn.position.is_same_decision(&position);
        match &self.stage {
            Stage::Owed(turn) if is_repeat(turn) => {}
            Stage::Sent(sent) if is_repeat(&sent.order.turn) => {
                if let Some(complaint) = sent.complaint.clone() {
                    self.refuse(complaint);
                } else if sent.at.is_none_or(|at| at.elapsed() >= CROSSING)
                    && let Some(order) = self.enter(Stage::Idle)
                {
                    self.send(order);
                }
            }
            _ => self.advance(position, &[]),
        }
    }

    fn advance(&mut self, position: Position, log: &[Line]) {
        for line in log.iter().filter(|line| line.r#type != "turn") {
            if self.events.len() == MAX_EVENTS {
                self.events.pop_front();
            }
            self.events.push_back(self.link.redact(&line.text));
        }
        let mut stage = Stage::Idle;
        if position.is_owed() {
            let (position, events) = (position.clone(), self.events.drain(..).collect());
            stage = Stage::Owed(Arc::new(Turn { position, events, began: Instant::now() }));
        }
        (self.latest, self.last_error) = (Some(position), None);
        self.settle(stage, Verdict::Accepted);
        self.judge_team(Verdict::Accepted);
    }

    // Errors have no code, only these words.
    fn error(&mut self, message: String) -> Result<(), Error> {
        let says = |words| message.to_lowercase().contains(words);
        match &mut self.stage {
            Stage::Room { .. } if says("invalid team") && self.submitter.is_some() => {
                self.team = None;
                self.judge_team(Verdict::Refused(message));
            }
            Stage::Room { .. } if says("invalid team") => {
                return Err(invalid(format!(
                    "the gateway said '{message}'; give another with --team"
                )));
            }
            _ if says("already submitted") => {}
            Stage::Sent(_) if says("not legal") => self.refuse(message),
            Stage::Sent(_) if says("not waiting") => self.settle(Stage::Idle, Verdict::Stale),
            stage => {
                if let Stage::Sent(sent) = stage {
                    sent.complaint = Some(message.clone());
                }
                self.notice(&message);
                self.last_error = Some(message);
            }
        }
        Ok(())
    }

    fn end(&mut self, winner: Option<i64>, me: Option<i64>) -> GameResult {
        let me = me.or(self.latest.as_ref().map(|last| last.me)).unwrap_or(self.link.side());
        let ending = match winner {
            Some(2) => Ending::Draw,
            Some(side) if side == me => Ending::Won,
            Some(0 | 1) => Ending::Lost,
            _ => {
                let why = self.last_error.take();
                let with_why = |why| GameResult::from(Ending::Abandoned).with_note(why);
                return why.map_or(Ending::Abandoned.into(), with_why);
            }
        };
        self.settle(Stage::Idle, Verdict::Accepted);
        ending.into()
    }

    fn send(&mut self, order: Order) {
        self.outbox = Some(json!(order.action).to_string());
        self.enter(Stage::Sent(Sent { order, at: Some(Instant::now()), complaint: None }));
    }

    fn refuse(&mut self, reason: String) {
        if let Stage::Sent(sent) = &self.stage {
            self.settle(Stage::Owed(sent.order.turn.clone()), Verdict::Refused(reason));
        }
    }

    /// The status changes first, so that whoever hears the verdict cannot read the old one.
    fn settle(&mut self, stage: Stage, verdict: Verdict) {
        if let Some(order) = self.enter(stage) {
            let _ = order.verdict.send(verdict);
        }
    }

    /// Gives back the order that was under way.
    fn enter(&mut self, stage: Stage) -> Option<Order> {
        self.status.send_replace(match &stage {
            Stage::Owed(turn) => Status::Owed(turn.clone()),
            _ => Status::Waiting,
        });
        match std::mem::replace(&mut self.stage, stage) {
            Stage::Sent(sent) => Some(sent.order),
            _ => None,
        }
    }
}

//! Plays a seat in the gateway's own terms, and answers as PokéArena's MCP adapter does.

use std::time::Duration;

use lariat_harness::Verdict;
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot, watch};
use tokio::time::{Instant, timeout, timeout_at};

use crate::record::Record;
use crate::seat::{Order, Request, Status};
use crate::{Action, Team, legal};

/// How long the gateway has for what it answers by itself, with no player to wait for.
const ANSWER_TIME: Duration = Duration::from_secs(20);
const SILENT: &str = "the gateway did not answer in 20 seconds";

/// A second way to a battle's seat. It does not keep the seat once the battle is left.
#[derive(Clone, Debug)]
pub(crate) struct Remote {
    pub(crate) status: watch::Receiver<Status>,
    pub(crate) record: watch::Receiver<Record>,
    pub(crate) requests: mpsc::WeakSender<Request>,
}

impl Remote {
    /// Who is playing and in which phase, once the gateway has said so.
    pub(crate) async fn introduction(&mut self) -> Result<Value, String> {
        let spoken = self.record.wait_for(|said| !said.room.is_null() || !said.view.is_null());
        if timeout(ANSWER_TIME, spoken).await.map_err(|_| SILENT)?.is_err() {
            return Err(self.why_not("the battle is over"));
        }
        let Record { room, view, .. } = self.record.borrow().clone();
        let own = room["you"]["trainer"].as_str().or(view["self"]["trainer"].as_str());
        let mut result = json!({
            "your_trainer": own.unwrap_or_default(),
            "opponent_trainer": room["them"]["trainer"].as_str().unwrap_or_default(),
            "phase": room["phase"],
        });
        if let Ok(view) = self.view() {
            result["phase"] = "active".into();
            result["initial_view"] = view;
        }
        Ok(result)
    }

    pub(crate) async fn submit(&self, team: Team) -> Result<Value, String> {
        let (submitter, verdict) = oneshot::channel();
        self.send(Request::Submit(team, submitter)).await;
        match timeout(ANSWER_TIME, verdict).await.map_err(|_| SILENT)? {
            Ok(Verdict::Refused(report)) => Ok(json!({ "accepted": false, "report": report })),
            Ok(_) => Ok(json!({ "accepted": true })),
            Err(_) => Err(self.why_not("team selection is over; call wait")),
        }
    }

    /// The latest view. Older gateways list no legal actions, so those are derived.
    pub(crate) fn view(&self) -> Result<Value, String> {
        let status = self.status.borrow().clone();
        let Record { mut view, log, .. } = self.record.borrow().clone();
        if view.is_null() {
            return Err(self.why_not("the battle has not begun; call submit_team, and then wait"));
        }
        view["recent_log"] = json!(log);
        if view["legal_actions"].is_null() {
            let derived = match status {
                Status::Owed(turn) => legal::actions(&turn.position),
                _ => Vec::new(),
            };
            let bare = |action: &Action| json!({ "kind": action.kind, "index": action.index });
            view["legal_actions"] = derived.iter().map(bare).collect();
        }
        Ok(view)
    }

    /// Waits until an action is owed, the battle is over, or the deadline has passed.
    pub(crate) async fn wait(&mut self, deadline: Instant) -> Result<Value, String> {
        let ready = self.status.wait_for(|status| !matches!(status, Status::Waiting));
        timeout_at(deadline, ready).await.ok();
        let status = self.status.borrow().clone();
        let Record { log, error, winner, .. } = self.record.borrow().clone();
        let mut result = json!({
            "ready": true, "view": self.view().ok(), "recent_log": log, "error": error,
        });
        match status {
            Status::Waiting => return Ok(json!({ "ready": false, "recent_log": [] })),
            Status::Owed(_) => {}
            Status::Over(end) => {
                result["outcome"] = end.map_err(|error| error.to_string())?.ending.as_str().into();
                result["terminal"] = true.into();
                result["winner"] = winner.into();
            }
        }
        if let Some(fields) = result.as_object_mut() {
            fields.retain(|_, value| !value.is_null());
        }
        Ok(result)
    }

    /// Sends the action whether or not it looks legal, since only the gateway knows.
    pub(crate) async fn act(&mut self, action: Action, deadline: Instant) -> Result<Value, String> {
        let Status::Owed(turn) = self.status.borrow().clone() else {
            return Err(self.why_not("no action is owed; call wait"));
        };
        let (number, (verdict, heard)) = (turn.position.turn, oneshot::channel());
        self.send(Request::Act(Order { turn, action, verdict })).await;
        // An action gets no acknowledgement, so one that is not refused in time counts as taken.
        let accepted =
            matches!(timeout_at(deadline, heard).await, Err(_) | Ok(Ok(Verdict::Accepted)));
        let mut result = self.wait(deadline).await?;
        result["accepted"] = accepted.into();
        result["turn"] = number.into();
        Ok(result)
    }

    /// If the session has ended, the request is dropped, and its sender hears that.
    async fn send(&self, request: Request) {
        if let Some(requests) = self.requests.upgrade() {
            let _ = requests.send(request).await;
        }
    }

    /// The error that ended the session, if there was one, or else `usual`.
    fn why_not(&self, usual: &str) -> String {
        match &*self.status.borrow() {
            Status::Over(Err(error)) => error.to_string(),
            _ => usual.to_owned(),
        }
    }
}

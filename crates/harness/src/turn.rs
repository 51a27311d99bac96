//! Makes one decision, by asking each player in order until an action is accepted.

use std::ops::ControlFlow::{self, Break, Continue};
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use crate::answer::{Answer, read_choice};
use crate::player::{Conversation, NoChoice, PlayerKind};
use crate::{Decider, Decision, Environment, Error, Failure, Player, Usage, Verdict, View};

/// The players, in the order in which they are asked, and their limits.
pub(crate) struct Chain<E: Environment> {
    pub(crate) players: Vec<Arc<Player<E>>>,
    pub(crate) retries: u32,
    pub(crate) turn_time: Duration,
}

pub(crate) struct Turn<'a, E: Environment> {
    chain: &'a Chain<E>,
    rules: &'a str,
    environment: &'a mut E,
    view: View<E>,
    began: Instant,
    failures: Vec<Failure>,
    pub(crate) usage: Usage,
}

/// `Break` ends the turn, and holds `None` if the game moved on without a decision. `Continue`
/// means that another try is needed.
type Flow<Why = ()> = ControlFlow<Option<Decision>, Why>;

impl<'a, E: Environment> Turn<'a, E> {
    pub(crate) fn new(
        chain: &'a Chain<E>,
        rules: &'a str,
        environment: &'a mut E,
        view: View<E>,
    ) -> Self {
        let (began, failures, usage) = (Instant::now(), Vec::new(), Usage::default());
        Self { chain, rules, environment, view, began, failures, usage }
    }

    pub(crate) async fn decide(&mut self) -> Result<Option<Decision>, Error> {
        let forced = self.view.menu.labels.len() < 2;
        let players = if forced { &[] } else { self.chain.players.as_slice() };
        for (position, player) in players.iter().enumerate() {
            let models = players.iter().skip(position).filter(|player| player.is_model()).count();
            let share = self.time_left() / u32::try_from(models).unwrap_or(u32::MAX).max(1);
            if let Break(decision) = self.ask_with_retries(position, player, share).await? {
                return Ok(decision);
            }
        }
        let by = if forced { Decider::Forced } else { Decider::FirstLegal };
        // Each refusal removes one action, so this loop ends.
        loop {
            let answer = Answer { choice: self.view.first_legal()?, reasoning: None };
            match self.play(answer, &by).await? {
                Break(decision) => return Ok(decision),
                Continue(reason) => self.failures.push(Failure { by: by.clone(), reason }),
            }
        }
    }

    fn time_left(&self) -> Duration {
        let allowed = self.chain.turn_time.min(self.view.time_left.unwrap_or(Duration::MAX));
        allowed.saturating_sub(self.began.elapsed())
    }

    /// Asks one player, and asks again after a bad reply or a refusal, up to the limit of retries.
    async fn ask_with_retries(
        &mut self,
        position: usize,
        player: &Player<E>,
        share: Duration,
    ) -> Result<Flow, Error> {
        let by = Decider::Player { position, name: player.name.clone() };
        let (began, mut conversation) = (Instant::now(), Conversation::default());
        for _ in 0..=self.chain.retries {
            self.view.first_legal()?;
            let time = share.saturating_sub(began.elapsed());
            let reason = match self.ask(player, &mut conversation, time).await {
                None => return Ok(Break(None)),
                Some(Ok(answer)) => match self.play(answer, &by).await? {
                    Break(decision) => return Ok(Break(decision)),
                    Continue(reason) => reason,
                },
                Some(Err(NoChoice::BadReply(reason))) => reason,
                Some(Err(NoChoice::GaveUp(reason))) => {
                    self.failures.push(Failure { by, reason });
                    break;
                }
            };
            conversation.correct(&reason);
            self.failures.push(Failure { by: by.clone(), reason });
        }
        Ok(Continue(()))
    }

    /// Asks a player once. Returns `None` if the game moved on before it answered.
    async fn ask(
        &mut self,
        player: &Player<E>,
        conversation: &mut Conversation,
        time: Duration,
    ) -> Option<Result<Answer, NoChoice>> {
        let menu = &self.view.menu;
        match &player.kind {
            PlayerKind::Code(choose) => {
                let choice = choose(&self.view).ok_or_else(|| "it passed".to_owned());
                let choice = choice.and_then(|choice| read_choice(&choice.into(), menu));
                Some(
                    choice
                        .map(|choice| Answer { choice, reasoning: None })
                        .map_err(NoChoice::GaveUp),
                )
            }
            PlayerKind::Model(_) if time.is_zero() => {
                Some(Err(NoChoice::GaveUp("no time was left".to_owned())))
            }
            PlayerKind::Model(model) => tokio::select! {
                biased;
                () = self.environment.interrupted() => None,
                (answer, usage) = model.ask(self.rules, menu, conversation, time) => {
                    self.usage += usage;
                    Some(answer)
                }
            },
        }
    }

    async fn play(&mut self, answer: Answer, by: &Decider) -> Result<Flow<String>, Error> {
        let Answer { choice, reasoning } = answer;
        Ok(match self.environment.act(self.view.get(choice)?).await? {
            Verdict::Refused(reason) => Continue(self.view.menu.refuse(choice, &reason)),
            Verdict::Stale => Break(None),
            Verdict::Accepted => Break(Some(Decision {
                choice,
                action: self.view.menu.label(choice).to_owned(),
                by: by.clone(),
                reasoning,
                failures: std::mem::take(&mut self.failures),
                usage: self.usage,
            })),
        })
    }
}

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use crate::turn::{Chain, Turn};
use crate::{Decision, Environment, Error, Player, Report, Update, Usage};

/// A chain of players and its limits. Cheap to clone; any number of games can share it.
#[must_use]
pub struct Harness<E: Environment> {
    chain: Chain<E>,
}

impl<E: Environment> Harness<E> {
    /// A harness whose first choice of player is `player`.
    pub fn new(player: Player<E>) -> Self {
        let players = vec![Arc::new(player)];
        Self { chain: Chain { players, retries: 2, turn_time: Duration::from_secs(60) } }
    }

    /// Adds a player to ask when those before it have failed. Each turn starts from the first.
    pub fn fallback(mut self, player: Player<E>) -> Self {
        self.chain.players.push(Arc::new(player));
        self
    }

    /// How many more tries a player gets after a bad reply or a refusal. 2 by default.
    pub fn retries(mut self, retries: u32) -> Self {
        self.chain.retries = retries;
        self
    }

    /// The time for one decision, unless the view allows less. 60 seconds by default.
    ///
    /// Each model gets an even share of what is left, so one that hangs leaves time for the next.
    pub fn turn_time(mut self, time: Duration) -> Self {
        self.chain.turn_time = time;
        self
    }

    /// Plays to the end. It fails only if the environment fails or refuses every action.
    pub async fn play(&self, environment: E) -> Result<Report, Error> {
        self.play_with(environment, |_| {}).await
    }

    /// Like [`play`](Self::play), and shows each decision once the environment has accepted it.
    pub async fn play_with(
        &self,
        mut environment: E,
        watch: impl FnMut(&Decision),
    ) -> Result<Report, Error> {
        let report = self.play_out(&mut environment, watch).await;
        if report.is_err() {
            environment.leave().await;
        }
        report
    }

    async fn play_out(
        &self,
        environment: &mut E,
        mut watch: impl FnMut(&Decision),
    ) -> Result<Report, Error> {
        let rules = environment.rules();
        let (mut decisions, mut usage) = (Vec::new(), Usage::default());
        loop {
            let view = match environment.next().await? {
                Update::Turn(view) => view,
                Update::Over(result) => return Ok(Report { result, decisions, usage }),
            };
            let mut turn = Turn::new(&self.chain, &rules, environment, view);
            let decision = turn.decide().await?;
            usage += turn.usage;
            if let Some(decision) = decision {
                let (by, choice) = (&decision.by, decision.choice);
                tracing::debug!(%by, choice, failures = decision.failures.len(), "decision");
                watch(&decision);
                decisions.push(decision);
            }
            // Yield, or an environment and a player that never wait would starve other tasks.
            tokio::task::yield_now().await;
        }
    }
}

impl<E: Environment> Clone for Harness<E> {
    fn clone(&self) -> Self {
        Self { chain: Chain { players: self.chain.players.clone(), ..self.chain } }
    }
}

impl<E: Environment> fmt::Debug for Harness<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Harness").field("players", &self.chain.players).finish_non_exhaustive()
    }
}

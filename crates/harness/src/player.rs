use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use lariat_agent_loop::provider_core::JsonFormat;
use lariat_agent_loop::{Agent, AgentBuilder, Message, Outcome};
use tokio::time::Instant;

use crate::answer::{self, Answer, INSTRUCTION};
use crate::render::Menu;
use crate::{CallOptions, Environment, LanguageModel, Usage, View};

/// Someone who chooses actions: a model or plain code.
#[must_use]
pub struct Player<E: Environment> {
    pub(crate) name: String,
    pub(crate) kind: PlayerKind<E>,
}

type Choose<E> = dyn Fn(&View<E>) -> Option<usize> + Send + Sync;

pub(crate) enum PlayerKind<E: Environment> {
    Model(Box<Model>),
    Code(Arc<Choose<E>>),
}

impl<E: Environment> Player<E> {
    /// A model, named `provider:model`.
    pub fn model(model: impl LanguageModel + 'static) -> Self {
        Self::model_with(model, |_| {})
    }

    /// A model with settings for its requests: `|call| call.temperature = Some(0.0)`.
    pub fn model_with(
        model: impl LanguageModel + 'static,
        options: impl FnOnce(&mut CallOptions),
    ) -> Self {
        let name = format!("{}:{}", model.provider(), model.model_id());
        let constrained = model.capabilities().constrained_json;
        let agent = Agent::builder(model).options(options).max_steps(1);
        Self { name, kind: PlayerKind::Model(Box::new(Model { agent, constrained })) }
    }

    /// A function that gives a number from [`View::actions`], or `None` to pass. It runs on the
    /// async runtime, and even after the deadline, so it must be quick.
    pub fn code(
        name: impl Into<String>,
        choose: impl Fn(&View<E>) -> Option<usize> + Send + Sync + 'static,
    ) -> Self {
        Self { name: name.into(), kind: PlayerKind::Code(Arc::new(choose)) }
    }

    pub(crate) fn is_model(&self) -> bool {
        matches!(self.kind, PlayerKind::Model(_))
    }
}

impl<E: Environment> fmt::Debug for Player<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Player").field(&self.name).finish()
    }
}

/// A model player. Its requests go through the agent loop, which retries transient errors.
pub(crate) struct Model {
    agent: AgentBuilder,
    constrained: bool,
}

/// Why a player gave no usable choice.
pub(crate) enum NoChoice {
    /// The reply was not usable, so the model is told why and asked again.
    BadReply(String),
    /// The player failed, passed or ran out of time, so the next player is asked.
    GaveUp(String),
}

/// One model's messages about one view.
#[derive(Default)]
pub(crate) struct Conversation(Vec<Message>);

impl Conversation {
    pub(crate) fn correct(&mut self, problem: &str) {
        self.0.push(Message::user(format!("That cannot be played: {problem}. {INSTRUCTION}")));
    }
}

impl Model {
    pub(crate) async fn ask(
        &self,
        rules: &str,
        menu: &Menu,
        conversation: &mut Conversation,
        time: Duration,
    ) -> (Result<Answer, NoChoice>, Usage) {
        let mut agent = self.agent.clone().system(rules).system(INSTRUCTION).timeout(time);
        if self.constrained {
            let format = JsonFormat::new(answer::schema(menu));
            agent = agent.options(|call| call.response_format = Some(format));
        }
        let agent = match agent.build() {
            Ok(agent) => agent,
            Err(error) => return (Err(NoChoice::GaveUp(error.to_string())), Usage::default()),
        };
        if conversation.0.is_empty() {
            conversation.0.push(Message::user(menu.to_string()));
        }
        let began = Instant::now();
        let run =
            agent.run(conversation.0.clone()).await.unwrap_or_else(|error| error.into_result());
        // Keep only the text for the next try. Providers refuse a history with an empty message,
        // or with a call to a tool that was never offered.
        let text = run.text();
        if !text.trim().is_empty() {
            conversation.0.push(Message::assistant(text.clone()));
        }
        let answer = match run.outcome() {
            Outcome::Completed => answer::parse(&text, menu).map_err(NoChoice::BadReply),
            Outcome::Stopped { reason, .. } => {
                Err(NoChoice::BadReply(format!("the reply is not whole: {reason}")))
            }
            // The loop's timeout error names an agent setting that a user of the harness cannot set.
            _ if began.elapsed() >= time => {
                Err(NoChoice::GaveUp(format!("no answer in time ({:.1} s)", time.as_secs_f64())))
            }
            other => Err(NoChoice::GaveUp(other.to_string())),
        };
        (answer, run.usage())
    }
}

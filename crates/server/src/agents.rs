use std::sync::Arc;

use lariat_agent_loop::{Agent, TypedAgent};
#[cfg(feature = "chat")]
use lariat_chat::ChatService;
use serde_json::{Value, json};

use crate::Collector;
use crate::choice::Choice;
use crate::engine::{Engine, Runner};
use crate::problem::Problem;
use crate::ui::Presenter;

/// What a server serves. Make it from an [`Agent`], a [`TypedAgent`] or, with the feature `chat`,
/// a `ChatService`.
#[derive(Clone, Debug)]
pub struct Agents(Source);

#[derive(Clone, Debug)]
enum Source {
    One(Agent),
    /// An agent of this name, which an outside engine runs.
    Engine(String, Arc<dyn Engine>),
    #[cfg(feature = "chat")]
    Chat(ChatService),
}

impl From<Agent> for Agents {
    fn from(agent: Agent) -> Self {
        Self(Source::One(agent))
    }
}

/// Clients get the typed value, as far as the model has written it, in the answer's `data-object`
/// part.
impl<T> From<TypedAgent<T>> for Agents {
    fn from(agent: TypedAgent<T>) -> Self {
        Agent::from(agent).into()
    }
}

/// A request that names no agent or provider gets the first that was registered.
#[cfg(feature = "chat")]
impl From<ChatService> for Agents {
    fn from(service: ChatService) -> Self {
        Self(Source::Chat(service))
    }
}

#[cfg_attr(not(feature = "chat"), expect(unused_variables))]
impl Agents {
    /// Hands all runs to `engine`. This is not a stable API.
    #[doc(hidden)]
    pub fn from_engine(name: impl Into<String>, engine: impl Engine + 'static) -> Self {
        Self(Source::Engine(name.into(), Arc::new(engine)))
    }

    pub(crate) fn engine(&self) -> Option<Arc<dyn Engine>> {
        match &self.0 {
            Source::Engine(_, engine) => Some(engine.clone()),
            _ => None,
        }
    }

    /// Whether a request can choose its agent. If not, the body's `agent`, `provider`, `model` and
    /// `command` are ignored, so the application may use those keys itself.
    pub(crate) fn offers_choice(&self) -> bool {
        !matches!(self.0, Source::One(_) | Source::Engine(..))
    }

    pub(crate) fn presenter(&self) -> Presenter {
        match &self.0 {
            Source::One(agent) => {
                Presenter { agent: Some(agent.clone()), ..Presenter::new(Collector::new()) }
            }
            Source::Engine(..) => Presenter::new(Collector::new()),
            #[cfg(feature = "chat")]
            Source::Chat(service) => Presenter::new(service.collector().clone()),
        }
    }

    pub(crate) async fn runner(&self, choice: &Choice) -> Result<Runner, Problem> {
        match &self.0 {
            Source::One(agent) => Ok(Runner::Local(agent.clone())),
            Source::Engine(_, engine) => Ok(Runner::Engine(engine.clone())),
            #[cfg(feature = "chat")]
            Source::Chat(service) => {
                let first = service.agents().next().map(|agent| &*agent.name);
                let agent = choice.agent.as_deref().or(first).unwrap_or_default();
                let provider = provider_or_first(service, choice.provider.as_deref());
                let choice = lariat_chat::Choice::new(agent, provider)
                    .model(choice.model.as_deref().unwrap_or_default())
                    .command(choice.command.as_deref().unwrap_or_default());
                Ok(Runner::Local(service.agent(&choice).await?))
            }
        }
    }

    pub(crate) fn list(&self) -> Value {
        match &self.0 {
            Source::One(agent) => {
                let name = agent.model().provider();
                json!({
                    "agents": [{"name": "default", "commands": []}],
                    "providers": [{"name": name, "displayName": name, "needsKey": false}],
                })
            }
            Source::Engine(name, _) => {
                json!({"agents": [{"name": name, "commands": []}], "providers": []})
            }
            #[cfg(feature = "chat")]
            Source::Chat(service) => json!({
                "agents": service.agents().collect::<Vec<_>>(),
                "providers": service.providers().collect::<Vec<_>>(),
            }),
        }
    }

    pub(crate) async fn models(&self, provider: Option<&str>) -> Result<Value, Problem> {
        match &self.0 {
            Source::One(agent) => {
                Ok(json!({"models": [{"id": agent.model().model_id()}], "isStatic": true}))
            }
            Source::Engine(..) => Ok(json!({"models": [], "isStatic": true})),
            #[cfg(feature = "chat")]
            Source::Chat(service) => {
                Ok(json!(service.models(provider_or_first(service, provider)).await?))
            }
        }
    }
}

#[cfg(feature = "chat")]
fn provider_or_first<'a>(service: &'a ChatService, named: Option<&'a str>) -> &'a str {
    named.or(service.providers().next().map(|provider| &*provider.name)).unwrap_or_default()
}

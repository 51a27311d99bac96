use std::collections::HashSet;
use std::fmt;
use std::future::ready;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Mutex;

use crate::cache::{Cache, Key};
use crate::{
    Agent, AgentInfo, ChatAgent, ChatProvider, ChatRequest, ChatStream, Choice, Collector, Error,
    ErrorKind, KeyCheck, ModelInfo, ModelList, Provider, ProviderInfo, ProviderSettings,
    SettingsSource, blocking, invalid,
};

/// The timeout for checking a key or listing models. It is short, because a user is waiting at a
/// settings form.
const LOOKUP_TIMEOUT: Duration = Duration::from_secs(15);

/// Named agents over providers whose settings the user can change. Cheap to clone.
#[derive(Clone)]
pub struct ChatService(Arc<Inner>);

struct Inner {
    settings: Box<dyn SettingsSource>,
    providers: Vec<Slot>,
    agents: Vec<ChatAgent>,
    collector: Collector,
    cache: Cache,
}

struct Slot {
    provider: ChatProvider,
    /// The built provider and the settings that it was built from. The lock is held during a build,
    /// so that concurrent requests build it once.
    built: Mutex<Option<(ProviderSettings, Arc<dyn Provider>)>>,
}

impl ChatService {
    /// Starts to build a service that gets its providers' settings from `settings`.
    pub fn builder(settings: impl SettingsSource + 'static) -> ChatServiceBuilder {
        ChatServiceBuilder {
            settings: Box::new(settings),
            providers: Vec::new(),
            agents: Vec::new(),
            collector: Collector::new(),
            cache_size: 32,
        }
    }

    /// Starts a reply. An error here means that no model was called; any later one is in the
    /// stream's last chunk.
    pub async fn send(&self, request: ChatRequest) -> Result<ChatStream, Error> {
        let (session_id, cancel) = (request.session_id.clone(), request.cancel.clone());
        let run = match cancel.until_cancelled(self.agent(&request.choice)).await {
            Some(agent) => Some(agent?.stream(request.into_input()?)),
            None => None,
        };
        Ok(ChatStream::new(session_id, run, self.0.collector.clone(), cancel))
    }

    /// The agent that [`send`](Self::send) would run, for those who want its events or journal.
    pub async fn agent(&self, choice: &Choice) -> Result<Agent, Error> {
        let named = (self.0.agents.iter())
            .find(|agent| agent.info.name.eq_ignore_ascii_case(choice.agent.trim()))
            .ok_or_else(|| invalid(format!("Unknown agent: {}", choice.agent)))?;
        let slot = self.slot(&choice.provider)?;
        let instructions =
            choice.command.as_ref().map(|name| named.instructions(name)).transpose()?;
        let settings = self.settings(slot).await?;
        let provider = self.provider(slot, &settings).await?;
        let model = (choice.model.as_deref().or(settings.default_model()))
            .or(slot.provider.models.first().map(|model| model.id.as_str()))
            .ok_or_else(|| {
                let name = &slot.provider.info.display_name;
                invalid(format!("{name} has no default model; choose one, or set one as default"))
            })?;
        let key = Key { provider, model: model.to_owned(), agent: named.info.name.clone() };
        let agent = self.cached(key, named).await?;
        match instructions {
            Some(text) => agent.to_builder().system(text).build(),
            None => Ok(agent),
        }
    }

    /// The agents, in the order that they were registered.
    pub fn agents(&self) -> impl Iterator<Item = &AgentInfo> {
        self.0.agents.iter().map(|agent| &agent.info)
    }

    /// The providers, in the order that they were registered.
    pub fn providers(&self) -> impl Iterator<Item = &ProviderInfo> {
        self.0.providers.iter().map(|slot| &slot.provider.info)
    }

    /// What merges a run's artifacts.
    pub fn collector(&self) -> &Collector {
        &self.0.collector
    }

    /// Asks the provider for its models, and falls back to the static list. Fails only for a
    /// provider that is not registered.
    pub async fn models(&self, provider: &str) -> Result<ModelList, Error> {
        let slot = self.slot(provider)?;
        let listed = slot.with_timeout(async {
            let settings = self.settings(slot).await?;
            let provider = self.provider(slot, &settings).await?;
            provider.list_models().await.map_err(|error| settings.redact(error))
        });
        Ok(slot.or_static(listed.await))
    }

    /// Like [`models`](Self::models), with settings that are not saved yet. They take the place
    /// of all the stored ones, and are not kept.
    pub async fn models_with(
        &self,
        provider: &str,
        settings: &ProviderSettings,
    ) -> Result<ModelList, Error> {
        let slot = self.slot(provider)?;
        let listed = slot.with_timeout(async {
            let provider = slot.provider.build(settings).await?;
            provider.list_models().await.map_err(|error| settings.redact(error))
        });
        Ok(slot.or_static(listed.await))
    }

    /// Tests a key against the provider's stored URL, without keeping it or spending tokens. For
    /// a provider that needs no key, an empty one tests the connection.
    pub async fn check_key(&self, provider: &str, key: &str) -> KeyCheck {
        let checked = async {
            let slot = self.slot(provider)?;
            slot.check(key, async { Ok(self.settings(slot).await?.with_api_key(key)) }).await
        };
        KeyCheck::new(checked.await)
    }

    /// Like [`check_key`](Self::check_key), with a key and a URL that are not saved yet. Nothing
    /// stored is used, so a saved key never goes to a URL that is still being typed.
    pub async fn check_settings(&self, provider: &str, settings: &ProviderSettings) -> KeyCheck {
        let key = settings.api_key().unwrap_or_default();
        let checked = async { self.slot(provider)?.check(key, ready(Ok(settings.clone()))).await };
        KeyCheck::new(checked.await)
    }

    fn slot(&self, name: &str) -> Result<&Slot, Error> {
        (self.0.providers.iter())
            .find(|slot| slot.provider.info.name.eq_ignore_ascii_case(name.trim()))
            .ok_or_else(|| invalid(format!("Provider '{name}' is not supported")))
    }

    async fn settings(&self, slot: &Slot) -> Result<ProviderSettings, Error> {
        self.0.settings.load(&slot.provider.info.name).await
    }

    async fn provider(
        &self,
        slot: &Slot,
        settings: &ProviderSettings,
    ) -> Result<Arc<dyn Provider>, Error> {
        let mut built = slot.built.lock().await;
        if let Some((_, stale)) = built.take_if(|(old, _)| old != settings) {
            self.0.cache.forget(&stale);
        }
        let (_, provider) = match &mut *built {
            Some(current) => current,
            none => none.insert((settings.clone(), slot.provider.build(settings).await?)),
        };
        Ok(provider.clone())
    }

    async fn cached(&self, key: Key, named: &ChatAgent) -> Result<Agent, Error> {
        if let Some(agent) = self.0.cache.get(&key) {
            return Ok(agent);
        }
        let (named, provider, model) = (named.clone(), key.provider.clone(), key.model.clone());
        let build = move || named.build(provider.language_model(&model)?);
        Ok(self.0.cache.insert(key, blocking("setting up the agent", build).await?))
    }
}

impl Slot {
    /// Tests a key. An empty one that the provider needs fails at once, without loading `settings`.
    async fn check(
        &self,
        key: &str,
        settings: impl Future<Output = Result<ProviderSettings, Error>>,
    ) -> Result<(), Error> {
        if self.provider.info.needs_key && key.trim().is_empty() {
            return Err(Error::new(ErrorKind::Auth, "API key is empty"));
        }
        let check = async {
            let settings = settings.await?;
            let provider = self.provider.build(&settings).await?;
            provider.check().await.map_err(|error| settings.redact(error))
        };
        self.with_timeout(check).await
    }

    fn or_static(&self, listed: Result<Vec<ModelInfo>, Error>) -> ModelList {
        match listed {
            Ok(models) => ModelList { models, is_static: false, error: None },
            Err(error) => ModelList {
                models: self.provider.models.clone(),
                is_static: true,
                error: Some(error),
            },
        }
    }

    async fn with_timeout<T>(
        &self,
        work: impl Future<Output = Result<T, Error>>,
    ) -> Result<T, Error> {
        tokio::time::timeout(LOOKUP_TIMEOUT, work).await.unwrap_or_else(|_| {
            let name = &self.provider.info.display_name;
            let message = format!("{name} did not answer within {LOOKUP_TIMEOUT:?}; check its URL");
            Err(Error::new(ErrorKind::Timeout, message))
        })
    }
}

impl fmt::Debug for ChatService {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ChatService").field("agents", &self.0.agents).finish_non_exhaustive()
    }
}

/// Builds a [`ChatService`].
#[must_use]
pub struct ChatServiceBuilder {
    settings: Box<dyn SettingsSource>,
    providers: Vec<ChatProvider>,
    agents: Vec<ChatAgent>,
    collector: Collector,
    cache_size: usize,
}

impl ChatServiceBuilder {
    /// Registers a provider.
    pub fn provider(mut self, provider: ChatProvider) -> Self {
        self.providers.push(provider);
        self
    }

    /// Registers an agent.
    pub fn agent(mut self, agent: ChatAgent) -> Self {
        self.agents.push(agent);
        self
    }

    /// Sets what merges a run's artifacts.
    pub fn collector(mut self, collector: Collector) -> Self {
        self.collector = collector;
        self
    }

    /// The most agents kept built, one for each provider, model and name. 32 by default.
    pub fn cache_size(mut self, agents: usize) -> Self {
        self.cache_size = agents;
        self
    }

    /// The service. Fails without an agent and a provider, or if a name is blank or taken.
    pub fn build(self) -> Result<ChatService, Error> {
        let Self { settings, providers, agents, collector, cache_size } = self;
        if agents.is_empty() || providers.is_empty() {
            return Err(invalid("a chat service needs at least one agent and one provider"));
        }
        distinct("provider", providers.iter().map(|provider| &provider.info.name))?;
        distinct("agent", agents.iter().map(|agent| &agent.info.name))?;
        agents.iter().try_for_each(|agent| distinct("command", &agent.info.commands))?;
        let slot = |provider| Slot { provider, built: Mutex::default() };
        let providers = providers.into_iter().map(slot).collect();
        let cache = Cache::new(cache_size);
        Ok(ChatService(Arc::new(Inner { settings, providers, agents, collector, cache })))
    }
}

impl fmt::Debug for ChatServiceBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ChatServiceBuilder").field("agents", &self.agents).finish_non_exhaustive()
    }
}

fn distinct<'a>(kind: &str, names: impl IntoIterator<Item = &'a String>) -> Result<(), Error> {
    let mut seen = HashSet::new();
    names.into_iter().try_for_each(|name| {
        if name.is_empty() || name.trim() != name {
            Err(invalid(format!("the {kind} name '{name}' is blank or has space around it")))
        } else if !seen.insert(name.to_ascii_lowercase()) {
            Err(invalid(format!("the {kind} '{name}' is registered twice; rename one")))
        } else {
            Ok(())
        }
    })
}

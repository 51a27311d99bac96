//! A configured service, which makes models of either API.

use std::sync::Arc;

use lariat_provider_core::{Error, ErrorKind, LanguageModel, ModelInfo, Provider, async_trait};
use lariat_provider_http::adapter::SettingsExt;
use lariat_provider_http::{Service, Settings, Transport};

use crate::dialect::{Dialect, with_protocol};
use crate::model::OpenAiModel;
use crate::responses::OpenAiResponsesModel;
use crate::rules::{self, Rules};
use crate::target::Target;
use crate::{azure, listing};

/// OpenAI, Azure or a compatible server. Cheap to clone.
#[derive(Clone, Debug)]
pub struct OpenAi {
    pub(crate) transport: Transport,
    /// The same as `transport`, except on Azure's dated API, where Responses has another base URL.
    responses_transport: Transport,
    pub(crate) dialect: Dialect,
    rules: fn(&str) -> Rules,
    /// Azure's dated API has the deployment in the path.
    pub(crate) by_deployment: bool,
    /// The address is OpenAI's or Azure's own, so no gateway translates between the two APIs.
    pub(crate) is_first_party: bool,
    /// The address is the dialect's own, so its models have the context sizes in the catalog.
    pub(crate) is_default_host: bool,
}

impl OpenAi {
    /// OpenAI, or the compatible server at the base URL in `settings`.
    pub fn new(settings: Settings) -> Result<Self, Error> {
        Self::for_dialect(Dialect::OPENAI, settings)
    }

    /// The service of [`env_settings`](Self::env_settings).
    pub fn from_env() -> Result<Self, Error> {
        Self::new(Self::env_settings())
    }

    /// Settings from `OPENAI_API_KEY`, `OPENAI_BASE_URL`, `OPENAI_ORG_ID` and `OPENAI_PROJECT_ID`.
    pub fn env_settings() -> Settings {
        Dialect::OPENAI.env_settings()
    }

    /// A service of `dialect`. A base URL is used as it is, so most end in `/v1`. Only a hosted
    /// service's own address needs a key: there, a call without one fails before it is sent.
    /// The response and idle timeouts default to 10 minutes.
    pub fn for_dialect(dialect: Dialect, mut settings: Settings) -> Result<Self, Error> {
        let (mut by_deployment, mut responses_url) = (false, None);
        match settings.configured_base_url() {
            Some(endpoint) if dialect.is_azure() => {
                let url;
                (url, by_deployment) = azure::base_url(endpoint);
                responses_url = Some(azure::responses_url(&url)).filter(|other| *other != url);
                settings = settings.base_url(url);
            }
            None if dialect.0.base_url.is_empty() => {
                let (name, variables) = (dialect.name(), dialect.0.url_vars.join(" or "));
                let message =
                    format!("{name} has no default base URL; give one, or set {variables}");
                return Err(Error::new(ErrorKind::InvalidRequest, message));
            }
            _ => {}
        }
        let service = dialect.service(&settings);
        let transport = Transport::new(service.clone(), settings.clone())?;
        Ok(Self {
            dialect,
            rules: dialect.rules(&settings),
            by_deployment,
            is_first_party: dialect.is_first_party(&transport.address()),
            is_default_host: settings.uses_host_of(dialect.0.base_url),
            responses_transport: match responses_url {
                Some(url) => Transport::new(service, settings.base_url(url))?,
                None => transport.clone(),
            },
            transport,
        })
    }

    /// For `lariat-bedrock`, which pins this crate's version.
    #[doc(hidden)]
    pub fn on_bedrock(service: Service, settings: Settings) -> Result<Self, Error> {
        let transport = Transport::new(with_protocol(service), settings)?;
        Ok(Self {
            responses_transport: transport.clone(),
            transport,
            dialect: Dialect::BEDROCK,
            rules: rules::bedrock,
            by_deployment: false,
            is_first_party: false,
            is_default_host: false,
        })
    }

    /// The model `id` on Chat Completions, as `openai:ID` gives it.
    ///
    /// At OpenAI's and Azure's own addresses, a call that Chat Completions cannot do goes to
    /// [Responses](Self::responses) instead. That is:
    ///
    /// - every call to a model that only Responses has, such as a `-pro` or `codex` model;
    /// - tools for a model that cannot stop reasoning, such as `gpt-6-astra`;
    /// - tools beside a reasoning level, from GPT-5.4 on;
    /// - [OpenAI's own tools](crate::provider_tools), or an option that only Responses has;
    /// - from GPT-5.4 on, the rest of a conversation in which the model last answered through
    ///   Responses, since its reasoning can go back only there.
    ///
    /// At any other address the call stays on Chat Completions, with a warning.
    pub fn model(&self, id: impl Into<String>) -> OpenAiModel {
        let id = id.into();
        let path = match self.by_deployment {
            true => format!("deployments/{id}/chat/completions"),
            false => "chat/completions".to_owned(),
        };
        let responses = self.is_first_party.then(|| self.responses_target(id.clone()));
        let rules = (self.rules)(&id.to_ascii_lowercase());
        OpenAiModel::new(self.target(&self.transport, id, rules), path, responses)
    }

    /// The same service through the Responses API.
    pub fn responses(&self) -> OpenAiResponses {
        OpenAiResponses { service: self.clone(), name: self.dialect.responses_name() }
    }

    fn responses_target(&self, id: String) -> Target {
        let rules = rules::for_responses(self.rules, &id.to_ascii_lowercase());
        self.target(&self.responses_transport, id, rules)
    }

    fn target(&self, transport: &Transport, model: String, mut rules: Rules) -> Target {
        rules.context_tokens = rules.context_tokens.filter(|_| self.is_default_host);
        Target { transport: transport.clone(), provider: self.dialect.name(), model, rules }
    }
}

#[async_trait]
impl Provider for OpenAi {
    fn name(&self) -> &str {
        self.dialect.name()
    }

    fn language_model(&self, id: &str) -> Result<Arc<dyn LanguageModel>, Error> {
        Ok(Arc::new(self.model(id)))
    }

    async fn list_models(&self) -> Result<Vec<ModelInfo>, Error> {
        Ok(self.transport.get("models").json::<listing::Models>().await?.that_can_chat())
    }

    async fn check(&self) -> Result<(), Error> {
        self.transport.get(self.dialect.0.check_path).json::<listing::Checked>().await.map(drop)
    }
}

/// A service whose models speak the Responses API, from [`OpenAi::responses`]. Its name is the
/// dialect's with `-responses` added, such as `openai-responses`. Cheap to clone.
#[derive(Clone, Debug)]
pub struct OpenAiResponses {
    service: OpenAi,
    name: String,
}

impl OpenAiResponses {
    /// The model `id`, such as `gpt-6-sol`. On Azure it is the name of a deployment.
    pub fn model(&self, id: impl Into<String>) -> OpenAiResponsesModel {
        OpenAiResponsesModel::new(self.name.clone(), self.service.responses_target(id.into()))
    }
}

#[async_trait]
impl Provider for OpenAiResponses {
    fn name(&self) -> &str {
        &self.name
    }

    fn language_model(&self, id: &str) -> Result<Arc<dyn LanguageModel>, Error> {
        Ok(Arc::new(self.model(id)))
    }

    async fn list_models(&self) -> Result<Vec<ModelInfo>, Error> {
        self.service.list_models().await
    }

    async fn check(&self) -> Result<(), Error> {
        self.service.check().await
    }
}

#[cfg(test)]
mod tests;

//! Sends each model to its host, in its protocol.

use std::fmt;
use std::sync::Arc;

use lariat_anthropic::{AnthropicModel, cloud};
use lariat_openai::{OpenAi, OpenAiModel, OpenAiResponsesModel};
use lariat_provider_core::{Error, ErrorKind, LanguageModel, ModelInfo, Provider, async_trait};
use lariat_provider_http::adapter::{SettingsExt, join_url, with_shared_client};
use lariat_provider_http::{Auth, Service, Settings};

use crate::endpoint::{Endpoint, is_gpt};
use crate::options::BedrockOptions;

const SERVICE: Service = Service::new("Bedrock", "").key_required(true).auth_advice(AUTH_ADVICE);
const AUTH_ADVICE: &str = match cfg!(feature = "aws-auth") {
    true => "use an AWS_BEARER_TOKEN_BEDROCK or AWS credentials that may invoke this model",
    false => {
        "set AWS_BEARER_TOKEN_BEDROCK to a valid API key, or build with the cargo feature `aws-auth` to sign with AWS credentials"
    }
};
/// The SDKs' base URLs end in one of these.
const API_PATHS: [&str; 5] = ["/anthropic/v1", "/anthropic", "/openai/v1", "/openai", "/v1"];

/// Bedrock in one region. Cheap to clone.
///
/// A model's id says which of Bedrock's two hosts it is on. An id with a geography, such as
/// `us.anthropic.claude-opus-5`, or with a version, such as `openai.gpt-oss-120b-1:0`, goes to
/// `bedrock-runtime`. Any other, such as `anthropic.claude-opus-5`, goes to `bedrock-mantle`.
#[derive(Clone, Debug)]
pub struct Bedrock {
    claude: Arc<Site>,
    openai: Arc<Site>,
}

/// Where the requests of one protocol go.
struct Site {
    /// `None` for the default host of each endpoint.
    base_url: Option<String>,
    /// The endpoint that the base URL names, if it is one of AWS's own.
    endpoint: Option<Endpoint>,
    /// It is empty only if neither the address nor a signature needs it.
    region: String,
    settings: Settings,
    #[cfg(feature = "aws-auth")]
    credentials: Option<crate::credentials::Source>,
}

impl Bedrock {
    /// Checks the options and sets up the connection pools. Nothing is sent, and missing
    /// credentials are an error at the first request.
    pub fn new(options: BedrockOptions) -> Result<Self, Error> {
        let claude = Arc::new(Site::new(&options, options.claude_url.as_deref())?);
        let openai = match options.openai_url == options.claude_url {
            true => Arc::clone(&claude),
            false => Arc::new(Site::new(&options, options.openai_url.as_deref())?),
        };
        Ok(Self { claude, openai })
    }

    /// Bedrock with [`BedrockOptions::from_env`].
    pub fn from_env() -> Result<Self, Error> {
        Self::new(BedrockOptions::from_env())
    }

    /// The model `id` in the protocol that suits it: Messages for Claude, Responses for GPT, and
    /// Chat Completions for `gpt-oss` and every other model.
    pub fn model(&self, id: &str) -> Result<Arc<dyn LanguageModel>, Error> {
        Ok(match id.to_ascii_lowercase() {
            name if name.contains("anthropic.") => Arc::new(self.claude(id)?),
            name if is_gpt(&name) => Arc::new(self.responses(id)?),
            _ => Arc::new(self.chat(id)?),
        })
    }

    /// The model `id` on Anthropic's Messages API. Use this for the ARN of an inference profile,
    /// which does not say whose model is behind it.
    ///
    /// A file that is given by its URL is left out, and an output schema is asked for in the
    /// system text. Each gives a warning.
    pub fn claude(&self, id: &str) -> Result<AnthropicModel, Error> {
        let id = id.trim();
        let endpoint = self.claude.endpoint_for(id);
        // Runtime takes a key where Anthropic's own API does, and refuses one that is sent twice.
        let auth = match endpoint {
            Endpoint::Runtime => Auth::Header("x-api-key"),
            Endpoint::Mantle => Auth::Bearer,
        };
        cloud::on_bedrock(SERVICE.auth(auth), self.claude.settings(endpoint, "/anthropic/v1"), id)
    }

    /// The model `id` on OpenAI's Responses API.
    pub fn responses(&self, id: &str) -> Result<OpenAiResponsesModel, Error> {
        Ok(self.openai_for(id.trim())?.responses().model(id.trim()))
    }

    /// The model `id` on OpenAI's Chat Completions API.
    pub fn chat(&self, id: &str) -> Result<OpenAiModel, Error> {
        Ok(self.openai_for(id.trim())?.model(id.trim()))
    }

    fn openai_for(&self, id: &str) -> Result<OpenAi, Error> {
        let endpoint = self.openai.endpoint_for(id);
        // A base URL that names OpenAI's path is obeyed, since AWS moves models between the two.
        let path = match self.openai.base_url.as_deref().map(|url| url.trim().trim_end_matches('/'))
        {
            Some(url) if url.ends_with("/openai/v1") => "/openai/v1",
            Some(url) if url.ends_with("/v1") && !url.ends_with("/anthropic/v1") => "/v1",
            _ => endpoint.openai_path(id),
        };
        OpenAi::on_bedrock(SERVICE, self.openai.settings(endpoint, path))
    }
}

#[async_trait]
impl Provider for Bedrock {
    fn name(&self) -> &str {
        "bedrock"
    }

    fn language_model(&self, id: &str) -> Result<Arc<dyn LanguageModel>, Error> {
        self.model(id)
    }

    /// The models on `bedrock-mantle`. The other host has no list.
    async fn list_models(&self) -> Result<Vec<ModelInfo>, Error> {
        if self.openai.endpoint == Some(Endpoint::Runtime) {
            return Err(Error::new(
                ErrorKind::Unsupported,
                "bedrock-runtime cannot list its models",
            ));
        }
        OpenAi::on_bedrock(SERVICE, self.openai.settings(Endpoint::Mantle, "/v1"))?
            .list_models()
            .await
    }
}

impl Site {
    fn new(options: &BedrockOptions, url_from_env: Option<&str>) -> Result<Self, Error> {
        let base_url = options.settings.configured_base_url().or(url_from_env);
        let (endpoint, region) = base_url.and_then(Endpoint::in_url).unzip();
        #[cfg(feature = "aws-auth")]
        let credentials =
            options.credentials.clone().filter(|_| !options.settings.has_credential());
        #[cfg(feature = "aws-auth")]
        let needs_region = base_url.is_none() || credentials.is_some();
        #[cfg(not(feature = "aws-auth"))]
        let needs_region = base_url.is_none();
        let region = match region.or(options.region.clone()) {
            Some(region) => checked_region(&region)?,
            None if needs_region => return Err(invalid("Bedrock needs a region; set AWS_REGION")),
            None => String::new(),
        };
        let url = base_url.map_or_else(|| Endpoint::Mantle.url(&region), str::to_owned);
        Ok(Self {
            base_url: base_url.map(str::to_owned),
            endpoint,
            region,
            settings: with_shared_client(options.settings.clone(), SERVICE.name(), &url)?,
            #[cfg(feature = "aws-auth")]
            credentials,
        })
    }

    fn endpoint_for(&self, model_id: &str) -> Endpoint {
        self.endpoint.unwrap_or_else(|| Endpoint::of_model(model_id))
    }

    /// The settings for the API at `path` on `endpoint`.
    fn settings(&self, endpoint: Endpoint, path: &str) -> Settings {
        let root = self.base_url.clone().unwrap_or_else(|| endpoint.url(&self.region));
        let settings = self.settings.clone().base_url(join_url(&root, &API_PATHS, path));
        #[cfg(feature = "aws-auth")]
        if let Some(source) = self.credentials.clone() {
            let (service, region) = (endpoint.signing_name(), self.region.clone());
            return crate::signing::sign_with(settings, source, service, region);
        }
        settings
    }
}

// A URL can hold a password.
impl fmt::Debug for Site {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Bedrock in {:?}", self.region)
    }
}

/// The region becomes part of the host, which is sent the key.
fn checked_region(region: &str) -> Result<String, Error> {
    let name = region.trim().to_ascii_lowercase();
    match !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-') {
        true => Ok(name),
        false => {
            Err(invalid(&format!("{region:?} is not an AWS region; give one such as us-east-1")))
        }
    }
}

fn invalid(message: &str) -> Error {
    Error::new(ErrorKind::InvalidRequest, message)
}

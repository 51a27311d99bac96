//! Google's Gemini API as a Lariat model.
//!
//! ```no_run
//! use lariat_gemini::{Gemini, LanguageModelExt};
//!
//! # async fn example() -> Result<(), lariat_gemini::Error> {
//! let model = Gemini::from_env()?.model("gemini-2.5-flash");
//! let reply = model.generate("Why is the sky blue?").await?;
//! println!("{}", reply.text());
//! # Ok(()) }
//! ```
//!
//! Thought signatures and Gemini's call ids travel in the reply's message and go back with it.
//! Thought summaries come when [`CallOptions::reasoning`] is set. [`provider_tools`] has the tools
//! that Google runs. An output schema may refer to itself only through optional properties.
//!
//! An answer that ends in `CONTINUATION` is [paused](provider_core::FinishReason::paused). A
//! conversation that ends in such answers is sent without them, and with the last one's token.
//!
//! # Provider options
//!
//! [`CallOptions::provider_options`] takes these under `google`:
//!
//! | Key | Goes to |
//! |---|---|
//! | `safetySettings`, `serviceTier`, `store`, `labels`, `cacheControl`, `modelArmorConfig`, `outputConfig`, `continuationToken` | The top of the request |
//! | `cachedContent` | The top of the request. The system text, tools and tool choice are then left out, since the cache must hold them |
//! | `retrievalConfig`, `includeServerSideToolInvocations` | `toolConfig` |
//! | `strictTools: true` | The mode `VALIDATED`, which holds arguments to their schema |
//! | Any other, such as `responseModalities` or `thinkingConfig` | `generationConfig` |
//!
//! # Provider metadata
//!
//! Under `google`, the `finish` part has whichever of `groundingMetadata`, `citationMetadata`,
//! `urlContextMetadata`, `safetyRatings`, `promptFeedback`, `finishMessage` and
//! `continuationToken` came. The offsets in `groundingSupports` count bytes, so they index a `str`.
//!
//! # Differences between models
//!
//! A setting that a model does not take is left out, with a warning. A reasoning level is mapped to
//! the nearest one that the model has.
//!
//! | Models | Difference |
//! |---|---|
//! | Gemini 2.5 and later | The penalties are left out |
//! | Gemini 3.5 Flash-Lite, 3.6 and later, and Flash's `-latest` aliases | Temperature, `top_p` and `top_k` are left out |
//! | Gemma 4, Gemini 3.1 Flash Image | The levels are minimal and high |
//! | Nano Banana 2.1 and 3 | The levels are minimal, medium and high |
//! | Gemini Pro from 3, and Gemini 3.7 and later | The lowest level is low |
//! | Gemini 4 Hydrogen and Neon | `Reasoning::Max` is sent as `XHIGH` |
//!
//! Gemini takes system text only at the start, so a later system message moves there, with a
//! warning. Options under `gemini` instead of `google` are ignored, with a warning.
//!
//! # Finish reasons
//!
//! | Gemini's | Lariat's |
//! |---|---|
//! | `STOP` | `stop`, or `tool-calls` |
//! | `CONTINUATION` | `stop`, and paused |
//! | `MAX_TOKENS` | `length` |
//! | `SAFETY`, `MODEL_ARMOR` and the other filters | `content-filter` |
//! | `MALFORMED_FUNCTION_CALL`, `UNEXPECTED_TOOL_CALL`, `MALFORMED_RESPONSE` | `error` |
//! | Any other, such as `OTHER` | `other`, or `error` if the response has tool calls |

mod decode;
mod embedding;
mod ending;
mod error;
mod model;
mod models;
mod part;
mod prompt;
pub mod provider_tools;
mod request;
mod rules;
mod schema;
mod server;
mod sources;
mod tools;
mod wire;

use std::sync::Arc;
use std::time::Duration;

pub use embedding::GeminiEmbeddingModel;
pub use lariat_provider_core::{
    self as provider_core, CallOptions, Error, ErrorKind, LanguageModel, LanguageModelExt, Message,
    Provider, ProviderTool, StreamPart,
};
use lariat_provider_core::{ModelInfo, async_trait};
pub use lariat_provider_http::Settings;
use lariat_provider_http::adapter::all_pages;
use lariat_provider_http::backend::{NameRules, not_this_api};
use lariat_provider_http::{Auth, Service, Transport};
pub use model::GeminiModel;

const PROVIDER: &str = "gemini";
/// The key of this backend's provider metadata and options. It is `google`, as in the AI SDK.
const GOOGLE: &str = "google";
/// The rules for function names. A declaration may also contain `.` and `:`, but calls and
/// responses may not, so the stricter rule applies.
const NAMES: NameRules = NameRules::new(128).letter_first();
const VERTEX_ENDING: &str = "/publishers/google";

/// The metadata keys that let a part be sent back to Gemini unchanged.
mod key {
    pub(crate) const SIGNATURE: &str = "thoughtSignature";
    pub(crate) const THOUGHT: &str = "thought";
    pub(crate) const ID: &str = "id";
    pub(crate) const TOOL_TYPE: &str = "toolType";
    /// Which kind of part held a call or result of a tool that Google ran.
    pub(crate) const PART: &str = "part";
    /// The token that continues a paused answer. The request's field has the same name.
    pub(crate) const CONTINUATION: &str = "continuationToken";
}

const KEY_HEADER: Auth = Auth::Header("x-goog-api-key");
/// The default timeout. It is long because a model that thinks without summaries sends nothing
/// meanwhile.
const TIMEOUT: Duration = Duration::from_secs(300);
/// The timeout for the models that can think for 20 minutes in silence.
const LONG_TIMEOUT: Duration = Duration::from_secs(30 * 60);

const SERVICE: Service = Service::new("Gemini", "https://generativelanguage.googleapis.com")
    .auth(KEY_HEADER)
    .key_var("GEMINI_API_KEY or GOOGLE_API_KEY")
    .key_required(true)
    .timeout(TIMEOUT)
    .read_error(error::read);

/// The Gemini API. Cheap to clone.
#[derive(Clone, Debug)]
pub struct Gemini {
    transport: Transport,
    /// The provider's name, which its models report.
    name: &'static str,
    /// The version prefix of each path, such as `v1beta/`. It is empty if the base URL has a
    /// version.
    version: &'static str,
}

impl Gemini {
    /// The API as `settings` describe it. Its response and idle timeouts default to 5 minutes,
    /// and to 30 for Gemini 4 and later.
    ///
    /// `/v1beta` is added to a base URL that does not end in a version or in Vertex AI's
    /// `/publishers/google`. At any base URL, a missing key is an error at the first request.
    pub fn new(settings: Settings) -> Result<Self, Error> {
        let transport = Transport::new(SERVICE, settings)?;
        let address = transport.address();
        let endings = ["/v1", "/v1alpha", "/v1beta", "/v1beta1", VERTEX_ENDING];
        let version = if endings.iter().any(|end| address.ends_with(end)) { "" } else { "v1beta/" };
        Ok(Self { transport, name: PROVIDER, version })
    }

    /// For `lariat-vertex`, which pins this crate's version. The base URL ends in
    /// `/publishers/google`.
    #[doc(hidden)]
    pub fn on_vertex(service: Service, settings: Settings) -> Result<Self, Error> {
        let service = service.auth(KEY_HEADER).timeout(TIMEOUT).read_error(error::read);
        Ok(Self { transport: Transport::new(service, settings)?, name: "vertex", version: "" })
    }

    /// The API with [`env_settings`](Self::env_settings).
    pub fn from_env() -> Result<Self, Error> {
        Self::new(Self::env_settings())
    }

    /// Settings with the first of `GOOGLE_API_KEY`, `GEMINI_API_KEY` and
    /// `GOOGLE_GENERATIVE_AI_API_KEY` that is set, and with `GOOGLE_GEMINI_BASE_URL`.
    pub fn env_settings() -> Settings {
        let keys = ["GOOGLE_API_KEY", "GEMINI_API_KEY", "GOOGLE_GENERATIVE_AI_API_KEY"];
        Settings::from_env(&keys, &["GOOGLE_GEMINI_BASE_URL"])
    }

    /// The model `id`, such as `gemini-2.5-flash`, or a whole path such as `tunedModels/mine`.
    pub fn model(&self, id: impl Into<String>) -> GeminiModel {
        GeminiModel::new(self.clone(), id.into().trim())
    }

    async fn page(&self, size: &str, token: Option<&str>) -> Result<wire::Page, Error> {
        let mut request = self.transport.get(&format!("{}models", self.version));
        if let Some(token) = token {
            request = request.query("pageToken", token);
        }
        let page: wire::Page = request.query("pageSize", size).json().await?;
        // A first page without `models` comes from some other API. Later pages may lack the field.
        match token.is_none() && page.models.is_none() {
            true => Err(not_this_api(&SERVICE)),
            false => Ok(page),
        }
    }
}

#[async_trait]
impl Provider for Gemini {
    fn name(&self) -> &str {
        self.name
    }

    fn language_model(&self, id: &str) -> Result<Arc<dyn LanguageModel>, Error> {
        Ok(Arc::new(self.model(id)))
    }

    async fn list_models(&self) -> Result<Vec<ModelInfo>, Error> {
        all_pages(self.transport.service(), |token| async move {
            let page = self.page("1000", token.as_deref()).await?;
            let listed = page.models.into_iter().flatten().filter(wire::Model::can_chat);
            let models = listed.map(|listed| {
                let id = listed.name.strip_prefix("models/").unwrap_or(&listed.name);
                let mut model = ModelInfo::new(id);
                model.display_name = listed.display_name;
                model.max_input_tokens = listed.input_token_limit;
                model.max_output_tokens = listed.output_token_limit;
                model
            });
            Ok((models.collect(), page.next_page_token))
        })
        .await
    }

    async fn check(&self) -> Result<(), Error> {
        self.page("1", None).await.map(drop)
    }
}

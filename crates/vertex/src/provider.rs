//! Finds the address of each publisher's models.

use std::sync::Arc;

use lariat_anthropic::{AnthropicModel, cloud};
use lariat_gemini::{Gemini, GeminiEmbeddingModel, GeminiModel};
use lariat_provider_core::{Error, ErrorKind, LanguageModel, Provider, async_trait};
use lariat_provider_http::adapter::{SettingsExt, join_url, with_shared_client};
use lariat_provider_http::{Service, Settings};

use crate::options::{Place, VertexOptions};

const SERVICE: Service = Service::new("Vertex AI", "").key_required(true).auth_advice(AUTH_ADVICE);
const AUTH_ADVICE: &str = match cfg!(feature = "gcp-auth") {
    true => "use an account with the role Vertex AI User in a project that has the API enabled",
    false => {
        "set CLOUDSDK_AUTH_ACCESS_TOKEN to a fresh token from `gcloud auth print-access-token`, or build with the cargo feature `gcp-auth` to use Google's default credentials"
    }
};

/// One project on Vertex AI. Cheap to clone.
#[derive(Clone, Debug)]
pub struct Vertex {
    gemini: Gemini,
    /// `None` with an API key, which reaches only Google's own models.
    claude: Option<Settings>,
}

impl Vertex {
    /// Checks the options and sets up the connection pools. Nothing is sent, and missing
    /// credentials are an error at the first request.
    pub fn new(options: VertexOptions) -> Result<Self, Error> {
        let VertexOptions { gemini, claude, settings } = options;
        let url = publisher_url(&gemini, &settings, "v1beta1", "google")?;
        let gemini = Gemini::on_vertex(SERVICE, settings.clone().base_url(url))?;
        if settings.has_api_key() {
            return Ok(Self { gemini, claude: None });
        }
        let url = publisher_url(&claude, &settings, "v1", "anthropic")?;
        let claude = with_shared_client(settings, SERVICE.name(), &url)?.base_url(url);
        Ok(Self { gemini, claude: Some(claude) })
    }

    /// Vertex AI with [`VertexOptions::from_env`].
    pub fn from_env() -> Result<Self, Error> {
        Self::new(VertexOptions::from_env())
    }

    /// The model `id`: Claude if the id starts with `claude`, and Gemini otherwise.
    pub fn model(&self, id: &str) -> Result<Arc<dyn LanguageModel>, Error> {
        Ok(match id.trim().to_ascii_lowercase().starts_with("claude") {
            true => Arc::new(self.claude(id)?),
            false => Arc::new(self.gemini(id)?),
        })
    }

    /// The Gemini model `id`, such as `gemini-2.5-flash`.
    pub fn gemini(&self, id: &str) -> Result<GeminiModel, Error> {
        Ok(self.gemini.model(model_id(id)?))
    }

    /// The Claude model `id`, such as `claude-haiku-4-5@20251001`.
    ///
    /// A file that is given by its URL is left out, and an output schema is asked for in the
    /// system text. Each gives a warning.
    pub fn claude(&self, id: &str) -> Result<AnthropicModel, Error> {
        let settings = self.claude.clone().ok_or_else(|| {
            invalid("an API key reaches only Gemini on Vertex AI; for Claude, set GOOGLE_CLOUD_PROJECT and use an account's credentials".into())
        })?;
        cloud::on_vertex(SERVICE, settings, model_id(id)?)
    }

    /// The embedding model `id`, such as `gemini-embedding-001`.
    pub fn embedding_model(&self, id: &str) -> Result<GeminiEmbeddingModel, Error> {
        Ok(self.gemini.embedding_model(model_id(id)?))
    }
}

#[async_trait]
impl Provider for Vertex {
    fn name(&self) -> &str {
        "vertex"
    }

    fn language_model(&self, id: &str) -> Result<Arc<dyn LanguageModel>, Error> {
        self.model(id)
    }
}

fn publisher_url(
    place: &Place,
    settings: &Settings,
    version: &str,
    publisher: &str,
) -> Result<String, Error> {
    let location = place.location.as_deref().unwrap_or("global").trim().to_ascii_lowercase();
    // The location becomes part of the host, which is sent the access token.
    if !is_made_of(&location, "-") {
        let advice = "give one such as global or us-east5";
        return Err(invalid(format!("{location:?} is not a Vertex AI location; {advice}")));
    }
    let project = match place.project.as_deref() {
        // A key belongs to one project, so the path names none.
        _ if settings.has_api_key() => String::new(),
        Some(project) if is_made_of(project, "-_.:") => {
            format!("/projects/{project}/locations/{location}")
        }
        Some(other) => {
            return Err(invalid(format!("{other:?} is not a Google Cloud project's id")));
        }
        None if settings.has_credential() => return Err(invalid(NO_PROJECT.into())),
        None => return Err(invalid(format!("{NO_PROJECT}. For credentials, {AUTH_ADVICE}"))),
    };
    let host = host(&location);
    let root = settings.configured_base_url().or(place.base_url.as_deref()).unwrap_or(&host);
    Ok(join_url(root, &["/v1", "/v1beta1"], &format!("/{version}{project}/publishers/{publisher}")))
}

const NO_PROJECT: &str = "Vertex AI needs a project; set GOOGLE_CLOUD_PROJECT";

fn host(location: &str) -> String {
    match location {
        "global" => "https://aiplatform.googleapis.com".to_owned(),
        "us" | "eu" => format!("https://aiplatform.{location}.rep.googleapis.com"),
        region => format!("https://{region}-aiplatform.googleapis.com"),
    }
}

fn model_id(id: &str) -> Result<&str, Error> {
    match is_made_of(id.trim(), "-_.@") {
        true => Ok(id.trim()),
        false => Err(invalid(format!(
            "{id:?} is not a Vertex AI model id; use one such as gemini-2.5-flash or claude-haiku-4-5@20251001"
        ))),
    }
}

/// Whether `text` starts with a letter or digit, and has only those and `punctuation`.
fn is_made_of(text: &str, punctuation: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || punctuation.contains(c))
}

fn invalid(message: String) -> Error {
    Error::new(ErrorKind::InvalidRequest, message)
}

//! Which project to use, where, and with what credentials.

use std::future::ready;

use lariat_provider_http::Settings;
use lariat_provider_http::backend::env_var;

/// How to reach Vertex AI.
///
/// ```
/// use lariat_vertex::{Vertex, VertexOptions};
///
/// # async fn fetch_token() -> Result<String, lariat_vertex::Error> { Ok(String::new()) }
/// let options = VertexOptions::new()
///     .project("my-project")
///     .location("europe-west4")
///     .settings(|settings| settings.token_source(fetch_token));
/// let model = Vertex::new(options)?.gemini("gemini-2.5-flash")?;
/// # Ok::<(), lariat_vertex::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct VertexOptions {
    pub(crate) gemini: Place,
    pub(crate) claude: Place,
    pub(crate) settings: Settings,
}

/// Where one publisher's models are. Google's and Anthropic's SDKs read different variables, and
/// a project often has Claude in only some regions.
#[derive(Clone, Default)]
pub(crate) struct Place {
    pub(crate) project: Option<String>,
    pub(crate) location: Option<String>,
    pub(crate) base_url: Option<String>,
}

impl Place {
    fn from_env(project: &[&str], location: &[&str], base_url: &[&str]) -> Self {
        Self { project: env_var(project), location: env_var(location), base_url: env_var(base_url) }
    }
}

// A URL can hold a password.
impl std::fmt::Debug for Place {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{:?} in {:?}", self.project, self.location)
    }
}

impl VertexOptions {
    /// The location `global`, with no project and no credentials.
    pub fn new() -> Self {
        Self::default()
    }

    /// Options from the variables of Google's and Anthropic's SDKs.
    ///
    /// | | Gemini reads first | Claude reads first |
    /// |---|---|---|
    /// | Project | `GOOGLE_CLOUD_PROJECT` | `ANTHROPIC_VERTEX_PROJECT_ID` |
    /// | Location | `GOOGLE_CLOUD_LOCATION` | `CLOUD_ML_REGION` |
    /// | Base URL | `GOOGLE_VERTEX_BASE_URL` | `ANTHROPIC_VERTEX_BASE_URL` |
    ///
    /// Each falls back on the other's variable. The credentials are the first of these:
    ///
    /// 1. An access token in `CLOUDSDK_AUTH_ACCESS_TOKEN` or `GOOGLE_OAUTH_ACCESS_TOKEN`.
    /// 2. An API key in `GOOGLE_VERTEX_API_KEY`, or in `GOOGLE_API_KEY` if neither a project nor
    ///    `GOOGLE_APPLICATION_CREDENTIALS` is set. A key reaches only Gemini.
    /// 3. With the cargo feature `gcp-auth`, `default_credentials`.
    ///
    /// `GOOGLE_CLOUD_QUOTA_PROJECT` names the project whose quota is used.
    pub fn from_env() -> Self {
        const PROJECT: [&str; 2] = ["GOOGLE_CLOUD_PROJECT", "ANTHROPIC_VERTEX_PROJECT_ID"];
        const LOCATION: [&str; 2] = ["GOOGLE_CLOUD_LOCATION", "CLOUD_ML_REGION"];
        const BASE_URL: [&str; 2] = ["GOOGLE_VERTEX_BASE_URL", "ANTHROPIC_VERTEX_BASE_URL"];
        let swapped = |[google, anthropic]: [&'static str; 2]| [anthropic, google];
        let mut options = Self {
            gemini: Place::from_env(&PROJECT, &LOCATION, &BASE_URL),
            claude: Place::from_env(&swapped(PROJECT), &swapped(LOCATION), &swapped(BASE_URL)),
            settings: Settings::new(),
        };
        if let Some(project) = env_var(&["GOOGLE_CLOUD_QUOTA_PROJECT"]) {
            options.settings = options.settings.header(QUOTA_HEADER, project);
        }
        if let Some(token) = env_var(&["CLOUDSDK_AUTH_ACCESS_TOKEN", "GOOGLE_OAUTH_ACCESS_TOKEN"]) {
            return options.settings(|it| it.token_source(move || ready(Ok(token.clone()))));
        }
        // `GOOGLE_API_KEY` is often there for the Gemini API, whose keys Vertex AI refuses.
        let wants_identity = options.gemini.project.is_some() || env_var(&[FILE_VAR]).is_some();
        let shared_key = env_var(&["GOOGLE_API_KEY"]).filter(|_| !wants_identity);
        match env_var(&["GOOGLE_VERTEX_API_KEY"]).or(shared_key) {
            Some(key) => options.settings(|it| it.api_key(key)),
            #[cfg(feature = "gcp-auth")]
            None => options.default_credentials(),
            #[cfg(not(feature = "gcp-auth"))]
            None => options,
        }
    }

    /// The id of the Google Cloud project.
    pub fn project(mut self, id: impl Into<String>) -> Self {
        self.gemini.project = Some(id.into().trim().to_owned());
        self.claude.project.clone_from(&self.gemini.project);
        self
    }

    /// A region such as `us-east5`, the multi-region `us` or `eu`, or `global`.
    pub fn location(mut self, name: impl Into<String>) -> Self {
        self.gemini.location = Some(name.into());
        self.claude.location.clone_from(&self.gemini.location);
        self
    }

    /// Changes the HTTP settings: a token source or an API key, timeouts, headers and so on.
    ///
    /// A base URL is the address before the API's version, such as `https://gateway.example`. It
    /// replaces those of the environment.
    pub fn settings(mut self, change: impl FnOnce(Settings) -> Settings) -> Self {
        self.settings = change(self.settings);
        self
    }

    /// Signs in with Google's application default credentials. It needs the cargo feature
    /// `gcp-auth`.
    ///
    /// They are the service account whose file `GOOGLE_APPLICATION_CREDENTIALS` names, or else the
    /// login that `gcloud auth application-default login` saved, or else the machine's own from the
    /// metadata server. They are looked for at the first request, and tokens are renewed as they
    /// expire. Workload identity federation is not supported; give a token source for it.
    ///
    /// If no project is set yet, this reads the service account's file for its project.
    #[cfg(feature = "gcp-auth")]
    pub fn default_credentials(mut self) -> Self {
        let file = env_var(&[FILE_VAR]);
        if self.gemini.project.is_none()
            && let Some(project) = file.as_deref().and_then(crate::credentials::project_in)
        {
            self = self.project(project);
        }
        self.settings(|settings| crate::credentials::sign_with(settings, file, QUOTA_HEADER))
    }
}

const FILE_VAR: &str = "GOOGLE_APPLICATION_CREDENTIALS";
const QUOTA_HEADER: &str = "x-goog-user-project";

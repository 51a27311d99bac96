//! Which region to use, and with what credentials.

use std::fmt;

use lariat_provider_http::Settings;
use lariat_provider_http::backend::env_var;

#[cfg(feature = "aws-auth")]
use crate::credentials::{self, Source};

/// How to reach Bedrock.
///
/// ```
/// use lariat_bedrock::{Bedrock, BedrockOptions};
///
/// let options = BedrockOptions::new().region("eu-west-1").settings(|it| it.api_key("secret"));
/// let model = Bedrock::new(options)?.claude("eu.anthropic.claude-opus-5")?.prompt_caching(true);
/// # Ok::<(), lariat_bedrock::Error>(())
/// ```
#[derive(Clone, Default)]
#[must_use]
pub struct BedrockOptions {
    pub(crate) region: Option<String>,
    /// The base URLs of the environment, which one in the settings replaces.
    pub(crate) claude_url: Option<String>,
    pub(crate) openai_url: Option<String>,
    pub(crate) settings: Settings,
    /// They are used unless the settings have a credential of their own.
    #[cfg(feature = "aws-auth")]
    pub(crate) credentials: Option<Source>,
}

impl BedrockOptions {
    /// No region and no credentials.
    pub fn new() -> Self {
        Self::default()
    }

    /// Options from the variables of AWS's, Anthropic's and OpenAI's SDKs.
    ///
    /// The region is `AWS_REGION` or `AWS_DEFAULT_REGION`. Claude's base URL is
    /// `ANTHROPIC_BEDROCK_MANTLE_BASE_URL` and other models' is `AWS_BEDROCK_BASE_URL`, and each
    /// falls back on the other.
    ///
    /// The API key in `AWS_BEARER_TOKEN_BEDROCK` comes first. Without one, and with the cargo
    /// feature `aws-auth`, this uses `default_credentials`.
    pub fn from_env() -> Self {
        const CLAUDE_URL: &str = "ANTHROPIC_BEDROCK_MANTLE_BASE_URL";
        const OPENAI_URL: &str = "AWS_BEDROCK_BASE_URL";
        let options = Self {
            region: env_var(&["AWS_REGION", "AWS_DEFAULT_REGION"]),
            claude_url: env_var(&[CLAUDE_URL, OPENAI_URL]),
            openai_url: env_var(&[OPENAI_URL, CLAUDE_URL]),
            settings: Settings::from_env(&["AWS_BEARER_TOKEN_BEDROCK"], &[]),
            #[cfg(feature = "aws-auth")]
            credentials: None,
        };
        #[cfg(feature = "aws-auth")]
        let options = options.default_credentials();
        options
    }

    /// The region, such as `us-east-1`. The one in a base URL of AWS's own replaces it.
    pub fn region(mut self, name: impl Into<String>) -> Self {
        self.region = Some(name.into());
        self
    }

    /// Changes the HTTP settings: an API key, timeouts, headers and so on. A key, token source or
    /// signer here is used in place of AWS credentials.
    ///
    /// A base URL is the address before `/anthropic`, `/openai` or `/v1`, and replaces those of the
    /// environment. If it is one of AWS's `bedrock-runtime` or `bedrock-mantle` hosts, every model
    /// goes there, whatever its id.
    pub fn settings(mut self, change: impl FnOnce(Settings) -> Settings) -> Self {
        self.settings = change(self.settings);
        self
    }

    /// Signs requests with these keys. It needs the cargo feature `aws-auth`.
    #[cfg(feature = "aws-auth")]
    pub fn access_keys(mut self, id: &str, secret: &str, session_token: Option<&str>) -> Self {
        self.credentials = Some(Source::keys(id, secret, session_token));
        self
    }

    /// Signs requests with the credentials that AWS's own tools would use. It needs the cargo
    /// feature `aws-auth`. They are the first of these:
    ///
    /// 1. `AWS_ACCESS_KEY_ID` and `AWS_SECRET_ACCESS_KEY`, with any `AWS_SESSION_TOKEN`.
    /// 2. The profile that `AWS_PROFILE` names, which may use a role, SSO or a process. A profile
    ///    without credentials is an error, so that a mistyped name does not use another identity.
    /// 3. The default profile, a web identity, the container's role, or the instance's role.
    ///
    /// They are looked for at the first request, and renewed before they expire. If no region is
    /// set yet, this reads the profile's from AWS's config file.
    #[cfg(feature = "aws-auth")]
    pub fn default_credentials(mut self) -> Self {
        self.region = self.region.or_else(credentials::profile_region);
        self.credentials = Some(Source::from_env());
        self
    }
}

// A URL can hold a password.
impl fmt::Debug for BedrockOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("BedrockOptions").field("region", &self.region).finish_non_exhaustive()
    }
}

//! Finds AWS credentials, and keeps them until they are about to expire.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use aws_config::Region;
use aws_config::default_provider::credentials::DefaultCredentialsChain;
use aws_config::meta::region::ProvideRegion;
use aws_config::profile::{ProfileFileCredentialsProvider, ProfileFileRegionProvider};
use aws_config::provider_config::ProviderConfig;
use aws_credential_types::Credentials;
use aws_credential_types::provider::ProvideCredentials;
use aws_credential_types::provider::error::CredentialsError;
use futures::FutureExt;
use lariat_provider_core::{Error, ErrorKind};
use lariat_provider_http::backend::env_var;
use tokio::sync::Mutex;

/// Credentials are renewed this long before they expire, so that none expire on their way.
const RENEWAL_MARGIN: Duration = Duration::from_secs(5 * 60);
/// Credentials that state no end are read again this often, since a file's keys can be rotated.
const REREAD_AFTER: Duration = Duration::from_secs(15 * 60);

/// Where credentials come from. Clones share what was found.
#[derive(Clone)]
pub(crate) struct Source {
    origin: Origin,
    cached: Arc<Mutex<Option<Cached>>>,
}

#[derive(Clone)]
enum Origin {
    Keys(Credentials),
    Profile(String),
    DefaultChain,
}

struct Cached {
    credentials: Credentials,
    expires: SystemTime,
}

impl Source {
    fn new(origin: Origin) -> Self {
        Self { origin, cached: Arc::default() }
    }

    pub(crate) fn keys(id: &str, secret: &str, session_token: Option<&str>) -> Self {
        let token = session_token.map(|token| token.trim().to_owned());
        Self::new(Origin::Keys(Credentials::new(id.trim(), secret.trim(), token, None, "lariat")))
    }

    pub(crate) fn from_env() -> Self {
        match (env_var(&["AWS_ACCESS_KEY_ID"]), env_var(&["AWS_SECRET_ACCESS_KEY"])) {
            (Some(id), Some(secret)) => {
                Self::keys(&id, &secret, env_var(&["AWS_SESSION_TOKEN"]).as_deref())
            }
            _ => Self::new(env_var(&["AWS_PROFILE"]).map_or(Origin::DefaultChain, Origin::Profile)),
        }
    }

    /// `region` is where a role is assumed.
    pub(crate) async fn get(&self, region: &str) -> Result<Credentials, Error> {
        // The lock makes concurrent requests wait for one renewal.
        let mut cached = self.cached.lock().await;
        let now = SystemTime::now();
        if let Some(fresh) = cached.as_ref().filter(|it| it.expires > now + RENEWAL_MARGIN) {
            return Ok(fresh.credentials.clone());
        }
        let credentials = self.load(Region::new(region.to_owned())).await.map_err(not_found)?;
        let expires = credentials.expiry().unwrap_or(now + RENEWAL_MARGIN + REREAD_AFTER);
        *cached = Some(Cached { credentials: credentials.clone(), expires });
        Ok(credentials)
    }

    async fn load(&self, region: Region) -> Result<Credentials, CredentialsError> {
        match &self.origin {
            Origin::Keys(keys) => Ok(keys.clone()),
            Origin::Profile(name) => {
                let config = ProviderConfig::default().with_region(Some(region));
                let profile = ProfileFileCredentialsProvider::builder().configure(&config);
                profile.profile_name(name).build().provide_credentials().await
            }
            Origin::DefaultChain => {
                let chain = DefaultCredentialsChain::builder().region(region).build().await;
                chain.provide_credentials().await
            }
        }
    }
}

/// The region of the current profile. This only reads a file, so its future never waits.
pub(crate) fn profile_region() -> Option<String> {
    let profile = ProfileFileRegionProvider::new();
    Some(ProvideRegion::region(&profile).now_or_never()??.to_string())
}

fn not_found(error: CredentialsError) -> Error {
    let kind = match error {
        CredentialsError::ProviderTimedOut(_) => ErrorKind::Timeout,
        _ => ErrorKind::Auth,
    };
    let first: &dyn std::error::Error = &error;
    let causes = std::iter::successors(Some(first), |cause| cause.source());
    let causes = Vec::from_iter(causes.map(ToString::to_string)).join(": ");
    let message = format!(
        "no AWS credentials were found: {causes}; set AWS_BEARER_TOKEN_BEDROCK, AWS_PROFILE, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
    );
    Error::new(kind, message)
}

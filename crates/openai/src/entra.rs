//! Tokens for Azure from Entra ID.

use std::error::Error as _;
use std::sync::Arc;

use azure_core::credentials::{AccessToken, TokenCredential};
use azure_core::error::ErrorKind as AzureErrorKind;
use azure_core::time::{Duration, OffsetDateTime};
use azure_identity::{
    ClientSecretCredential, DeveloperToolsCredential, ManagedIdentityCredential,
    ManagedIdentityCredentialOptions, UserAssignedId, WorkloadIdentityCredential,
};
use lariat_provider_core::{Error, ErrorKind};
use lariat_provider_http::Settings;
use lariat_provider_http::adapter::SettingsExt;
use lariat_provider_http::backend::env_var;
use tokio::sync::Mutex;

const SCOPE: &str = "https://cognitiveservices.azure.com/.default";
/// A token is renewed this long before it expires, so that none expires on its way.
const RENEWAL_MARGIN: Duration = Duration::minutes(5);

type Credential = Arc<dyn TokenCredential>;

/// Has `settings` sign in to Azure with Entra ID, in place of a key. It needs the cargo feature
/// `azure-auth`.
///
/// The identity is the first of these that there is. It is looked for at the first request, and
/// its token is renewed before it expires.
///
/// 1. A client secret: `AZURE_CLIENT_SECRET`, with `AZURE_TENANT_ID` and `AZURE_CLIENT_ID`.
/// 2. A workload identity: `AZURE_FEDERATED_TOKEN_FILE`, with the same two.
/// 3. The login of the `az` or `azd` command.
/// 4. The machine's managed identity, or the one that `AZURE_CLIENT_ID` names.
///
/// ```no_run
/// use lariat_openai::{Dialect, OpenAi, with_entra_id};
///
/// let settings = with_entra_id(Dialect::AZURE.env_settings());
/// let model = OpenAi::for_dialect(Dialect::AZURE, settings)?.responses().model("my-deployment");
/// # Ok::<(), lariat_openai::Error>(())
/// ```
pub fn with_entra_id(settings: Settings) -> Settings {
    let session = Arc::new(Mutex::new(None));
    settings.token_source(move || {
        let session = Arc::clone(&session);
        // The lock makes concurrent requests wait for one sign-in.
        async move { token(&mut *session.lock().await).await }
    })
}

/// For the command line. A keyless endpoint that is not Azure's own may be a gateway that needs no
/// credentials, so it is signed in to only if the environment names an identity.
#[doc(hidden)]
pub fn with_entra_id_if_keyless(settings: Settings) -> Settings {
    let is_wanted = settings.configured_base_url().is_some_and(crate::azure::is_own_service)
        || env_var(&["AZURE_CLIENT_SECRET", "AZURE_FEDERATED_TOKEN_FILE"]).is_some();
    if is_wanted && !settings.has_credential() { with_entra_id(settings) } else { settings }
}

struct Session {
    credential: Credential,
    token: AccessToken,
}

async fn token(session: &mut Option<Session>) -> Result<String, Error> {
    let session = match session {
        Some(session) => session,
        None => session.insert(sign_in().await?),
    };
    if session.token.expires_on < OffsetDateTime::now_utc() + RENEWAL_MARGIN {
        let renewed = session.credential.get_token(&[SCOPE], None).await;
        session.token = renewed.map_err(|cause| failed(&[cause]))?;
    }
    Ok(session.token.token.secret().to_owned())
}

async fn sign_in() -> Result<Session, Error> {
    // Making a credential reads the system's certificates, and perhaps a token's file.
    let candidates = tokio::task::spawn_blocking(candidates).await.map_err(|cause| {
        Error::new(ErrorKind::Auth, format!("Entra ID could not be set up: {cause}"))
    })??;
    let mut causes = Vec::new();
    for credential in candidates {
        match credential.get_token(&[SCOPE], None).await {
            Ok(token) => return Ok(Session { credential, token }),
            Err(cause) => causes.push(cause),
        }
    }
    Err(failed(&causes))
}

/// An identity that the environment names is the only candidate, so that a wrong secret is
/// reported and no other identity is used in its place.
fn candidates() -> Result<Vec<Credential>, Error> {
    let client_id = env_var(&["AZURE_CLIENT_ID"]);
    let refused = |cause| failed(&[cause]);
    if let Some(secret) = env_var(&["AZURE_CLIENT_SECRET"]) {
        let (Some(tenant), Some(client)) = (env_var(&["AZURE_TENANT_ID"]), client_id) else {
            let message = "AZURE_CLIENT_SECRET is set; set AZURE_TENANT_ID and AZURE_CLIENT_ID too";
            return Err(Error::new(ErrorKind::Auth, message));
        };
        let credential = ClientSecretCredential::new(&tenant, client, secret.into(), None);
        return Ok(vec![credential.map_err(refused)?]);
    }
    if env_var(&["AZURE_FEDERATED_TOKEN_FILE"]).is_some() {
        return Ok(vec![WorkloadIdentityCredential::new(None).map_err(refused)?]);
    }
    let user_assigned_id = client_id.map(UserAssignedId::ClientId);
    let options = ManagedIdentityCredentialOptions { user_assigned_id, ..Default::default() };
    let mut candidates: Vec<Credential> =
        vec![DeveloperToolsCredential::new(None).map_err(refused)?];
    // This fails on hosts whose kind of managed identity is not supported, where `az` may work.
    if let Ok(managed) = ManagedIdentityCredential::new(Some(options)) {
        candidates.push(managed);
    }
    Ok(candidates)
}

fn failed(causes: &[azure_core::Error]) -> Error {
    let kind = match causes {
        [cause] if is_outage(cause) => ErrorKind::Network,
        _ => ErrorKind::Auth,
    };
    let causes = Vec::from_iter(causes.iter().map(ToString::to_string)).join("; ");
    let causes = Vec::from_iter(causes.split_whitespace()).join(" ");
    let message = format!(
        "Entra ID gave no token: {causes}; check AZURE_TENANT_ID, AZURE_CLIENT_ID and AZURE_CLIENT_SECRET, or run `az login`"
    );
    Error::new(kind, message)
}

/// Whether Entra ID could not be reached or failed itself, so that a retry may work.
fn is_outage(error: &azure_core::Error) -> bool {
    matches!(error.kind(), AzureErrorKind::Connection | AzureErrorKind::Io)
        || error.http_status().is_some_and(|status| status.is_server_error())
        || error.source().and_then(|cause| cause.downcast_ref()).is_some_and(is_outage)
}

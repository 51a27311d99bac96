//! Access tokens from Google's application default credentials.

use std::sync::Arc;

use gcp_auth::{
    ConfigDefaultCredentials, CustomServiceAccount, MetadataServiceAccount, TokenProvider,
};
use lariat_provider_core::text_file::without_bom;
use lariat_provider_core::{Error, ErrorKind};
use lariat_provider_http::Settings;
use serde_json::Value;
use tokio::sync::OnceCell;

const SCOPE: &str = "https://www.googleapis.com/auth/cloud-platform";

struct Identity {
    /// It caches its token, and renews it.
    tokens: Box<dyn TokenProvider>,
    /// A person's login belongs to no project, so it names one whose quota it uses.
    quota_project: Option<Arc<str>>,
}

/// Has `settings` use the service account in `file`, or else the identity that is found.
pub(crate) fn sign_with(
    settings: Settings,
    file: Option<String>,
    quota_header: &'static str,
) -> Settings {
    let identity = Arc::new(OnceCell::new());
    settings.signer(move |request| {
        let (identity, file) = (Arc::clone(&identity), file.clone());
        async move {
            let identity: &Identity = identity.get_or_try_init(|| find(file)).await?;
            let token = identity.tokens.token(&[SCOPE]).await.map_err(no_token)?;
            let mut headers = vec![("authorization".into(), format!("Bearer {}", token.as_str()))];
            if let Some(project) = &identity.quota_project
                && request.headers().all(|(name, _)| name != quota_header)
            {
                headers.push((quota_header.into(), project.to_string()));
            }
            Ok(headers)
        }
    })
}

/// The project of a service account. A fault in its file is reported at the first request.
pub(crate) fn project_in(file: &str) -> Option<String> {
    Some(read(file).ok()?["project_id"].as_str()?.to_owned())
}

async fn find(file: Option<String>) -> Result<Identity, Error> {
    if let Some(file) = file {
        let account = tokio::task::spawn_blocking(move || service_account(&file)).await;
        let account = account.map_err(|cause| refused(format!("cannot sign in: {cause}")))??;
        return Ok(Identity { tokens: Box::new(account), quota_project: None });
    }
    let no_login = match ConfigDefaultCredentials::new().await {
        Ok(login) => {
            let quota_project = login.project_id().await.ok();
            return Ok(Identity { tokens: Box::new(login), quota_project });
        }
        Err(gcp_auth::Error::Io(_, cause)) if cause.kind() == std::io::ErrorKind::NotFound => {
            cause.to_string()
        }
        Err(_) if std::env::home_dir().is_none() => "there is no home folder".to_owned(),
        // A login that has expired must not give way to the machine's identity.
        Err(cause) => return Err(no_token(cause)),
    };
    match MetadataServiceAccount::new().await {
        Ok(machine) => Ok(Identity { tokens: Box::new(machine), quota_project: None }),
        Err(no_server) => Err(refused(format!(
            "no Google credentials were found (gcloud's login: {no_login}; the metadata server: {no_server}); run `gcloud auth application-default login`, or set GOOGLE_APPLICATION_CREDENTIALS"
        ))),
    }
}

fn service_account(file: &str) -> Result<CustomServiceAccount, Error> {
    // The variable is never quoted, since people put the key itself in it by mistake.
    let unusable = |why: String| {
        refused(format!(
            "GOOGLE_APPLICATION_CREDENTIALS is not the path of a usable key file: {why}"
        ))
    };
    let json = read(file).map_err(unusable)?;
    if let Some(kind) = json["type"].as_str().filter(|kind| *kind != "service_account") {
        return Err(unusable(format!(
            "its type is {kind:?}, and only a service account's key is supported; unset the variable to use gcloud's login, or set CLOUDSDK_AUTH_ACCESS_TOKEN"
        )));
    }
    CustomServiceAccount::from_json(&json.to_string()).map_err(|cause| unusable(cause.to_string()))
}

fn read(file: &str) -> Result<Value, String> {
    let text = std::fs::read_to_string(file).map_err(|cause| cause.to_string())?;
    serde_json::from_str(without_bom(&text)).map_err(|cause| format!("it is not JSON ({cause})"))
}

fn no_token(cause: gcp_auth::Error) -> Error {
    let message = format!("Google gave no access token: {cause}");
    match cause {
        gcp_auth::Error::Http(..) | gcp_auth::Error::Other(..) => {
            Error::new(ErrorKind::Network, format!("{message}; check the network"))
        }
        _ => refused(format!("{message}; check that the key or the login is still valid")),
    }
}

fn refused(message: String) -> Error {
    Error::new(ErrorKind::Auth, message)
}

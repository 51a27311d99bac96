//! Signs requests with AWS Signature Version 4.

use std::time::SystemTime;

use aws_credential_types::Credentials;
use aws_sigv4::http_request::{self, SignableBody, SigningSettings};
use aws_sigv4::sign::v4::SigningParams;
use lariat_provider_core::{Error, ErrorKind};
use lariat_provider_http::{Settings, SignableRequest};

use crate::credentials::Source;

/// Has `settings` sign each request for `service` in `region`.
pub(crate) fn sign_with(
    settings: Settings,
    source: Source,
    service: &'static str,
    region: String,
) -> Settings {
    settings.signer(move |request| {
        let (source, region) = (source.clone(), region.clone());
        async move {
            let credentials = source.get(&region).await?;
            sign(&request, credentials, service, &region).map_err(|cause| {
                let message = format!("the request to Bedrock cannot be signed: {cause}");
                Error::new(ErrorKind::InvalidRequest, message)
            })
        }
    })
}

fn sign(
    request: &SignableRequest,
    credentials: Credentials,
    service: &str,
    region: &str,
) -> Result<Vec<(String, String)>, Box<dyn std::error::Error>> {
    let identity = credentials.into();
    let params = SigningParams::builder()
        .identity(&identity)
        .region(region)
        .name(service)
        .time(SystemTime::now())
        .settings(SigningSettings::default())
        .build()?;
    let body = SignableBody::Bytes(request.body());
    let signable = http_request::SignableRequest::new(
        request.method(),
        request.url(),
        request.headers(),
        body,
    )?;
    let signed = http_request::sign(signable, &params.into())?;
    Ok(signed.output().headers().map(|(name, value)| (name.into(), value.into())).collect())
}

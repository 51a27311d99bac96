//! `loopback.pem` is a self-signed certificate for 127.0.0.1 whose key protects nothing.
//! Linux only: elsewhere the system's verifier refuses a certificate that lasts so long.

use std::sync::Arc;

use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};

use super::*;

const CERTIFICATE: &[u8] = include_bytes!("loopback.pem");

/// The https URL of a TLS front for `server`.
async fn behind_tls(server: &ReplayServer) -> String {
    let chain = vec![CertificateDer::from_pem_slice(CERTIFICATE).unwrap()];
    let key = PrivateKeyDer::from_pem_slice(include_bytes!("loopback.key")).unwrap();
    let provider = Arc::new(tokio_rustls::rustls::crypto::aws_lc_rs::default_provider());
    let config =
        ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
    let config = config.unwrap().with_no_client_auth().with_single_cert(chain, key).unwrap();
    let acceptor = TlsAcceptor::from(Arc::new(config));
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("https://{}", listener.local_addr().unwrap());
    let behind = server.url().replace("http://", "");
    tokio::spawn(async move {
        while let Ok((socket, _)) = listener.accept().await {
            if let Ok(mut client) = acceptor.accept(socket).await {
                let mut server = TcpStream::connect(&behind).await.unwrap();
                tokio::io::copy_bidirectional(&mut client, &mut server).await.ok();
            }
        }
    });
    url
}

#[tokio::test]
async fn a_private_certificate_is_trusted_only_when_it_is_given() {
    let server = serve(Response::ndjson([json!("a"), json!(null)])).await;
    let settings = Settings::new().base_url(behind_tls(&server).await);
    let refused = read::<NDJSON>(settings.clone()).await.1.unwrap();
    assert_error(&refused, K::Network, "root_certificates");
    assert!(!refused.is_retryable());
    assert!(server.requests().is_empty());
    assert_eq!(read::<NDJSON>(settings.root_certificates(CERTIFICATE)).await, ("a".into(), None));
}

/// The system's roots come from the environment, so this runs itself again in one of its own.
#[tokio::test]
async fn a_download_redirected_from_plain_loopback_has_the_systems_roots() {
    let roots = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/loopback.pem");
    if std::env::var("SSL_CERT_FILE").as_deref() != Ok(roots) {
        let name = "tls::a_download_redirected_from_plain_loopback_has_the_systems_roots";
        let mut again = std::process::Command::new(std::env::current_exe().unwrap());
        let output = again.args(["--exact", name]).env("SSL_CERT_FILE", roots).output().unwrap();
        let said = String::from_utf8_lossy(&output.stdout);
        return assert!(said.contains("ok. 1 passed"), "{said}");
    }
    let files = serve(Response::new("1")).await;
    let mirror =
        serve(Response::new("").status(302).header("location", behind_tls(&files).await)).await;
    let download = acme(at(&mirror).api_key("secret")).get("file").follow_redirects();
    assert_eq!(download.json::<u8>().await, Ok(1));
    assert_eq!(files.requests()[0].header("authorization"), None);
}

/// Runs itself again where the system has no roots. Nothing is sent.
#[test]
fn plain_http_needs_no_roots_unless_its_proxy_does() {
    if std::env::var("SSL_CERT_FILE").as_deref() != Ok("/dev/null") {
        let mut again = std::process::Command::new(std::env::current_exe().unwrap());
        again.args(["--exact", "tls::plain_http_needs_no_roots_unless_its_proxy_does"]);
        let output = again.env_clear().env("SSL_CERT_FILE", "/dev/null").output().unwrap();
        let said = String::from_utf8_lossy(&output.stdout);
        return assert!(said.contains("ok. 1 passed"), "{said}");
    }
    let plain = Settings::new().base_url("http://acme.invalid");
    acme(plain.clone());
    acme(plain.clone().proxy("http://127.0.0.1:1"));
    let error = Transport::new(ACME, plain.proxy("https://127.0.0.1:1")).unwrap_err();
    assert_error(&error, K::InvalidRequest, "certificates");
}

//! Reads a Postgres URL. No error here quotes it, since it may hold a password.

use std::env;
use std::time::Duration;

use sqlx::error::BoxDynError;
use sqlx::postgres::{PgConnectOptions, PgSslMode};
use sqlx::{ConnectOptions, Connection, PgConnection, Row};
use url::Url;

use crate::{Error, invalid};

const DEFAULT_POOL_SIZE: usize = 10;
const MAX_POOL_SIZE: usize = 10_000;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// libpq's security settings that sqlx silently ignores. Each entry has the URL parameter, its
/// environment variable, and the values that are safe to ignore. Any other value is refused.
const RESTRICTIONS: &[(&str, &str, &[&str])] = &[
    ("channel_binding", "PGCHANNELBINDING", &["disable", "prefer"]),
    ("gssencmode", "PGGSSENCMODE", &["disable", "prefer"]),
    ("require_auth", "PGREQUIREAUTH", &[]),
    ("requirepeer", "PGREQUIREPEER", &[]),
    ("requiressl", "PGREQUIRESSL", &["0"]),
    ("ssl_min_protocol_version", "PGSSLMINPROTOCOLVERSION", &["tlsv1", "tlsv1.1", "tlsv1.2"]),
    ("sslcertmode", "PGSSLCERTMODE", &["allow"]),
    ("sslcrl", "PGSSLCRL", &[]),
    ("sslcrldir", "PGSSLCRLDIR", &[]),
];

#[derive(Clone)]
pub(super) struct Settings {
    pub(super) options: PgConnectOptions,
    pub(super) pool_size: usize,
    /// Whether a connection keeps its prepared statements from one transaction to the next.
    pub(super) keeps_statements: bool,
    needs_primary: bool,
}

impl Settings {
    pub(super) fn parse(url: &str) -> Result<Self, Error> {
        let (_, rest) = url.split_once("://").ok_or_else(malformed)?;
        // An `@` after the host means a password with an unescaped `/`, `?` or `#`. Part of it
        // would be parsed as the host, port or database, which error messages do quote.
        if rest.split_once(['/', '?', '#']).is_some_and(|(_, tail)| tail.contains('@')) {
            return Err(malformed());
        }
        let mut url = Url::parse(url).map_err(|_| malformed())?;
        for (name, variable, harmless) in RESTRICTIONS {
            if take(&mut url, name, Some(variable)).is_some_and(|it| !harmless.contains(&&*it)) {
                return Err(invalid(format!(
                    "this client cannot enforce {name} ({variable}); remove it, and use sslmode=verify-full to check who the server is"
                )));
            }
        }
        let pool_size = pool_size(take(&mut url, "pool_size", None))?;
        let target = take(&mut url, "target_session_attrs", Some("PGTARGETSESSIONATTRS"));
        let needs_primary = match target.as_deref() {
            None | Some("any") => false,
            Some("read-write" | "primary") => true,
            Some(_) => {
                return Err(invalid(
                    "the store writes, so target_session_attrs must be any, read-write or primary",
                ));
            }
        };
        let capacity =
            url.query_pairs().filter(|(key, _)| key == "statement-cache-capacity").last();
        let keeps_statements = capacity.is_none_or(|(_, value)| value.parse() != Ok(0_usize));
        // PgBouncer refuses this startup parameter, and the store has no floats.
        let options = PgConnectOptions::from_url(&url).map_err(|_| malformed())?;
        let options = options.extra_float_digits(None);
        check_tls(&options)?;
        Ok(Self { options, pool_size, keeps_statements, needs_primary })
    }

    pub(super) fn place(&self) -> String {
        format!("Postgres at {}:{}", self.options.get_host(), self.options.get_port())
    }

    pub(super) async fn connect(&self, deadline: Duration) -> Result<PgConnection, BoxDynError> {
        let deadline = deadline.min(CONNECT_TIMEOUT);
        let connecting = async {
            let mut connection = PgConnection::connect_with(&self.options).await?;
            if self.needs_primary {
                let mode = sqlx::raw_sql("SHOW transaction_read_only").fetch_one(&mut connection);
                if mode.await?.try_get::<String, _>(0)? != "off" {
                    return Err("it is read-only, which target_session_attrs forbids".into());
                }
            }
            Ok(connection)
        };
        let late = |_| format!("it did not answer within {deadline:?}");
        tokio::time::timeout(deadline, connecting).await.map_err(late)?
    }
}

fn malformed() -> Error {
    invalid(
        "the Postgres URL is malformed; write postgres://USER:PASSWORD@HOST:PORT/DATABASE, and percent-encode any / ? # or @ inside a part",
    )
}

/// Removes a parameter from the URL, and gives its value or else the variable's, in lower case.
fn take(url: &mut Url, name: &str, variable: Option<&str>) -> Option<String> {
    let pairs = url.query_pairs().into_owned();
    let (mut named, others): (Vec<_>, Vec<_>) =
        pairs.partition(|(key, _)| key.eq_ignore_ascii_case(name));
    if !named.is_empty() {
        url.query_pairs_mut().clear().extend_pairs(others);
    }
    let value = named.pop().map(|(_, value)| value).or_else(|| env::var(variable?).ok())?;
    Some(value.trim().to_ascii_lowercase()).filter(|value| !value.is_empty())
}

fn pool_size(text: Option<String>) -> Result<usize, Error> {
    let size = text.map_or(Some(DEFAULT_POOL_SIZE), |text| text.parse().ok());
    size.filter(|size| (1..=MAX_POOL_SIZE).contains(size))
        .ok_or_else(|| invalid(format!("pool_size must be a number from 1 to {MAX_POOL_SIZE}")))
}

/// Refuses the settings under which sqlx checks less than they seem to ask for.
fn check_tls(options: &PgConnectOptions) -> Result<(), Error> {
    // On an unknown mode, sqlx would silently fall back to `prefer`.
    let mode = env::var_os("PGSSLMODE").map(|mode| mode.to_string_lossy().parse::<PgSslMode>());
    if let Some(Err(_)) = mode {
        return Err(invalid("PGSSLMODE names no known mode; set it to verify-full, or unset it"));
    }
    match options.get_ssl_mode() {
        PgSslMode::Allow | PgSslMode::Prefer | PgSslMode::Require
            if has_root_certificate(options) =>
        {
            Err(invalid(
                "this sslmode would ignore the root certificate (sslrootcert or PGSSLROOTCERT) and accept any server; use sslmode=verify-full",
            ))
        }
        PgSslMode::VerifyCa => Err(invalid(
            "sslmode=verify-ca would accept a public certificate for any host; use sslmode=verify-full",
        )),
        _ => Ok(()),
    }
}

/// sqlx has no getter for the root certificate, so this looks in the URL that it writes. Writing
/// that URL panics on an unusual user or host, so both are replaced first.
fn has_root_certificate(options: &PgConnectOptions) -> bool {
    let url = options.clone().username("user").socket("socket").to_url_lossy();
    url.query_pairs().any(|(key, _)| key == "sslrootcert")
}

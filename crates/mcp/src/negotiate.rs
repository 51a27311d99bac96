//! Finds the revision of the protocol that a server speaks.
//!
//! Revisions up to 2025-11-25 begin with `initialize`, and later ones with `server/discover`.
//! rmcp's `ClientLifecycleMode::Auto` always probes with the latter, on the connection that it
//! then uses. Older programs exit on that probe or ignore it for ten seconds, and a new one that
//! starts slowly is taken for an old one. So each try here gets a connection of its own.

use std::time::Duration;

use rmcp::model::ErrorCode;
use tokio::time::timeout;

use crate::connection::{Connection, Handshake, HandshakeError};

const PROBE_TIMEOUT: Duration = Duration::from_secs(10);

/// Opens a connection with `open`. It tries the handshake `first`, and then the other one.
pub(crate) async fn negotiate<F: Future<Output = Result<Connection, HandshakeError>>>(
    first: Handshake,
    startup_timeout: Duration,
    open: impl Fn(Handshake) -> F,
) -> Result<Connection, String> {
    if first == Handshake::Discover {
        // An older server may fail in any way at all, so no failure here is final.
        let probe = timeout(PROBE_TIMEOUT.min(startup_timeout / 3), open(Handshake::Discover));
        if let Ok(Ok(connection)) = probe.await {
            return Ok(connection);
        }
    }
    let (code, why) = match open(Handshake::Initialize).await {
        Ok(connection) => return Ok(connection),
        Err(HandshakeError { code: None, why }) => return Err(why),
        Err(HandshakeError { code: Some(code), why }) => (code, why),
    };
    let is_newer = code == ErrorCode::UNSUPPORTED_PROTOCOL_VERSION;
    // Unless the server said that it needs a newer revision, wait only briefly: an older server may
    // never answer `server/discover`.
    let limit = if is_newer { startup_timeout } else { PROBE_TIMEOUT.min(startup_timeout / 3) };
    match timeout(limit, open(Handshake::Discover)).await {
        Ok(Ok(connection)) => Ok(connection),
        Ok(Err(error)) if is_newer => Err(error.why),
        _ => Err(why),
    }
}

//! Finds the revision of the protocol that a server speaks.
//!
//! Revisions up to 2025-11-25 begin with `initialize`, and later ones with `server/discover`.
//! rmcp's `ClientLifecycleMode::Auto` always probes with the latter, on the connection that it
//! then uses. Older programs exit on that probe or ignore it for ten seconds, and a new one that
//! starts slowly is taken for an old one. So each try here gets a connection of its own.

use std::time::Duration;

use rmcp::model::ErrorCode;
use tokio::time::timeout;

use crate::connection::{Connection, Opening, Refusal};

const LONGEST_PROBE: Duration = Duration::from_secs(10);

/// Opens a connection with `open`, starting with the opening that is likelier to work.
pub(crate) async fn negotiate<F: Future<Output = Result<Connection, Refusal>>>(
    first: Opening,
    startup_timeout: Duration,
    open: impl Fn(Opening) -> F,
) -> Result<Connection, String> {
    if first == Opening::Discover {
        // An older server may fail in any way at all, so no failure here is final.
        let probe = timeout(LONGEST_PROBE.min(startup_timeout / 3), open(Opening::Discover));
        if let Ok(Ok(connection)) = probe.await {
            return Ok(connection);
        }
    }
    let (code, why) = match open(Opening::Initialize).await {
        Ok(connection) => return Ok(connection),
        Err(Refusal { code: None, why }) => return Err(why),
        Err(Refusal { code: Some(code), why }) => (code, why),
    };
    let is_newer = code == ErrorCode::UNSUPPORTED_PROTOCOL_VERSION;
    // An older server that refused for a reason of its own may never answer this.
    let limit = if is_newer { startup_timeout } else { LONGEST_PROBE.min(startup_timeout / 3) };
    match timeout(limit, open(Opening::Discover)).await {
        Ok(Ok(connection)) => Ok(connection),
        Ok(Err(refusal)) if is_newer => Err(refusal.why),
        _ => Err(why),
    }
}

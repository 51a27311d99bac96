//! Turns signals into cancels, so that tools and servers are stopped before the process ends.

use lariat_agent_loop::CancelToken;
use tokio::task::JoinHandle;

use crate::exit::{Failure, Result};

/// Cancels its token at Ctrl-C, for as long as it lives.
pub(crate) struct Interrupt {
    pub(crate) token: CancelToken,
    listener: JoinHandle<()>,
}

impl Interrupt {
    pub(crate) fn child_of(parent: &CancelToken) -> Self {
        let token = parent.child();
        let signal = token.clone();
        let listener = tokio::spawn(async move {
            if tokio::signal::ctrl_c().await.is_ok() {
                signal.cancel();
            }
        });
        Self { token, listener }
    }

    /// Does `work`, unless the token is cancelled first.
    pub(crate) async fn guard<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        self.token.until_cancelled(work).await.unwrap_or_else(|| Err(Failure::cancelled()))
    }
}

impl Drop for Interrupt {
    fn drop(&mut self) {
        self.listener.abort();
    }
}

/// A token that is cancelled when the process is told to end, or its terminal closes.
pub(crate) fn termination() -> CancelToken {
    let token = CancelToken::new();
    #[cfg(unix)]
    {
        use tokio::signal::unix::{SignalKind, signal};
        for mut signals in
            [SignalKind::terminate(), SignalKind::hangup()].into_iter().flat_map(signal)
        {
            let token = token.clone();
            tokio::spawn(async move {
                signals.recv().await;
                token.cancel();
            });
        }
    }
    token
}

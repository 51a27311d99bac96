//! Runs file work on the blocking thread pool, and cancels it when its future is dropped.

use std::io::{self, Read};

use lariat_tools::CancelToken;

/// Tells blocking work that its future was dropped.
#[derive(Clone)]
pub(crate) struct StopSignal(CancelToken);

impl StopSignal {
    pub(crate) fn check(&self) -> io::Result<()> {
        if self.0.is_cancelled() { Err(io::Error::other("it was cancelled")) } else { Ok(()) }
    }

    /// A reader that fails once the work is to stop.
    pub(crate) fn reader<R: Read>(&self, inner: R) -> impl Read + use<R> {
        Stoppable { inner, stop: self.clone() }
    }
}

struct Stoppable<R> {
    inner: R,
    stop: StopSignal,
}

impl<R: Read> Read for Stoppable<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.stop.check()?;
        self.inner.read(buffer)
    }
}

struct CancelOnDrop(CancelToken);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        self.0.cancel();
    }
}

pub(crate) async fn blocking<T, E>(
    work: impl FnOnce(&StopSignal) -> Result<T, E> + Send + 'static,
) -> Result<T, E>
where
    T: Send + 'static,
    E: From<io::Error> + Send + 'static,
{
    let guard = CancelOnDrop(CancelToken::new());
    let stop = StopSignal(guard.0.clone());
    tokio::task::spawn_blocking(move || work(&stop)).await.map_err(io::Error::other)?
}

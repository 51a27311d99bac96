//! The thread that does all computing and file work.
//!
//! It is not one of the runtime's blocking threads, because a runtime waits for those when it
//! shuts down. Jobs are short and each caller has one at a time, so calls take turns, and a
//! call that is dropped simply posts no more.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, OnceLock, mpsc};
use std::thread;

use futures::channel::oneshot;
use lariat_provider_core::Error;

use crate::error::failed;

type Job = Box<dyn FnOnce() + Send>;

/// A handle to the thread, which starts with the first job and ends when the last clone is dropped.
#[derive(Clone, Default)]
pub(crate) struct Worker(Arc<OnceLock<mpsc::Sender<Job>>>);

impl Worker {
    /// Runs `job`, unless this future is dropped before its turn.
    pub(crate) async fn run<T: Send + 'static>(
        &self,
        job: impl FnOnce() -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let (reply, answer) = oneshot::channel();
        self.post(move || {
            if !reply.is_canceled() {
                reply.send(job()).ok();
            }
        });
        answer.await.map_err(|_| failed("its thread panicked or could not start"))?
    }

    /// Runs `job` after those already posted.
    pub(crate) fn post(&self, job: impl FnOnce() + Send + 'static) {
        self.0.get_or_init(start).send(Box::new(job)).ok();
    }
}

fn start() -> mpsc::Sender<Job> {
    let (sender, jobs) = mpsc::channel::<Job>();
    let work = move || jobs.into_iter().for_each(|job| drop(catch_unwind(AssertUnwindSafe(job))));
    // Without a thread the jobs are dropped, which `run` reports.
    thread::Builder::new().name("lariat-embedded".into()).spawn(work).ok();
    sender
}

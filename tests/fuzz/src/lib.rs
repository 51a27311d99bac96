//! The properties that the fuzz targets check. Each file in `fuzz_targets` names one of them.

pub mod decoding;
pub mod framing;
pub mod journal;
mod mutate;
pub mod schemas;
pub mod seeds;
mod wire;

use std::time::Duration;

pub use mutate::mutate;
use rustix::time::{ClockId, clock_gettime};
use tokio::runtime::{Builder, Runtime};
pub use wire::Backend;

/// CPU time, not wall time, so that a busy machine is no finding.
const MOST_CPU: Duration = Duration::from_secs(5);

/// Makes a target of its name, which is also its corpus's, and its check.
#[macro_export]
macro_rules! target {
    ($name:literal, $check:expr) => {
        libfuzzer_sys::fuzz_target!(init: $crate::seeds::write($name), |data: &[u8]| {
            $crate::in_bounded_time($check(data))
        });
        libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, most: usize, seed: u32| {
            $crate::mutate(data, size, most, seed)
        });
    };
}

/// Runs `work` on a paused clock, so that its waits cost nothing.
pub fn in_bounded_time<T>(work: impl Future<Output = T>) -> T {
    thread_local! {
        static RUNTIME: Runtime =
            Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
    }
    let now = || Duration::try_from(clock_gettime(ClockId::ThreadCPUTime)).unwrap();
    let start = now();
    let output = RUNTIME.with(|runtime| {
        runtime.block_on(async {
            let output = work.await;
            // Lets the tasks that it left behind end, or they would pile up.
            tokio::time::sleep(Duration::from_secs(1)).await;
            output
        })
    });
    let spent = now() - start;
    assert!(spent < MOST_CPU, "one input took {spent:?} of CPU");
    let left = RUNTIME.with(|runtime| runtime.metrics().num_alive_tasks());
    assert_eq!(left, 0, "tasks were left running");
    output
}

/// Choices that depend only on the input, so that a finding repeats.
fn rng_of(data: &[u8]) -> fastrand::Rng {
    fastrand::Rng::with_seed(lariat_provider_http::backend::NameRules::hash(data))
}

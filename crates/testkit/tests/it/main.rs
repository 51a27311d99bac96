//! The test kit, tested.
#![cfg(test)]

mod over_http;
mod recorder;
mod scripted;
mod server;
mod streams;

use lariat_testkit::{Finding, Promise};

fn promises(findings: &[Finding]) -> Vec<Promise> {
    let mut promises: Vec<_> = findings.iter().map(|finding| finding.promise).collect();
    promises.sort();
    promises.dedup();
    promises
}

/// A client that follows redirects, and goes to loopback directly.
fn client() -> reqwest::Client {
    static CLIENT: std::sync::OnceLock<reqwest::Client> = std::sync::OnceLock::new();
    // Each test has its own runtime, which a pooled connection would outlive.
    let build = || reqwest::Client::builder().no_proxy().pool_max_idle_per_host(0).build().unwrap();
    CLIENT.get_or_init(build).clone()
}

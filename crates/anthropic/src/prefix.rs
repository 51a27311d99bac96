//! A running hash of what a request holds so far.
//!
//! Anthropic binds a thinking block to the tools, system text and messages before it, and answers
//! 400 if they differ when it comes back. So each block carries the hash of the request that
//! produced it, and the next request compares as it goes, in one pass.
//!
//! Hashes are stored with conversations. If a release changes how a block is written, old
//! thinking no longer matches, which is right: Anthropic would see another prefix too.

use std::io;

use lariat_provider_http::adapter::fnv;
use lariat_provider_http::backend::NameRules;
use serde::Serialize;

/// 64-bit FNV-1a, which is the same in every process and release.
#[derive(Clone)]
pub(crate) struct PrefixHash(pub(crate) u64);

impl PrefixHash {
    pub(crate) fn new() -> Self {
        Self(NameRules::hash(&[]))
    }

    pub(crate) fn add(&mut self, item: &impl Serialize) {
        // This writer cannot fail, and what cannot be JSON fails when the body is written.
        serde_json::to_writer(self, item).ok();
    }

    /// As text, because JavaScript would round a number this large.
    pub(crate) fn digest(&self) -> String {
        format!("{:016x}", self.0)
    }
}

impl io::Write for PrefixHash {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0 = fnv(self.0, bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

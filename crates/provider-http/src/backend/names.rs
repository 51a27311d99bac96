use std::borrow::Cow;
use std::collections::HashMap;

use lariat_provider_core::CallOptions;

/// Which tool names a provider takes: up to a length, of `A-Z a-z 0-9 _ -`.
///
/// Send [`legal`](Self::legal) names, and read the model's calls through [`ToolNames`].
#[derive(Clone, Copy, Debug)]
pub struct NameRules {
    max_len: usize,
    letter_first: bool,
}

impl NameRules {
    /// Names of up to `max_len` characters.
    pub const fn new(max_len: usize) -> Self {
        Self { max_len, letter_first: false }
    }

    /// The first character must be a letter or `_`.
    #[must_use]
    pub const fn letter_first(mut self) -> Self {
        self.letter_first = true;
        self
    }

    /// `name` if the provider takes it, or else a legal alias. The alias depends on the
    /// name alone, so it is the same in every request, and a hash keeps it apart from others.
    pub fn legal(self, name: &str) -> Cow<'_, str> {
        let allowed = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
        let starts_well =
            name.starts_with(|c: char| !self.letter_first || c.is_ascii_alphabetic() || c == '_');
        if starts_well && name.len() <= self.max_len && name.chars().all(allowed) {
            return name.into();
        }
        let suffix = format!("_{:08x}", Self::hash(name.as_bytes()) >> 32);
        let readable = name.chars().map(|c| if allowed(c) { c } else { '_' });
        let readable = (!starts_well).then_some('_').into_iter().chain(readable);
        let mut legal: String = readable.take(self.max_len.saturating_sub(suffix.len())).collect();
        legal.push_str(&suffix);
        legal.into()
    }

    /// FNV-1a. Unlike the standard hasher it is the same in every process and release.
    #[doc(hidden)]
    pub fn hash(bytes: &[u8]) -> u64 {
        fnv(0xcbf2_9ce4_8422_2325, bytes)
    }
}

/// Continues a [`NameRules::hash`] with more bytes.
pub fn fnv(hash: u64, bytes: &[u8]) -> u64 {
    bytes.iter().fold(hash, |hash, &byte| (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3))
}

/// Maps the aliases of [`NameRules::legal`] back to the names of a call's tools.
#[derive(Debug, Default)]
pub struct ToolNames(HashMap<String, String>);

impl ToolNames {
    /// The aliases that the tools of `call` have under `rules`.
    pub fn new(call: &CallOptions, rules: NameRules) -> Self {
        let changed = call.tools.iter().filter_map(|tool| match rules.legal(tool.name()) {
            Cow::Owned(alias) => Some((alias, tool.name().to_owned())),
            Cow::Borrowed(_) => None,
        });
        Self(changed.collect())
    }

    /// The real name of the tool that the model called as `name`.
    pub fn original<'a>(&'a self, name: &'a str) -> &'a str {
        self.0.get(name).map_or(name, String::as_str)
    }
}

//! Finds a setting in a config, however its key is cased and its words are joined.

use std::fmt;

/// The canonical form of a key or keyword: lower case, with no `_`, `-` or space.
pub fn normalize(key: &str) -> String {
    key.to_lowercase().replace(['_', '-', ' '], "")
}

/// Whether these are one key, as `api_key`, `api-key`, `apiKey` and `API_KEY` are.
pub fn same(one: &str, other: &str) -> bool {
    normalize(one) == normalize(other)
}

/// The entries whose key is a spelling of `name`.
pub fn matching<K: AsRef<str>, V>(
    entries: impl IntoIterator<Item = (K, V)>,
    name: &str,
) -> impl Iterator<Item = (K, V)> {
    let name = normalize(name);
    entries.into_iter().filter(move |(key, _)| normalize(key.as_ref()) == name)
}

/// The entry whose key is a spelling of `name`. Two such entries are an error.
pub fn find<K: AsRef<str>, V>(
    entries: impl IntoIterator<Item = (K, V)>,
    name: &str,
) -> Result<Option<(K, V)>, SetTwice> {
    let mut found = matching(entries, name);
    match (found.next(), found.next()) {
        (Some((one, _)), Some((other, _))) => {
            Err(SetTwice { one: one.as_ref().to_owned(), other: other.as_ref().to_owned() })
        }
        (only, _) => Ok(only),
    }
}

/// One setting under two spellings.
#[derive(Debug)]
pub struct SetTwice {
    /// The first spelling.
    pub one: String,
    /// The second.
    pub other: String,
}

impl fmt::Display for SetTwice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}` and `{}` are the same setting; keep one", self.one, self.other)
    }
}

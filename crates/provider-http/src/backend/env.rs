//! Reading settings from the environment.

/// The first of these environment variables that is set and not blank, trimmed.
pub fn env_var(names: &[&str]) -> Option<String> {
    names
        .iter()
        .filter_map(|name| std::env::var(name).ok())
        .map(|value| value.trim().to_owned())
        .find(|value| !value.is_empty())
}

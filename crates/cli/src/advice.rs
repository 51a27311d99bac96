//! Rewords the libraries' errors for the terminal. Their advice names Rust methods, whereas a user
//! of the command needs a flag or a config key.

use std::fmt::Display;

const CONTEXT: &str = "--context-tokens (`context_tokens` in the config)";

/// Pairs of a phrase in a library's error and its replacement.
const REPLACEMENTS: [(&str, &str); 9] = [
    (
        "num_ctx (`OllamaModel::num_ctx`, or OLLAMA_CONTEXT_LENGTH on the server)",
        "--context-tokens (`context_tokens` in the config, or OLLAMA_CONTEXT_LENGTH on the server)",
    ),
    ("`Embedded::context_tokens`", CONTEXT),
    ("`Embedded::cache_dir`", "HOME"),
    (", or `GiselleOptions::snapshot_id`", ""),
    ("`Settings::root_certificates`", "the file that SSL_CERT_FILE names"),
    ("raise the response timeout", "raise --response-timeout"),
    ("raise the idle timeout", "raise --idle-timeout"),
    ("raise the output timeout", "raise --output-timeout"),
    ("raise the agent's timeout", "raise --timeout"),
];

pub(crate) fn reworded(error: impl Display) -> String {
    REPLACEMENTS.iter().fold(error.to_string(), |text, (theirs, ours)| text.replace(theirs, ours))
}

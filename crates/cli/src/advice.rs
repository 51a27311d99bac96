//! The libraries' errors advise programmers. At the terminal, the advice must name a setting.

use std::fmt::Display;

const CONTEXT: &str = "--context-tokens (`context_tokens` in the config)";

/// The libraries' words, and the command line's.
const WORDS: [(&str, &str); 9] = [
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
    WORDS.iter().fold(error.to_string(), |text, (theirs, ours)| text.replace(theirs, ours))
}

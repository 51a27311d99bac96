//! Maps the finish reasons of all compatible servers to [`Finish`].

use lariat_provider_core::Finish;

const REASONS: &[(Finish, &[&str])] = &[
    (
        Finish::Stop,
        &[
            "stop",
            "stop_sequence",
            "eos",
            "eos_token",
            "eot",
            "end",
            "end_turn",
            "end_of_turn",
            "end_of_text",
            "complete",
            "completed",
            "finished",
        ],
    ),
    (
        Finish::Length,
        &[
            "length",
            "model_length",
            "max_length",
            "max_tokens",
            "max_output_tokens",
            "model_context_window_exceeded",
        ],
    ),
    (Finish::ToolCalls, &["tool_calls", "tool_call", "tool_use", "function_call"]),
    (
        Finish::ContentFilter,
        &[
            "content_filter",
            "content_filtered",
            "guardrail_intervened",
            "refusal",
            "safety",
            "sensitive",
            "recitation",
            "prohibited_content",
            "blocklist",
        ],
    ),
    (
        Finish::Error,
        &[
            "error",
            "abort",
            "network_error",
            "insufficient_system_resource",
            "malformed_function_call",
        ],
    ),
];

/// What a finish reason means, whatever its letter case and the marks between its words.
pub(super) fn unified(reason: &str) -> Finish {
    let letters = |word: &str| word.replace(['_', '-', ' '], "").to_ascii_lowercase();
    let reason = letters(reason);
    let known = REASONS.iter().find(|(_, words)| words.iter().any(|word| letters(word) == reason));
    known.map_or(Finish::Other, |(finish, _)| *finish)
}

use lariat_anthropic::Message;

use super::*;

/// Each turn as its role and its texts, and whether there was a warning.
async fn outline(model: &str, prompt: &[&str]) -> (Vec<String>, bool) {
    let message = |text: &&str| match text.chars().next() {
        Some('s') => Message::system(*text),
        Some('u') => Message::user(*text),
        _ => Message::assistant(*text),
    };
    let (body, warnings) =
        sent(model, &CallOptions::from_messages(prompt.iter().map(message))).await;
    let turn = |turn: &Value| {
        let blocks = turn["content"].as_array().unwrap().iter();
        let texts: Vec<_> = blocks.map(|block| block["text"].as_str().unwrap()).collect();
        format!("{}: {}", turn["role"].as_str().unwrap(), texts.join(" "))
    };
    (body["messages"].as_array().unwrap().iter().map(turn).collect(), !warnings.is_empty())
}

#[tokio::test]
async fn only_some_models_get_a_later_system_message_as_one() {
    for model in ["claude-opus-4-8", "claude-sonnet-5", "claude-haiku-5-5", "claude-mythos-9"] {
        let (turns, warned) = outline(model, &["s0", "u1", "s1"]).await;
        assert_eq!((turns.join(", ").as_str(), warned), ("user: u1, system: s1", false), "{model}");
    }
    for model in ["claude-opus-4-7", CLAUDE, "claude-haiku-4-5", "granite4"] {
        let (turns, warned) = outline(model, &["s0", "u1", "s1"]).await;
        assert_eq!((turns.join(", ").as_str(), warned), ("user: u1 s1", true), "{model}");
    }
}

#[tokio::test]
async fn a_system_turn_comes_after_a_user_turn_and_before_the_models() {
    for (prompt, expected, warned) in [
        (
            &["u1", "a1", "s1", "u2", "s2"][..],
            "user: u1, assistant: a1, user: u2, system: s1 s2",
            false,
        ),
        (&["u1", "s1", "a1", "u2"], "user: u1, system: s1, assistant: a1, user: u2", false),
        (&["u1", "s1", "", "u2", "s2"], "user: u1 u2, system: s1 s2", false),
        (&["u1", "a1", "s1"], "user: u1, assistant: a1, user: s1", true),
    ] {
        let (turns, got) = outline("claude-opus-5-5", prompt).await;
        assert_eq!((turns.join(", ").as_str(), got), (expected, warned));
    }
}

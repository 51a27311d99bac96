//! What each model takes, as a table.
//!
//! The features are those of the AI SDK's model catalog. The context sizes are those of
//! Anthropic's list of models and of LiteLLM's table.

use lariat_provider_core::Capabilities;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Rules {
    /// Whether the model is Claude. If not, it is another model on a server that speaks the same
    /// protocol, such as llama.cpp or Ollama.
    pub(crate) is_claude: bool,
    context_tokens: Option<u64>,
    pub(crate) max_tokens: u32,
    pub(crate) thinking: Thinking,
    pub(crate) takes_sampling: bool,
    pub(crate) takes_forced_tools: bool,
    pub(crate) structured_output: bool,
    /// Whether a file may be given by its URL.
    pub(crate) takes_urls: bool,
    /// Whether a message after the first may have the role `system`.
    pub(crate) takes_system_turns: bool,
}

/// How a model's thinking is configured.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Thinking {
    Never,
    Budget,
    Adaptive,
    /// Adaptive, and `disabled` is refused.
    Always,
}

/// A model that is not Claude. llama.cpp and Ollama both ignore `output_config`.
const OTHER: Rules = Rules {
    is_claude: false,
    context_tokens: None,
    max_tokens: 4096,
    thinking: Thinking::Budget,
    takes_sampling: true,
    takes_forced_tools: true,
    structured_output: false,
    takes_urls: true,
    takes_system_turns: false,
};

// Each generation is given as its changes from the one before.
const V3: Rules = Rules { is_claude: true, thinking: Thinking::Never, ..OTHER };
const V3_7: Rules = Rules { max_tokens: 64_000, thinking: Thinking::Budget, ..V3 };
const V4: Rules = Rules { context_tokens: Some(200_000), ..V3_7 };
const V4_5: Rules = Rules { structured_output: true, ..V4 };
const V4_6: Rules = Rules {
    context_tokens: Some(1_000_000),
    max_tokens: 128_000,
    thinking: Thinking::Adaptive,
    ..V4_5
};
const V4_7: Rules = Rules { takes_sampling: false, ..V4_6 };
const V4_8: Rules = Rules { takes_system_turns: true, ..V4_7 };
const V5_5: Rules = Rules { thinking: Thinking::Always, takes_forced_tools: false, ..V4_8 };

/// The family, the version and the rules of each model. A family's newest model comes first.
const MODELS: &[(&str, (u8, u8), Rules)] = &[
    ("opus", (5, 5), V5_5),
    ("opus", (5, 0), V4_8),
    ("opus", (4, 8), V4_8),
    ("opus", (4, 7), V4_7),
    ("opus", (4, 6), V4_6),
    ("opus", (4, 5), V4_5),
    ("opus", (4, 1), Rules { max_tokens: 32_000, ..V4_5 }),
    ("opus", (4, 0), Rules { max_tokens: 32_000, ..V4 }),
    ("sonnet", (5, 5), V5_5),
    ("sonnet", (5, 0), V4_8),
    ("sonnet", (4, 6), V4_6),
    // These two had a larger context only in a beta.
    ("sonnet", (4, 5), V4_5),
    ("sonnet", (4, 0), V4),
    ("sonnet", (3, 7), V3_7),
    ("sonnet", (3, 5), Rules { max_tokens: 8192, ..V3 }),
    ("haiku", (5, 5), V4_8),
    ("haiku", (4, 5), V4_5),
    ("haiku", (3, 5), Rules { max_tokens: 8192, ..V3 }),
    ("fable", (5, 2), V5_5),
    ("fable", (5, 1), V5_5),
    ("fable", (5, 0), Rules { thinking: Thinking::Always, ..V4_8 }),
];

impl Rules {
    /// Reads `claude-opus-4-1-20250805`, `claude-3-7-sonnet-latest` and gateways' spellings such
    /// as `anthropic/claude-haiku-4.5`. A Claude that is not in the table is treated like the
    /// newest of its family, except that the size of its context is unknown.
    pub(crate) fn of(id: &str) -> Self {
        // Mythos is Fable under another name.
        let id = id.to_ascii_lowercase().replace("mythos", "fable");
        let Some((_, name)) = id.split_once("claude-") else {
            return OTHER;
        };
        let words = name.split(|c: char| !c.is_ascii_alphanumeric());
        let mut numbers = words.filter_map(|word| word.parse::<u8>().ok());
        let version = (numbers.next().unwrap_or(u8::MAX), numbers.next().unwrap_or(0));
        let mut family = MODELS.iter().filter(|(family, ..)| name.contains(family));
        match family.clone().find(|(_, listed, _)| *listed == version) {
            Some((.., rules)) => *rules,
            None if version < (4, 0) => V3,
            None => Self { context_tokens: None, ..family.next().map_or(V5_5, |newest| newest.2) },
        }
    }

    pub(crate) fn without_urls_or_structured_output(self) -> Self {
        Self { takes_urls: false, structured_output: false, ..self }
    }

    pub(crate) fn capabilities(self) -> Capabilities {
        Capabilities::default()
            .with_constrained_json(self.structured_output)
            .with_json_with_tools(self.structured_output)
            .with_tool_choice(self.is_claude && self.takes_forced_tools)
            .with_context_tokens(self.context_tokens)
    }
}

//! What each model takes, read from its id.

use lariat_provider_core::Capabilities;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Rules {
    /// If not, the server only speaks the protocol, as llama.cpp and Ollama do.
    pub(crate) is_claude: bool,
    pub(crate) max_tokens: u32,
    pub(crate) thinking: Thinking,
    pub(crate) takes_sampling: bool,
    pub(crate) takes_forced_tools: bool,
    pub(crate) structured_output: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Thinking {
    Never,
    Budget,
    Adaptive,
    /// Adaptive, and `disabled` is refused.
    Always,
}

/// llama.cpp and Ollama both ignore `output_config`.
const OTHER: Rules = Rules {
    is_claude: false,
    max_tokens: 4096,
    thinking: Thinking::Budget,
    takes_sampling: true,
    takes_forced_tools: true,
    structured_output: false,
};

impl Rules {
    /// Reads `claude-opus-4-1-20250805`, `claude-3-7-sonnet-latest` and gateways' spellings such
    /// as `anthropic/claude-haiku-4.5`. A Claude with no version counts as the newest.
    pub(crate) fn of(id: &str) -> Self {
        let id = id.to_ascii_lowercase();
        let Some((_, name)) = id.split_once("claude-") else {
            return OTHER;
        };
        let words = name.split(|c: char| !c.is_ascii_alphanumeric());
        let mut numbers = words.filter_map(|word| word.parse::<u8>().ok());
        let version = (numbers.next().unwrap_or(u8::MAX), numbers.next().unwrap_or(0));
        let is = |family| name.contains(family);
        let is_fable = is("fable") || is("mythos");
        let is_locked = version >= if is_fable { (5, 1) } else { (5, 5) } && !is("haiku");
        Self {
            is_claude: true,
            max_tokens: match version {
                _ if version >= (4, 6) => 128_000,
                (4, 0 | 1) if is("opus") => 32_000,
                (4, _) | (3, 7) => 64_000,
                (3, 5) => 8192,
                _ => 4096,
            },
            thinking: match version {
                _ if is_fable || is_locked => Thinking::Always,
                _ if version >= (4, 6) => Thinking::Adaptive,
                _ if version >= (3, 7) => Thinking::Budget,
                _ => Thinking::Never,
            },
            takes_sampling: version < (4, 7),
            takes_forced_tools: !is_locked,
            structured_output: version >= (4, 1),
        }
    }

    pub(crate) fn capabilities(self) -> Capabilities {
        Capabilities::default()
            .with_constrained_json(self.structured_output)
            .with_json_with_tools(self.structured_output)
            .with_tool_choice(self.is_claude && self.takes_forced_tools)
    }
}

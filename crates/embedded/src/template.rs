//! Granite 4.0's chat template. It must match to the byte, since even a changed space affects the
//! answers of a model this small.

use std::fmt;

use crate::json;

pub(crate) const START_ROLE: &str = "<|start_of_role|>";
pub(crate) const END_TURN: &str = "<|end_of_text|>";
pub(crate) const OPEN_CALL: &str = "<tool_call>";
pub(crate) const CLOSE_CALL: &str = "</tool_call>";

/// The parts of the format that each have a token id of their own.
pub(crate) const SPECIAL_TOKENS: [&str; 9] = [
    START_ROLE,
    "<|end_of_role|>",
    END_TURN,
    OPEN_CALL,
    CLOSE_CALL,
    "<tool_response>",
    "</tool_response>",
    "<tools>",
    "</tools>",
];

// The model was trained on these exact texts, so do not reword them.
const DEFAULT_SYSTEM: &str =
    "You are a helpful assistant. Please ensure responses are professional, accurate, and safe.";
const BEFORE_TOOLS: &str = "You are a helpful assistant with access to the following tools. \
    You may call one or more tools to assist with the user query.\n\n\
    You are provided with function signatures within <tools></tools> XML tags:\n<tools>";
const AFTER_TOOLS: &str = "\n</tools>\n\nFor each tool call, return a json object with function \
    name and arguments within <tool_call></tool_call> XML tags:\n<tool_call>\n\
    {\"name\": <function-name>, \"arguments\": <args-json-object>}\n</tool_call>. If a tool does \
    not exist in the provided list of tools, notify the user that you do not have the ability to \
    fulfill the request.";

pub(crate) enum Turn {
    System(String),
    User(String),
    Assistant { text: String, calls: Vec<Call> },
    Results(Vec<String>),
}

pub(crate) struct Call {
    pub(crate) name: String,
    /// A JSON object.
    pub(crate) arguments: String,
}

pub(crate) enum Piece {
    Special(&'static str),
    Text(String),
}

/// A prompt that keeps special tokens apart from text, so that text which spells one stays text.
#[derive(Default)]
pub(crate) struct Prompt(Vec<Piece>);

impl Prompt {
    /// The conversation up to where the model answers. Each tool is its JSON declaration.
    pub(crate) fn new(turns: &[Turn], tools: &[String]) -> Self {
        let mut prompt = Self::default();
        let (system, turns) = match turns {
            [Turn::System(text), rest @ ..] => (Some(text.as_str()), rest),
            _ => (None, turns),
        };
        prompt.role("system").preamble(system, tools).end_turn();
        for turn in turns {
            prompt.turn(turn).end_turn();
        }
        prompt.role("assistant");
        prompt
    }

    /// Opens a tool call and writes `start` as its first text, for the model or the caller to finish.
    pub(crate) fn open_call(&mut self, start: &str) {
        self.markup(OPEN_CALL).text(start);
    }

    pub(crate) fn pieces(&self) -> &[Piece] {
        &self.0
    }

    fn preamble(&mut self, system: Option<&str>, tools: &[String]) -> &mut Self {
        if tools.is_empty() {
            return self.text(system.filter(|text| !text.is_empty()).unwrap_or(DEFAULT_SYSTEM));
        }
        if let Some(system) = system {
            self.text(system).text("\n\n");
        }
        self.markup(BEFORE_TOOLS);
        for tool in tools {
            self.text("\n").text(tool);
        }
        self.markup(AFTER_TOOLS)
    }

    fn turn(&mut self, turn: &Turn) -> &mut Self {
        match turn {
            Turn::System(text) => self.role("system").text(text),
            Turn::User(text) => self.role("user").text(text),
            Turn::Assistant { text, calls } => {
                self.role("assistant").text(text);
                for (at, Call { name, arguments }) in calls.iter().enumerate() {
                    self.text(if at > 0 || !text.is_empty() { "\n" } else { "" });
                    self.open_call(&call_start(name));
                    self.text(" ").text(arguments).markup("}\n</tool_call>");
                }
                self
            }
            Turn::Results(results) => results.iter().fold(self.role("user"), |prompt, result| {
                prompt.markup("\n<tool_response>\n").text(result).markup("\n</tool_response>")
            }),
        }
    }

    fn role(&mut self, role: &str) -> &mut Self {
        self.markup(START_ROLE).text(role).markup("<|end_of_role|>")
    }

    fn end_turn(&mut self) -> &mut Self {
        self.markup(END_TURN).text("\n")
    }

    /// Appends a part of the template itself, in which special tokens are recognised.
    fn markup(&mut self, mut rest: &'static str) -> &mut Self {
        let first_special = |text: &str| {
            SPECIAL_TOKENS
                .into_iter()
                .filter_map(|special| Some((text.find(special)?, special)))
                .min()
        };
        while let Some((at, special)) = first_special(rest) {
            self.text(&rest[..at]).0.push(Piece::Special(special));
            rest = &rest[at + special.len()..];
        }
        self.text(rest)
    }

    fn text(&mut self, text: &str) -> &mut Self {
        match self.0.last_mut() {
            Some(Piece::Text(last)) => last.push_str(text),
            _ if text.is_empty() => {}
            _ => self.0.push(Piece::Text(text.to_owned())),
        }
        self
    }
}

/// The inside of a call to `name`, up to its arguments.
pub(crate) fn call_start(name: &str) -> String {
    format!("\n{{\"name\": {}, \"arguments\":", json::string(name))
}

impl fmt::Display for Prompt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|piece| match piece {
            Piece::Special(special) => f.write_str(special),
            Piece::Text(text) => f.write_str(text),
        })
    }
}

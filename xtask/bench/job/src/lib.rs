//! What the runner asks of a client, and the one `main` that measures every client the same way.

mod measure;
pub mod tool;

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

pub use measure::run;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

pub const PROMPT: &str = "Read the project and say what it does.";
pub const API_KEY: &str = "not-a-real-key";
/// The line that a client prints once its whole crowd is open and has been weighed.
pub const CROWD_OPEN: &str = "open";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Protocol {
    Gemini,
    Ollama,
    /// OpenAI's Chat Completions.
    OpenAi,
    /// OpenAI's Responses.
    Responses,
    Anthropic,
}

impl Protocol {
    pub const ALL: [Self; 5] =
        [Self::Gemini, Self::Ollama, Self::OpenAi, Self::Responses, Self::Anthropic];

    pub fn name(self) -> &'static str {
        match self {
            Self::Gemini => "gemini",
            Self::Ollama => "ollama",
            Self::OpenAi => "openai",
            Self::Responses => "responses",
            Self::Anthropic => "anthropic",
        }
    }

    pub fn model(self) -> &'static str {
        match self {
            Self::Gemini => "gemini-2.5-flash",
            Self::Ollama => "granite4:350m",
            Self::OpenAi | Self::Responses => "gpt-4.1-mini",
            Self::Anthropic => "claude-sonnet-4-6",
        }
    }

    /// Where a streaming request goes, without its query.
    pub fn path(self) -> String {
        match self {
            Self::Gemini => format!("/v1beta/models/{}:streamGenerateContent", self.model()),
            Self::Ollama => "/api/chat".into(),
            Self::OpenAi => "/v1/chat/completions".into(),
            Self::Responses => "/v1/responses".into(),
            Self::Anthropic => "/v1/messages".into(),
        }
    }
}

/// A client's only argument, as JSON.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Job {
    pub protocol: Protocol,
    pub url: String,
    /// Through the library's agent loop, and not one call to the model.
    pub agent: bool,
    pub steps: usize,
    pub tools: usize,
    pub tool_time: Duration,
    /// How many answers are open at once.
    pub streams: usize,
}

/// One library, set up for a job.
pub trait Client: Send + Sized + Sync + 'static {
    fn new(job: &Job) -> Result<Self>;

    /// Streams one answer from the model.
    fn stream(&self, out: &mut Delivery) -> impl Future<Output = Result<()>> + Send;

    /// Streams a run of `steps` steps, calling the tools that the model asks for.
    fn agent(&self, steps: usize, out: &mut Delivery) -> impl Future<Output = Result<()>> + Send;

    /// Checks what the server cannot see of a run of `steps` steps. This is not timed.
    fn verify(&self, _steps: usize) -> impl Future<Output = Result<()>> {
        async { Ok(()) }
    }
}

/// How many deliveries have begun.
static BEGUN: AtomicUsize = AtomicUsize::new(0);

/// What a library handed to its caller.
#[derive(Clone, Default, Hash)]
pub struct Delivery {
    text: String,
    calls: Vec<(String, String)>,
    /// The floor parses nothing, so it delivers only a count of bytes.
    unparsed: usize,
}

impl Delivery {
    pub fn text(&mut self, delta: &str) {
        self.note_beginning(delta.len());
        self.text.push_str(delta);
    }

    pub fn call(&mut self, name: &str, arguments: &Value) {
        self.calls.push((name.to_owned(), arguments.to_string()));
    }

    pub fn bytes(&mut self, count: usize) {
        self.note_beginning(count);
        self.unparsed += count;
    }

    pub fn summary(&self) -> Summary {
        let mut hasher = DefaultHasher::new();
        self.hash(&mut hasher);
        let bytes = self.text.len() + self.unparsed;
        Summary { bytes, calls: self.calls.len(), hash: hasher.finish() }
    }

    fn note_beginning(&self, added: usize) {
        if self.text.is_empty() && self.unparsed == 0 && added > 0 {
            BEGUN.fetch_add(1, Ordering::Relaxed);
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Summary {
    bytes: usize,
    calls: usize,
    hash: u64,
}

/// A client's last line, as JSON.
#[derive(Debug, Serialize, Deserialize)]
pub struct Report {
    /// User and system time, of all threads.
    pub cpu: Duration,
    /// How far resident memory had grown when the whole crowd was open.
    pub crowd_kib: u64,
    /// One for each stream.
    pub delivered: Vec<Summary>,
}

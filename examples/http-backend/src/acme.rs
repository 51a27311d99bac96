//! A backend for Acme, a made-up service that streams one JSON object a line.

use lariat_provider_http::provider_core::*;
use lariat_provider_http::{Decode, Framing, Service, Settings, Transport, parse_event};
use serde_json::{Value, json};

const ACME: Service = Service::new("Acme", "http://127.0.0.1:9000").key_var("ACME_API_KEY");

#[derive(Debug)]
pub struct Acme(Transport);

impl Acme {
    pub fn new(settings: Settings) -> Result<Self, Error> {
        Transport::new(ACME, settings).map(Self)
    }

    pub fn env_settings() -> Settings {
        Settings::from_env(&["ACME_API_KEY"], &["ACME_BASE_URL"])
    }
}

#[async_trait]
impl LanguageModel for Acme {
    fn provider(&self) -> &str {
        "acme"
    }

    fn model_id(&self) -> &str {
        "acme-1"
    }

    async fn do_stream(&self, call: &CallOptions) -> Result<StreamResponse, Error> {
        let warnings = call.warnings_except(&[Setting::Headers, Setting::Tools]);
        let body = json!({ "messages": call.prompt, "tools": call.tools });
        self.0.post("chat", &body)?.stream(call, warnings, Lines).await
    }
}

#[derive(serde::Deserialize)]
#[serde(tag = "type", rename_all = "lowercase")]
enum Line {
    Text { text: String },
    Call { id: String, name: String, input: Value },
    End { tokens_in: u64, tokens_out: u64 },
    Error,
}

struct Lines;

impl Decode for Lines {
    const FRAMING: Framing = Framing::Ndjson;

    fn event(&mut self, data: &str, out: &mut PartWriter) -> Result<(), Error> {
        match parse_event(ACME.name(), data)? {
            Line::Text { text } => out.text(text),
            Line::Call { id, name, input } => {
                out.tool_call(RawToolCall::new(id, name, input.to_string()));
            }
            Line::End { tokens_in, tokens_out } => {
                out.finish(Finish::Stop, Usage::new(tokens_in, tokens_out))
            }
            Line::Error => return Err(ACME.error_in_stream(data)),
        }
        Ok(())
    }
}

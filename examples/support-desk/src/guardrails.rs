//! Keeps card numbers out of everything that is stored or shown, and audits every call.

use std::path::PathBuf;
use std::sync::LazyLock;

use lariat_agent_loop::provider_core::{Capabilities, StreamResponse, TextRewriter};
use lariat_agent_loop::*;
use regex::Regex;
use serde_json::json;
use tokio::io::AsyncWriteExt;

/// A card number has 13 to 19 digits, with at most one space or dash between any two.
static CARD: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"[0-9](?:[ -]?[0-9]){12,18}").expect("the pattern is valid"));
const LONGEST_CARD: usize = 19 + 18;
const MASK: &str = "[card]";

pub(crate) fn redact(text: &str) -> String {
    CARD.replace_all(text, MASK).into_owned()
}

/// Middleware that redacts a model's text and reasoning as they stream.
pub(crate) struct Redacted<M>(pub(crate) M);

#[async_trait]
impl<M: LanguageModel> LanguageModel for Redacted<M> {
    fn provider(&self) -> &str {
        self.0.provider()
    }

    fn model_id(&self) -> &str {
        self.0.model_id()
    }

    fn capabilities(&self) -> Capabilities {
        self.0.capabilities()
    }

    async fn do_stream(&self, call: &CallOptions) -> Result<StreamResponse, Error> {
        let find = |text: &str, from| Some((CARD.find_at(text, from)?.range(), MASK.to_owned()));
        Ok(TextRewriter::new(LONGEST_CARD, find).apply(self.0.do_stream(call).await?))
    }
}

/// Redacts what tools return, and writes a line of JSON when a call starts and when it ends.
pub(crate) struct Audit(pub(crate) PathBuf);

impl Audit {
    async fn write(&self, call: &HookedCall, state: &str) -> std::io::Result<()> {
        let run = call.context.run();
        let line = json!({
            "customer": run.conversation_key(),
            "call": call.context.idempotency_key(),
            "agents": run.path(),
            "tool": call.tool_name,
            "input": redact(&call.input.to_string()),
            "state": state,
        });
        let mut file = tokio::fs::File::options().create(true).append(true).open(&self.0).await?;
        file.write_all(format!("{line}\n").as_bytes()).await?;
        file.flush().await
    }
}

#[async_trait]
impl ToolHook for Audit {
    /// A call that cannot be audited does not run.
    async fn before(&self, call: &HookedCall) -> Result<(), String> {
        self.write(call, "started").await.map_err(|cause| format!("the audit log failed: {cause}"))
    }

    async fn after(
        &self,
        call: &HookedCall,
        result: Result<ToolReply, ToolError>,
    ) -> Result<ToolReply, ToolError> {
        let state = result.as_ref().map_or_else(ToolError::code, |_| "succeeded");
        if let Err(cause) = self.write(call, state).await {
            // The call is over, and hiding its result would invite the model to repeat it.
            eprintln!("the audit log failed: {cause}");
        }
        match result {
            Ok(reply) => Ok(ToolReply::text(redact(&reply.output.to_text()))),
            Err(error) if CARD.is_match(error.message()) => {
                Err(ToolError::new(error.code(), redact(error.message())))
            }
            Err(error) => Err(error),
        }
    }
}

//! The limit on what one call may give the model.

use lariat_provider_core::ToolContent;
use lariat_tools::{HookedCall, ToolHook};

use crate::clip::clip;
use crate::wording::WHOLE_OUTPUT;
use crate::{Artifact, ToolError, ToolOutput, ToolReply, async_trait};

/// A hook that shortens output to this many bytes, and keeps the whole as an artifact. It is the
/// outermost hook, so that the artifact has already been redacted by the others.
pub(crate) struct OutputLimit(pub(crate) usize);

#[async_trait]
impl ToolHook for OutputLimit {
    async fn after(
        &self,
        call: &HookedCall,
        result: Result<ToolReply, ToolError>,
    ) -> Result<ToolReply, ToolError> {
        let output = match &result {
            Ok(reply) => &reply.output,
            Err(error) => &error.to_output(),
        };
        let whole = output.to_text();
        if whole.len() <= self.0 {
            return result;
        }
        let text = clip(&whole, self.0).into_owned();
        let shortened = match output {
            ToolOutput::Content { .. } => {
                let media = output.media().cloned().map(ToolContent::Media);
                ToolOutput::content([ToolContent::text(&text)].into_iter().chain(media).collect())
            }
            _ if output.is_error() => ToolOutput::error_text(&text),
            _ => ToolOutput::text(&text),
        };
        let title = format!("{WHOLE_OUTPUT}{} ({})", call.tool_name, call.context.tool_call_id());
        let kept = Artifact::new("text/plain", title, whole.into_owned());
        match result {
            Ok(mut reply) => {
                reply.output = shortened;
                Ok(reply.with_artifact(kept))
            }
            Err(error) => {
                let artifacts = error.artifacts().iter().cloned().chain([kept]);
                let shorter = ToolError::new(error.code(), text).with_artifacts(artifacts);
                Err(if error.is_recoverable() { shorter.recoverable() } else { shorter })
            }
        }
    }
}

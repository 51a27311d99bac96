//! `lariat call`.

use lariat_agent_loop::provider_core::{Finish, FinishReason};
use lariat_agent_loop::{CallOptions, Message, StreamPart};
use serde_json::json;

use crate::args::CallArgs;
use crate::config::Config;
use crate::exit::{Result, Status};
use crate::signals::Interrupt;
use crate::{prompt, provider_tools, stdin, terminal};

pub(crate) async fn call(args: &CallArgs, interrupt: &Interrupt) -> Result<Status> {
    let _unread = stdin::UnreadWarning::watch(&args.prompt, &args.file);
    let mut line_is_open = false;
    let ending = interrupt.guard(stream(args, &mut line_is_open)).await;
    if line_is_open {
        terminal::out("\n")?;
    }
    let reason = ending.inspect_err(|failure| {
        if args.json && failure.status != Status::Cancelled {
            terminal::out_json(&json!({ "type": "error", "error": failure.error })).ok();
        }
    })?;
    let Some(reason) = reason.filter(|reason| reason.unified.is_cut()) else {
        return Ok(Status::Completed);
    };
    terminal::warn(format!(
        "the answer was cut short: {}",
        reason.raw.as_deref().unwrap_or(reason.unified.as_str())
    ));
    Ok(if reason.unified == Finish::Error { Status::Failed } else { Status::Stopped })
}

async fn stream(args: &CallArgs, line_is_open: &mut bool) -> Result<Option<FinishReason>> {
    let mut config = Config::load(&args.model)?;
    let model = config.providers(&args.model).model(config.model())?;
    let message = prompt::message(&args.prompt, &args.file).await?;
    let mut call = CallOptions::from_messages(
        config.system.take().map(Message::system).into_iter().chain([message]),
    );
    let privileges = config.trusted_privileges(&args.model).await?;
    call.provider_options = privileges.provider_options;
    call.provider_tools = provider_tools::for_model(&privileges.provider_tools, &*model);
    call.reasoning = config.reasoning;
    let mut parts = model.do_stream(&call).await?;
    while let Some(part) = parts.next().await.transpose()? {
        if args.json {
            terminal::out_json(&part)?;
        }
        match part {
            StreamPart::Finish { finish_reason, .. } => return Ok(Some(finish_reason)),
            _ if args.json => {}
            StreamPart::StreamStart { warnings, .. } => warnings.iter().for_each(terminal::warn),
            StreamPart::TextDelta { delta, .. } => {
                *line_is_open = !delta.ends_with('\n');
                terminal::out(&delta)?;
            }
            StreamPart::ToolCall(call) => terminal::note(format!(
                "→ {} {}",
                call.tool_name,
                terminal::one_line(&call.input, 160)
            )),
            _ => {}
        }
    }
    Ok(None)
}

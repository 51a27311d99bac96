//! `lariat run`.

use std::io::{self, IsTerminal};

use lariat_agent_loop::{Artifact, CancelToken, Cost, Event, Message, Outcome, RunResult, Usage};
use serde_json::json;

use crate::agent_runtime::AgentRuntime;
use crate::args::RunArgs;
use crate::conversations::{Conversation, SHORT_ID};
use crate::display::Display;
use crate::exit::{Failure, Result, Status};
use crate::giselle::SandboxFiles;
use crate::signals::Interrupt;
use crate::turn::{self, Turn};
use crate::{artifacts, prompt, stdin, terminal};

pub(crate) async fn run(mut args: RunArgs, termination: &CancelToken) -> Result<Status> {
    take_prompt_from_resume(&mut args);
    let _unread =
        stdin::UnreadWarning::watch(args.prompt.as_deref().unwrap_or_default(), &args.file);
    let interrupt = Interrupt::child_of(termination);
    let command = Command { args: &args, interrupt: &interrupt, termination };
    let Finished { mut conversation, result, remote_files } =
        command.attempt().await.inspect_err(|failure| {
            if args.json {
                terminal::out_json(&end_without_run(failure)).ok();
            }
        })?;
    let (status, mut collected) = (Status::from(result.outcome()), artifacts::collect(&result));
    collected.extend(remote_files);
    turn::report(result.outcome());
    let end = args.json.then(|| end_of(&result, &collected));
    let settled = conversation.finish_turn(result).await;
    conversation.close("run").await;
    if let Some(end) = end {
        terminal::out_json(&end)?;
    }
    artifacts::deliver(&collected, args.artifacts.as_deref())?;
    settled.map(|_| status)
}

/// In `lariat run --resume "Go on"`, clap reads the prompt as the optional id. This moves it back.
fn take_prompt_from_resume(args: &mut RunArgs) {
    let is_id = |text: &str| {
        text.len() >= SHORT_ID && text.chars().all(|it| it.is_ascii_hexdigit() || it == '-')
    };
    if let (None, Some(value)) = (&args.prompt, &mut args.conversation.resume)
        && !value.is_empty()
        && !is_id(value)
    {
        args.prompt = Some(std::mem::take(value));
    }
}

/// A run that has ended, in its conversation.
struct Finished {
    conversation: Conversation,
    result: RunResult,
    /// The files that the run left in a remote sandbox.
    remote_files: Vec<Artifact>,
}

struct Command<'a> {
    args: &'a RunArgs,
    interrupt: &'a Interrupt,
    termination: &'a CancelToken,
}

impl Command<'_> {
    /// Opens the conversation and the agent, runs one turn, and shuts the agent down.
    async fn attempt(&self) -> Result<Finished> {
        let Self { args, interrupt, .. } = *self;
        let message = match &args.prompt {
            Some(prompt) => Some(interrupt.guard(prompt::message(prompt, &args.file)).await?),
            None if args.file.is_empty() => None,
            None => return Err(Failure::usage("--file needs a prompt to go with")),
        };
        artifacts::prepare(args.artifacts.as_deref())?;
        let mut conversation = interrupt.guard(Conversation::open(&args.conversation)).await?;
        if message.is_none() && !conversation.is_unfinished() {
            return Err(Failure::usage("that conversation's last turn is finished; give a prompt"));
        }
        let runtime = interrupt.guard(AgentRuntime::open(&args.agent)).await?;
        let result = self.take_turn(&runtime, &mut conversation, message).await;
        let mut remote_files = Vec::new();
        if let Ok(result) = &result {
            let mut files = SandboxFiles::default();
            let collecting = files.collect(result, &runtime.providers, args.artifacts.is_some());
            remote_files = interrupt.token.until_cancelled(collecting).await.unwrap_or_default();
        }
        runtime.close().await;
        Ok(Finished { conversation, result: result?, remote_files })
    }

    async fn take_turn(
        &self,
        runtime: &AgentRuntime,
        conversation: &mut Conversation,
        message: Option<Message>,
    ) -> Result<RunResult> {
        let model = &**runtime.agent.model();
        conversation.note_model_change(model);
        if let Some(message) = message {
            conversation.begin(message, model)?;
        }
        // A stored approval is waiting for a person. Without a terminal, refuse to run, since
        // running would deny it.
        let waiting = conversation.journal.pending();
        if let Some(pending) = waiting.iter().find(|it| !runtime.allows(&it.tool_name))
            && !terminal::is_interactive()
        {
            let name = terminal::one_line(&pending.tool_name, 80);
            return Err(Failure::usage(format!(
                "{name} waits for approval and there is no terminal to ask at; pass --allow {name}, or give a prompt to go on without it"
            )));
        }
        let turn = Turn {
            runtime,
            display: Display::new(self.args.json),
            // If stdout is a pipe, a pager may be reading it, and the keys then belong to the
            // pager.
            reads_keyboard: terminal::is_interactive() && io::stdout().is_terminal(),
            interrupt: self.interrupt,
            termination: self.termination,
        };
        turn.take(std::mem::take(&mut conversation.journal)).await
    }
}

fn end_of(result: &RunResult, artifacts: &[Artifact]) -> serde_json::Value {
    let mut end = json!(Event::RunEnd(result.clone()));
    end["cost"] = json!(result.cost());
    end["artifacts"] = json!(artifacts);
    end
}

/// A `run-end` line for a failure that came before any run, so that `--json` always ends with one.
fn end_without_run(failure: &Failure) -> serde_json::Value {
    let mut end = json!(match failure.status {
        Status::Cancelled => Outcome::Cancelled,
        _ => failure.error.clone().into(),
    });
    for (key, value) in [
        ("type", json!("run-end")),
        ("text", json!("")),
        ("usage", json!(Usage::default())),
        ("cost", json!(Cost::default())),
        ("artifacts", json!([])),
    ] {
        end[key] = value;
    }
    end
}

//! `lariat chat`.

use lariat_agent_loop::tools::Trusted;
use lariat_agent_loop::{CancelToken, Cost, File, Message, Outcome, Usage};

use super::checkpoints;
use crate::agent_runtime::AgentRuntime;
use crate::args::ChatArgs;
use crate::conversations::Conversation;
use crate::display::Display;
use crate::exit::{Failure, Result, Status};
use crate::giselle::SandboxFiles;
use crate::keyboard::{self, Typed};
use crate::signals::Interrupt;
use crate::turn::{self, Turn};
use crate::{artifacts, prompt, stdin, terminal};

const HELP: &str = "\
/tools           list the tools
/stats           tokens, cost, and each tool's calls, errors and times; `/stats reset` clears them
/model [MODEL]   show the model, or change to PROVIDER:MODEL
/undo            put the folder back as it was before the last turn that changed it
/trust           list what you have always allowed; `/trust revoke NAME` takes one back
/compact         replace the conversation with a summary, to make room in the context
/clear           start a new conversation
/quit            leave; Ctrl-D does too. Ctrl-C cancels a turn

What you type during a turn goes to the model at its next step.
";

struct Chat<'a> {
    args: &'a ChatArgs,
    runtime: AgentRuntime,
    termination: &'a CancelToken,
    conversation: Conversation,
    remote_files: SandboxFiles,
    usage: Usage,
    cost: Cost,
    /// Attachments to send with the next message.
    files: Vec<File>,
    /// Whether `/undo` has run since the last turn, which the next message tells the model.
    was_undone: bool,
    /// For each turn that changed the folder, the checkpoint from before it.
    undo: Vec<String>,
}

pub(crate) async fn chat(args: &ChatArgs, termination: &CancelToken) -> Result<Status> {
    if args.file.iter().any(|path| stdin::is_named(path)) {
        return Err(Failure::usage(
            "a chat reads its messages from stdin; attach it with `lariat run PROMPT --file -`, and go on with `lariat chat --continue`",
        ));
    }
    let files = prompt::files(&args.file).await?;
    artifacts::prepare(args.artifacts.as_deref())?;
    let opening = async {
        Ok((Conversation::open(&args.conversation).await?, AgentRuntime::open(&args.agent).await?))
    };
    let (conversation, runtime) = Interrupt::child_of(termination).guard(opening).await?;
    terminal::note(format!(
        "{:?}, with {} tools. /help lists the commands.",
        runtime.agent.model(),
        runtime.agent.tools().iter().len()
    ));
    conversation.print_recap();
    conversation.note_model_change(&**runtime.agent.model());
    let mut chat = Chat {
        args,
        runtime,
        termination,
        conversation,
        remote_files: SandboxFiles::default(),
        usage: Usage::default(),
        cost: Cost::default(),
        files,
        was_undone: false,
        undo: Vec::new(),
    };
    let status = chat.converse().await;
    chat.conversation.close("chat").await;
    chat.runtime.close().await;
    status
}

impl Chat<'_> {
    async fn converse(&mut self) -> Result<Status> {
        // Resume an unfinished turn only at a terminal. Without one, its pending approvals would
        // just be denied.
        if self.conversation.is_unfinished()
            && terminal::is_interactive()
            && let Some(status) = self.take_turn().await?
        {
            return Ok(status);
        }
        let mut history = Vec::new();
        loop {
            let reading = keyboard::next_line("> ", history.clone());
            let line = match self.termination.until_cancelled(reading).await.transpose()? {
                None => return Ok(Status::Cancelled),
                Some(Typed::End) => return Ok(Status::Completed),
                Some(Typed::Line(line)) if !line.trim().is_empty() => line.trim().to_owned(),
                Some(_) => continue,
            };
            match keyboard::as_command(&line) {
                Some((name, _)) if name == "quit" || name == "exit" => {
                    return Ok(Status::Completed);
                }
                Some((name, argument)) => self
                    .command(&name, argument)
                    .await
                    .unwrap_or_else(|failure| terminal::error(failure.error)),
                None => {
                    self.begin_turn(&line)?;
                    if let Some(status) = self.take_turn().await? {
                        return Ok(status);
                    }
                }
            }
            history.push(line);
        }
    }

    fn begin_turn(&mut self, text: &str) -> Result<()> {
        let text = match self.was_undone {
            true => format!("(I have undone your last changes to the files.)\n\n{text}"),
            false => text.to_owned(),
        };
        let message = self.files.iter().cloned().fold(Message::user(text), Message::with);
        self.conversation.begin(message, &**self.runtime.agent.model())
    }

    /// Runs the open turn. Returns a status if the chat ends with it.
    async fn take_turn(&mut self) -> Result<Option<Status>> {
        let is_new =
            self.conversation.journal.runs().last().is_some_and(|it| it.steps().is_empty());
        let interrupt = Interrupt::child_of(self.termination);
        let taken_before = self.runtime.checkpoints.taken();
        let turn = Turn {
            runtime: &self.runtime,
            display: Display::new(false),
            reads_keyboard: terminal::is_interactive(),
            interrupt: &interrupt,
            termination: self.termination,
        };
        let result = turn.take(std::mem::take(&mut self.conversation.journal)).await?;
        turn::report(result.outcome());
        self.usage += result.usage();
        self.cost += result.cost();
        self.remember_checkpoint(self.runtime.checkpoints.taken() - taken_before).await;
        let (folder, mut made) = (self.args.artifacts.as_deref(), artifacts::collect(&result));
        let remote = self.remote_files.collect(&result, &self.runtime.providers, folder.is_some());
        made.extend(interrupt.token.until_cancelled(remote).await.unwrap_or_default());
        artifacts::deliver(&made, folder).unwrap_or_else(|failure| terminal::error(failure.error));
        let is_suspended = *result.outcome() == Outcome::Suspended;
        if self.conversation.finish_turn(result).await? && is_new {
            (self.files, self.was_undone) = (Vec::new(), false);
        }
        Ok(match is_suspended {
            _ if self.termination.is_cancelled() => Some(Status::Cancelled),
            true => Some(Status::Stopped),
            false => None,
        })
    }

    async fn compact(&mut self) -> Result<()> {
        let journal = &mut self.conversation.journal;
        let earlier = journal.runs().last().map_or(0, |run| run.attempts().len());
        let compacting = async { Ok(self.runtime.agent.compact(journal).await?) };
        let compacted = Interrupt::child_of(self.termination).guard(compacting).await;
        // The journal charges a summary to the last run, even if it fails.
        let attempts = journal.runs().last().into_iter().flat_map(|run| run.attempts());
        for attempt in attempts.skip(earlier) {
            self.usage += attempt.usage;
            self.cost += attempt.cost;
        }
        terminal::out(match compacted? {
            true => "The model now has a summary in place of the conversation.\n",
            false => "There is nothing to compact.\n",
        })
    }

    /// Records the checkpoint that `/undo` restores for the last turn, which took the newest
    /// `count` checkpoints.
    async fn remember_checkpoint(&mut self, count: usize) {
        if count > 0 {
            let mut newest = self.runtime.checkpoints.store.list().await.unwrap_or_default();
            newest.truncate(count);
            let first_change = newest.into_iter().rfind(|checkpoint| !checkpoint.files.is_empty());
            if let Some(checkpoint) = first_change {
                self.undo.push(checkpoint.id);
            }
        }
    }

    async fn command(&mut self, name: &str, argument: &str) -> Result<()> {
        let agent = &self.runtime.agent;
        match (name, argument) {
            ("help", _) => terminal::out(HELP),
            ("tools", _) => agent.scheduler().fresh_tools().await.iter().try_for_each(|tool| {
                terminal::out(&format!(
                    "{:<24} {}\n",
                    tool.name(),
                    terminal::one_line(tool.spec().description(), 54)
                ))
            }),
            ("stats", "") => self.stats(),
            ("stats", "reset") => {
                agent.scheduler().reset_stats();
                (self.usage, self.cost) = (Usage::default(), Cost::default());
                self.stats()
            }
            ("model", spec) => {
                if !spec.is_empty() {
                    self.runtime.change_model(spec)?;
                }
                terminal::out(&format!("{:?}\n", self.runtime.agent.model()))
            }
            ("undo", "") => {
                let id = self.undo.last().ok_or_else(|| Failure::usage("no turn of this chat is left to undo; `lariat checkpoints` lists older changes"))?;
                checkpoints::restore(&self.runtime.checkpoints.store, id, false).await?;
                self.undo.pop();
                self.was_undone = true;
                Ok(())
            }
            ("compact", "") => self.compact().await,
            ("trust", argument) => self.trust(argument),
            ("clear", "") => {
                let new = Conversation::new(&self.args.conversation).await;
                std::mem::replace(&mut self.conversation, new).close("chat").await;
                self.was_undone = false;
                terminal::out("This is a new conversation.\n")
            }
            _ => Err(Failure::usage(format!(
                "'{}' is not a command; /help lists them",
                format!("/{name} {argument}").trim()
            ))),
        }
    }

    fn stats(&self) -> Result<()> {
        let count = |tokens: Option<u64>| {
            tokens.map_or("none reported".to_owned(), |tokens| tokens.to_string())
        };
        terminal::out(&format!(
            "Tokens in: {}. Out: {}. Cost: {}.\n",
            count(self.usage.input_tokens.total),
            count(self.usage.output_tokens.total),
            self.cost
        ))?;
        self.runtime.agent.scheduler().stats().iter().try_for_each(|(name, stats)| {
            let counts = format!(
                "calls {}, errors {}, denied or cancelled {}",
                stats.calls, stats.errors, stats.cancelled
            );
            terminal::out(&format!(
                "{name}: {counts}; {:.1?} in all, {:.1?} at most\n",
                stats.total_time, stats.max_time
            ))
        })
    }

    fn trust(&self, argument: &str) -> Result<()> {
        let trust = &self.runtime.trust;
        if !argument.is_empty() {
            let name = argument.strip_prefix("revoke").unwrap_or_default().trim().to_owned();
            if !trust.revoke(&Trusted::Tool(name.clone()))
                && !trust.revoke(&Trusted::Namespace(name))
            {
                return Err(Failure::usage(
                    "write `/trust revoke NAME`, with a name that `/trust` lists",
                ));
            }
        }
        let name = |trusted| match trusted {
            Trusted::Tool(name) | Trusted::Namespace(name) => Some(name),
            _ => None,
        };
        match trust.list().into_iter().filter_map(name).collect::<Vec<_>>().join(", ") {
            names if names.is_empty() => {
                terminal::out("You have always allowed nothing in this chat.\n")
            }
            names => terminal::out(&format!("Always allowed in this chat: {names}\n")),
        }
    }
}

//! `lariat chat`.

use std::collections::HashSet;

use lariat_agent_loop::provider_core::Metadata;
use lariat_agent_loop::tools::Trusted;
use lariat_agent_loop::{CancelToken, Cost, File, Journal, Message, Outcome, Usage};
use uuid::Uuid;

use super::checkpoints;
use crate::args::ChatArgs;
use crate::display::Display;
use crate::exit::{Failure, Result, Status};
use crate::giselle::SandboxFiles;
use crate::signals::Interrupt;
use crate::terminal::{self, Typed};
use crate::workbench::Workbench;
use crate::{artifacts, prompt, turn};

const HELP: &str = "\
/tools           list the tools
/stats           tokens, cost, and each tool's calls, errors and times; `/stats reset` clears them
/model [MODEL]   show the model, or change to PROVIDER:MODEL
/undo            put the folder back as it was before the last turn that changed it
/trust           list what you have always allowed; `/trust revoke NAME` takes one back
/compact         replace the conversation with a summary, to make room in the context
/clear           forget the conversation
/quit            leave; Ctrl-D does too. Ctrl-C cancels a turn
";

struct Chat<'a> {
    args: &'a ChatArgs,
    workbench: Workbench,
    journal: Journal,
    /// The name of this conversation at a backend that keeps the history itself. The loop would
    /// use the first run's id, but this chat takes back a first turn that got no answer.
    session_id: Uuid,
    remote_files: SandboxFiles,
    usage: Usage,
    cost: Cost,
    /// To send with the next message.
    files: Vec<File>,
    was_undone: bool,
    /// For each turn that changed the folder, the checkpoint from before it.
    undo: Vec<String>,
}

pub(crate) async fn chat(args: &ChatArgs, termination: &CancelToken) -> Result<Status> {
    let files = prompt::files(&args.file)?;
    artifacts::prepare(args.artifacts.as_deref())?;
    let workbench = Interrupt::under(termination).guard(Workbench::open(&args.agent)).await?;
    terminal::note(format!(
        "{:?}, with {} tools. /help lists the commands.",
        workbench.agent.model(),
        workbench.agent.tools().iter().len()
    ));
    let mut chat = Chat {
        args,
        workbench,
        journal: Journal::new(),
        session_id: Uuid::new_v4(),
        remote_files: SandboxFiles::default(),
        usage: Usage::default(),
        cost: Cost::default(),
        files,
        was_undone: false,
        undo: Vec::new(),
    };
    let status = chat.converse(termination).await;
    chat.workbench.close().await;
    status
}

impl Chat<'_> {
    async fn converse(&mut self, termination: &CancelToken) -> Result<Status> {
        let mut history = Vec::new();
        loop {
            let line = match termination
                .until_cancelled(terminal::read_line("> ", history.clone()))
                .await
                .transpose()?
            {
                None => return Ok(Status::Cancelled),
                Some(Typed::End) => return Ok(Status::Completed),
                Some(Typed::Line(line)) if !line.trim().is_empty() => line.trim().to_owned(),
                Some(_) => continue,
            };
            let (word, rest) = line.split_once(char::is_whitespace).unwrap_or((&line, ""));
            // A path, as in "/etc/hosts is what?", is no command.
            match word
                .strip_prefix('/')
                .filter(|name| name.chars().all(char::is_alphabetic))
                .map(str::to_lowercase)
                .as_deref()
            {
                Some("quit" | "exit") => return Ok(Status::Completed),
                Some("compact") if rest.is_empty() => self
                    .compact(termination)
                    .await
                    .unwrap_or_else(|failure| terminal::error(failure.error)),
                Some(name) => self
                    .command(name, rest.trim())
                    .await
                    .unwrap_or_else(|failure| terminal::error(failure.error)),
                None => self.turn(&line, termination).await?,
            }
            history.push(line);
        }
    }

    async fn turn(&mut self, text: &str, termination: &CancelToken) -> Result<()> {
        let text = match self.was_undone {
            true => format!("(I have undone your last changes to the files.)\n\n{text}"),
            false => text.to_owned(),
        };
        let mut message = self.files.iter().cloned().fold(Message::user(text), Message::with);
        let model = self.workbench.agent.model();
        if model.capabilities().keeps_history {
            let id =
                Metadata::new().with(model.provider(), "sessionId", self.session_id.to_string());
            message = message.with_provider_options(id);
        }
        self.journal.begin([message])?;
        let interrupt = Interrupt::under(termination);
        let earlier = self.checkpoint_ids().await;
        let journal = std::mem::take(&mut self.journal);
        let result =
            turn::take(&self.workbench.agent, journal, &mut Display::new(false), &interrupt.token)
                .await?;
        turn::report(result.outcome());
        self.usage += result.usage();
        self.cost += result.cost();
        self.remember_checkpoint(&earlier).await;
        let (folder, mut made) = (self.args.artifacts.as_deref(), artifacts::collect(&result));
        let remote =
            self.remote_files.collect(&result, &self.workbench.providers, folder.is_some());
        made.extend(interrupt.token.until_cancelled(remote).await.unwrap_or_default());
        artifacts::deliver(&made, folder).unwrap_or_else(|failure| terminal::error(failure.error));
        // A message that got no answer at all would only make the next one fail too.
        let unanswered = (result.messages().is_empty() && *result.outcome() != Outcome::Completed)
            .then(|| result.id().to_owned());
        self.journal = result.into_journal();
        match unanswered {
            Some(run) => self.journal.rewind(&run)?,
            None => (self.files, self.was_undone) = (Vec::new(), false),
        }
        Ok(())
    }

    async fn compact(&mut self, termination: &CancelToken) -> Result<()> {
        let earlier = self.journal.runs().last().map_or(0, |run| run.attempts().len());
        let compacting = async { Ok(self.workbench.agent.compact(&mut self.journal).await?) };
        let compacted = Interrupt::under(termination).guard(compacting).await;
        // The journal charges a summary to the last run, even if it fails.
        let attempts = self.journal.runs().last().into_iter().flat_map(|run| run.attempts());
        for attempt in attempts.skip(earlier) {
            self.usage += attempt.usage;
            self.cost += attempt.cost;
        }
        terminal::out(match compacted? {
            true => "The model now has a summary in place of the conversation.\n",
            false => "There is nothing to compact.\n",
        })
    }

    /// A store that cannot be read shows itself when a tool needs it.
    async fn checkpoint_ids(&self) -> HashSet<String> {
        self.workbench
            .checkpoints
            .list()
            .await
            .into_iter()
            .flatten()
            .map(|checkpoint| checkpoint.id)
            .collect()
    }

    async fn remember_checkpoint(&mut self, earlier: &HashSet<String>) {
        let mut all = self.workbench.checkpoints.list().await.into_iter().flatten();
        let first_change = all
            .rfind(|checkpoint| !earlier.contains(&checkpoint.id) && !checkpoint.files.is_empty());
        self.undo.extend(first_change.map(|checkpoint| checkpoint.id));
    }

    async fn command(&mut self, name: &str, argument: &str) -> Result<()> {
        let agent = &self.workbench.agent;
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
                    self.workbench.agent =
                        agent.to_builder().model(self.workbench.providers.model(spec)?).build()?;
                }
                terminal::out(&format!("{:?}\n", self.workbench.agent.model()))
            }
            ("undo", "") => {
                let id = self.undo.last().ok_or_else(|| Failure::usage("no turn of this chat is left to undo; `lariat checkpoints` lists older changes"))?;
                checkpoints::restore(&self.workbench.checkpoints, id, false).await?;
                self.undo.pop();
                self.was_undone = true;
                Ok(())
            }
            ("trust", argument) => self.trust(argument),
            ("clear", "") => {
                (self.journal, self.was_undone) = (Journal::new(), false);
                self.session_id = Uuid::new_v4();
                terminal::out("The conversation is forgotten.\n")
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
        self.workbench.agent.scheduler().stats().iter().try_for_each(|(name, stats)| {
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
        let trust = &self.workbench.trust;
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

//! Puts together the request of one step.

use std::sync::Arc;

use lariat_provider_core::{Content, Role, ToolChoice, tokens};

use super::setup::Setup;
use crate::config::{Config, name_of};
use crate::journal::state::State;
use crate::journal::view::holds_approval;
use crate::machine::{Request, Size, StepPlan, SummaryRequest};
use crate::{CallOptions, LanguageModel, Message, RunRecord, Step, StopReason, ToolSet};

pub(super) struct Prepared {
    pub(super) model: Arc<dyn LanguageModel>,
    pub(super) call: CallOptions,
    /// The only tools that the answer may call, if those are not the run's own.
    pub(super) offered: Option<ToolSet>,
    pub(super) request: Request,
}

/// Builds a step's request. The prompt is copied from `state` at once, and the `before_step` hooks
/// run when the future is polled.
pub(super) fn prepare(
    setup: Arc<Setup>,
    state: &State,
    plan: StepPlan,
    tools: ToolSet,
) -> impl Future<Output = Result<Prepared, StopReason>> + use<> {
    let (config, progress) = (&setup.config, &state.progress);
    let mut call = config.options.clone();
    call.prompt =
        config.system.iter().cloned().chain(state.prompt(progress.attempt.without)).collect();
    call.values.merge(setup.run.values());
    // Many runs have only one step, and would gain nothing from a copy of their history.
    if plan.number > 1 {
        call.values.insert(setup.cache.get_or_init(Default::default).clone());
    }
    if plan.number > 1 && call.tool_choice != ToolChoice::None {
        call.tool_choice = ToolChoice::Auto;
    }
    let (corrected, run) = (progress.corrected, state.runs.last());
    let first_run_id = state.runs.first().map(|run| run.id().to_owned());
    let mut step = Step {
        number: plan.number,
        usage: run.map(RunRecord::usage).unwrap_or_default(),
        cost: run.map(RunRecord::cost).unwrap_or_default(),
        call,
        tools,
        run: setup.run.clone(),
        tools_changed: false,
        model: config.model_at(plan.model).clone(),
        is_fallback: plan.model > 0,
        last_error: progress.last_error.clone(),
        stop: None,
    };
    async move {
        let config = &setup.config;
        for hook in &config.hooks {
            step = hook(step).await;
            if let Some(reason) = step.stop {
                return Err(StopReason::Hook(reason));
            }
        }
        let Step { mut call, tools, tools_changed, model, .. } = step;
        call.tools = tools.iter().map(|tool| tool.spec().clone()).collect();
        if plan.is_last {
            forbid_tools(&mut call);
        }
        // A sub-agent's run id is unique only within its conversation, so prefix the outer run's
        // id.
        add_session_id(&*model, &mut call.prompt, || match setup.run.path() {
            [] => first_run_id.unwrap_or_default(),
            _ => format!("{}:{}", setup.run.id(), first_run_id.unwrap_or_default()),
        });
        let asks_for_json = ask_for_json(config, &mut call, &*model, corrected);
        let offered = match call.tool_choice {
            ToolChoice::None => Some(ToolSet::default()),
            _ => tools_changed.then_some(tools),
        };
        let request = Request {
            offered: offered
                .as_ref()
                .map(|tools| tools.iter().map(|tool| tool.name().to_owned()).collect()),
            asks_for_json,
            ..describe(config, &*model, &call, config.rules.compaction.is_on)
        };
        Ok(Prepared { model, call, offered, request })
    }
}

/// The request that the agent's first model would get now, without its hooks.
pub(super) fn for_compaction(config: &Config, state: &State) -> Request {
    let mut call = config.options.clone();
    call.prompt = config.system.iter().cloned().chain(state.prompt(None)).collect();
    call.tools = config
        .tools
        .union(&config.scheduler.tools())
        .iter()
        .map(|tool| tool.spec().clone())
        .collect();
    describe(config, &*config.model, &call, true)
}

/// The request for a summary. It has no tools, and inherits only the headers, provider options and
/// values, which may be needed to reach the model.
pub(super) fn for_summary(setup: &Setup, summary: SummaryRequest) -> CallOptions {
    let options = &setup.config.options;
    let mut call = CallOptions::from_messages(summary.prompt);
    call.max_output_tokens = Some(summary.max_output_tokens);
    call.headers.clone_from(&options.headers);
    call.provider_options = options.provider_options.clone();
    call.values = options.values.clone();
    call.values.merge(setup.run.values());
    call
}

fn describe(
    config: &Config,
    model: &dyn LanguageModel,
    call: &CallOptions,
    may_compact: bool,
) -> Request {
    let can = model.capabilities();
    let size = (may_compact && !can.keeps_history).then(|| Size {
        counted: tokens::of_request(call),
        context: config.rules.compaction.context_tokens.or(can.context_tokens),
        answer: call.max_output_tokens.map(u64::from),
        has_files: call.prompt.iter().flat_map(Message::content).any(is_or_holds_file),
    });
    Request {
        model: name_of(model),
        has_effects: can.effects || approves_a_call(&call.prompt),
        has_tools: has_tools(call),
        keeps_history: can.keeps_history,
        size,
        ..Request::default()
    }
}

fn is_or_holds_file(content: &Content) -> bool {
    matches!(content, Content::File(_))
        || matches!(content, Content::ToolResult(result) if result.output.media().next().is_some())
}

/// Whether sending this prompt makes the provider run a tool of its own.
fn approves_a_call(prompt: &[Message]) -> bool {
    prompt.iter().rev().take_while(|message| message.role() != Role::Assistant).any(holds_approval)
}

/// Adds a session id to the first user message, for a backend that keeps the history itself. Such a
/// backend usually returns the id with its answer, but a run that is stopped early has no answer
/// and would lose the session. Does nothing if a message already has an id.
pub(super) fn add_session_id(
    model: &dyn LanguageModel,
    messages: &mut [Message],
    id: impl FnOnce() -> String,
) {
    let is_named =
        |message: &Message| message.provider_options().get(model.provider(), "sessionId").is_some();
    if model.capabilities().keeps_history
        && !messages.iter().any(is_named)
        && let Some(first) = messages.iter_mut().find(|message| message.role() == Role::User)
    {
        let options = first.provider_options().clone().with(model.provider(), "sessionId", id());
        *first = first.clone().with_provider_options(options);
    }
}

/// Appends text to a system message. Its provider options are kept, since they may mark it for
/// caching.
fn with_text_appended(system: &Message, more: &str) -> Message {
    let mut content = system.content().to_vec();
    match content.last_mut() {
        Some(Content::Text(last)) => last.text.extend(["\n\n", more]),
        _ => content.push(more.into()),
    }
    Message::new(Role::System, content).with_provider_options(system.provider_options().clone())
}

/// Makes the request ask for the typed output, and returns whether it did. A model that cannot
/// combine JSON with tools is not asked until it has answered without calling a tool, when the
/// machine sends a correction.
fn ask_for_json(
    config: &Config,
    call: &mut CallOptions,
    model: &dyn LanguageModel,
    corrected: bool,
) -> bool {
    let (Some(output), Some(rules)) = (&config.output, &config.rules.output) else {
        return false;
    };
    let can = model.capabilities();
    if has_tools(call) && !can.json_with_tools {
        if !corrected {
            return false;
        }
        forbid_tools(call);
    }
    if can.constrained_json {
        call.response_format = Some(output.format.clone());
    }
    // For a model that cannot combine JSON with tools, the correction already has the instruction.
    if !corrected || can.json_with_tools {
        match call.prompt.first_mut().filter(|first| first.role() == Role::System) {
            Some(system) => *system = with_text_appended(system, &rules.instruction),
            None => call.prompt.insert(0, Message::system(&rules.instruction)),
        }
    }
    true
}

fn has_tools(call: &CallOptions) -> bool {
    call.tool_choice != ToolChoice::None
        && !(call.tools.is_empty() && call.provider_tools.is_empty())
}

/// Forbids tool calls. The definitions stay in the request, because some providers need them to
/// read earlier calls in the history.
fn forbid_tools(call: &mut CallOptions) {
    if has_tools(call) {
        call.tool_choice = ToolChoice::None;
    }
}

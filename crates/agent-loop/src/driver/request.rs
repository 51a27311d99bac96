//! Puts together the request of one step.

use std::sync::Arc;

use lariat_provider_core::{Role, ToolChoice};
use lariat_tools::{ToolSet, Values};

use crate::config::Config;
use crate::journal::state::State;
use crate::machine::{Request, StepPlan};
use crate::{CallOptions, LanguageModel, Message, Step, StopReason};

pub(super) struct Prepared {
    pub(super) model: Arc<dyn LanguageModel>,
    pub(super) call: CallOptions,
    /// The only tools that the answer may call, if those are not the run's own.
    pub(super) offered: Option<ToolSet>,
    pub(super) request: Request,
}

/// Takes what it needs from `state` at once, and runs the hooks when it is polled.
pub(super) fn prepare(
    config: Arc<Config>,
    state: &State,
    plan: StepPlan,
    tools: ToolSet,
    values: Values,
) -> impl Future<Output = Result<Prepared, StopReason>> + use<> {
    let mut call = config.options.clone();
    call.prompt = config.system.iter().chain(state.messages()).cloned().collect();
    if plan.number > 1 && call.tool_choice != ToolChoice::None {
        call.tool_choice = ToolChoice::Auto;
    }
    let usage = state.open_run().map(|run| run.usage).unwrap_or_default();
    let corrected = state.progress.corrected;
    let mut step = Step {
        number: plan.number,
        usage,
        call,
        tools,
        values,
        tools_changed: false,
        model: None,
        stop: None,
    };
    async move {
        for hook in &config.hooks {
            step = hook(step).await;
            if let Some(reason) = step.stop {
                return Err(StopReason::Hook(reason));
            }
        }
        let Step { mut call, tools, tools_changed, model, .. } = step;
        let model = model
            .filter(|_| plan.model == 0)
            .unwrap_or_else(|| config.model_at(plan.model).clone());
        call.tools = tools.iter().map(|tool| tool.spec().clone()).collect();
        if plan.is_last {
            forbid_tools(&mut call);
        }
        let asks_for_json = ask_for_json(&config, &mut call, &*model, corrected);
        let offered = match call.tool_choice {
            ToolChoice::None => Some(ToolSet::default()),
            _ => tools_changed.then_some(tools),
        };
        let request = Request {
            model: format!("{}:{}", model.provider(), model.model_id()),
            has_effects: model.capabilities().effects,
            offered: offered
                .as_ref()
                .map(|tools| tools.iter().map(|tool| tool.name().to_owned()).collect()),
            asks_for_json,
        };
        Ok(Prepared { model, call, offered, request })
    }
}

/// Asks for the typed output now, unless that would keep the model from its tools. In that case it
/// is asked for in a correction, once the model has answered without them.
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
    // A correction holds the instruction itself.
    if !corrected || can.json_with_tools {
        match call.prompt.first_mut().filter(|first| first.role() == Role::System) {
            Some(system) => {
                *system = Message::system(format!("{}\n\n{}", system.text(), rules.instruction))
            }
            None => call.prompt.insert(0, Message::system(&rules.instruction)),
        }
    }
    true
}

fn has_tools(call: &CallOptions) -> bool {
    call.tool_choice != ToolChoice::None
        && !(call.tools.is_empty() && call.provider_tools.is_empty())
}

/// The tools stay in the request: some providers need them to read the history.
fn forbid_tools(call: &mut CallOptions) {
    if has_tools(call) {
        call.tool_choice = ToolChoice::None;
    }
}

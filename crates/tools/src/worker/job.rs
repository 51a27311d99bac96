//! Everything that happens before a tool runs: finding it, validating the arguments, and calling
//! the policy, the approver, the hooks and the checkpointer.

use std::fmt;
use std::sync::{Arc, OnceLock};

use serde_json::{Value, json};
use tokio::sync::OnceCell;

use super::hooks;
use super::reservation::Reservation;
use crate::call::Source;
use crate::config::Config;
use crate::table::{Kind, Report, ToolInfo, Work};
use crate::{
    ApprovalDetails, Call, CallState, Context, Effect, HookedCall, Ruling, RunInfo, Tool,
    ToolError, ToolHook, ToolSet, ToolSpec, repair,
};

/// What the calls of one step run with.
pub struct Scope {
    pub tools: ToolSet,
    pub run: RunInfo,
    /// Whether a call to an unknown tool makes the registry ask its sources again.
    pub may_rediscover: bool,
    /// Whether nearly valid calls are repaired.
    pub repairs: bool,
    /// Outermost first.
    pub hooks: Vec<Arc<dyn ToolHook>>,
    /// Whether the caller runs sub-agents itself, as the agent loop does.
    pub delegates: bool,
}

impl fmt::Debug for Scope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scope").field("run", &self.run).finish_non_exhaustive()
    }
}

pub(super) struct Shared {
    pub(super) config: Arc<Config>,
    pub(super) scope: Scope,
    pub(super) rediscovered: OnceCell<ToolSet>,
}

/// The resources of one call.
pub(super) struct Job {
    pub(super) shared: Arc<Shared>,
    pub(super) context: Context,
    /// The call's tool, once it has been found.
    pub(super) tool: OnceLock<Tool>,
    /// A permit under the scheduler's total concurrency limit, held until the tool starts.
    pub(super) permit: Reservation,
}

impl Job {
    /// Does any work except `Run` and `AfterHooks`. An error is the call's final state.
    pub(super) async fn perform(&self, work: Work) -> Result<Report, CallState> {
        let config = &self.shared.config;
        match (work, self.tool.get()) {
            (Work::Inspect { call, rediscover }, _) => self.inspect(*call, rediscover).await,
            (Work::CheckPolicy(input), Some(tool)) => {
                Ok(Report::PolicyChecked { asks: self.asks(tool, &input)? })
            }
            (Work::Describe { input, modified }, Some(tool)) => {
                if modified {
                    tool.validate(&input)?;
                    self.asks(tool, &input)?;
                }
                Ok(Report::Described(tool.preview(&input).await?))
            }
            (Work::Ask(pending), _) => Ok(Report::Answered(match &config.approver {
                Some(approver) => approver.approve(*pending).await,
                None => None,
            })),
            (Work::Prepare(input), Some(tool)) => {
                self.prepare(tool, input).await?;
                Ok(Report::Prepared)
            }
            _ => Err(CallState::Cancelled { started: false }),
        }
    }

    pub(super) async fn run_after_hooks(&self, call: Call, ending: CallState) -> CallState {
        let call = self.for_hooks(&call.name, call.input.unwrap_or_default());
        hooks::after(&self.shared.scope.hooks, &call, ending, self.shared.config.timeout).await
    }

    async fn inspect(&self, call: Call, rediscover: bool) -> Result<Report, CallState> {
        let Shared { config, scope, rediscovered } = &*self.shared;
        let refresh = || async {
            config.registry.refresh().await;
            config.registry.tools()
        };
        let found = match call.source {
            Source::Provider => Some(provider_tool(&call)),
            _ if rediscover => rediscovered.get_or_init(refresh).await.get(&call.name).cloned(),
            _ => scope.tools.get(&call.name).or_else(|| self.misspelt(&call.name)).cloned(),
        };
        let tool = match found {
            Some(tool) => self.tool.get_or_init(|| tool),
            None if scope.may_rediscover && !rediscover => return Ok(Report::Missing),
            None => return Err(unknown_tool(&call.name, &scope.tools).into()),
        };
        // Never repair arguments that a person has already been shown.
        let may_repair = scope.repairs && call.request.is_none();
        let input = call.input.and_then(|input| {
            let schema = tool.schema().ok().filter(|_| may_repair);
            match schema.and_then(|schema| repair::arguments(schema, &input)).unwrap_or(input) {
                input if call.source == Source::Model && !input.is_object() => {
                    Err("they must be a JSON object".to_owned())
                }
                input => Ok(input),
            }
        });
        if let Ok(input) = &input {
            tool.validate(input)?;
        }
        let profile = ToolInfo {
            name: tool.name().to_owned(),
            namespace: tool.namespace().map(str::to_owned),
            effect: tool.effect(),
            kind: self.kind(tool),
        };
        Ok(Report::Inspected(profile, input))
    }

    fn misspelt(&self, called: &str) -> Option<&Tool> {
        let Scope { tools, repairs, .. } = &self.shared.scope;
        tools.get(repair::name(called, tools.iter().map(Tool::name)).filter(|_| *repairs)?)
    }

    fn kind(&self, tool: &Tool) -> Kind {
        match (&tool.0.agent, &tool.0.function) {
            (Some(_), _) if self.shared.scope.delegates => Kind::Agent,
            (_, Some(_)) => Kind::Function,
            (_, None) => Kind::Client,
        }
    }

    async fn prepare(&self, tool: &Tool, input: Value) -> Result<(), CallState> {
        let (config, call) = (&self.shared.config, self.for_hooks(tool.name(), input));
        hooks::before(&self.shared.scope.hooks, &call, config.timeout).await?;
        if self.kind(tool) != Kind::Client {
            self.checkpoint(tool, &call.input).await?;
        }
        // A sub-agent that held a permit could keep its own calls waiting for ever.
        if let (Some(permits), Kind::Function) = (&config.total_concurrency, self.kind(tool)) {
            self.permit.reserve(permits.clone(), self.context.cancel.clone()).await;
        }
        Ok(())
    }

    fn for_hooks(&self, called: &str, input: Value) -> HookedCall {
        let tool = self.tool.get().cloned();
        let tool_name = tool.as_ref().map_or(called, Tool::name).to_owned();
        HookedCall { tool_name, tool, input, context: self.context.clone() }
    }

    /// Whether the call needs an approval. A policy's refusal ends it.
    fn asks(&self, tool: &Tool, input: &Value) -> Result<bool, CallState> {
        let config = &self.shared.config;
        let ruling = config.policy.as_ref().map(|policy| policy(tool, input));
        let asks = match ruling.unwrap_or_default() {
            Ruling::Defer => tool.asks(input),
            Ruling::Allow => false,
            Ruling::Ask => true,
            Ruling::Deny(reason) => return Err(CallState::Denied { reason: Some(reason) }),
        };
        Ok(asks && !config.trust.covers(tool))
    }

    async fn checkpoint(&self, tool: &Tool, input: &Value) -> Result<(), ToolError> {
        let (Some(checkpointer), Effect::Destructive) =
            (&self.shared.config.checkpointer, tool.effect())
        else {
            return Ok(());
        };
        checkpointer.checkpoint(tool, input).await.map_err(|cause| {
            let name = tool.name();
            let message =
                format!("{name} did not run, because the checkpoint before it failed: {cause}");
            ToolError::new(ToolError::CHECKPOINT_FAILED, message).recoverable()
        })
    }
}

fn unknown_tool(name: &str, tools: &ToolSet) -> ToolError {
    const MOST_NAMED: usize = 50;
    let advice = match tools.iter().len() {
        0 => "No tools are available; answer without one.".to_owned(),
        1..=MOST_NAMED => {
            format!(
                "The tools are: {}.",
                tools.iter().map(Tool::name).collect::<Vec<_>>().join(", ")
            )
        }
        _ => "Use one of those that were offered.".to_owned(),
    };
    let message = format!("There is no tool named '{name}'. {advice}");
    ToolError::new(ToolError::UNKNOWN_TOOL, message).recoverable()
}

/// A placeholder for a tool that the provider runs, so that the policy, trust, hooks and approvals
/// apply to it as to any other tool. If the placeholder succeeds, the call is approved.
fn provider_tool(call: &Call) -> Tool {
    let (name, asked) = (call.name.clone(), call.input.clone().unwrap_or_default());
    let spec = ToolSpec::new(&name, "", json!({"type": "object"}));
    let details = ApprovalDetails::info(format!("The provider asks to run its own tool {name}."));
    Tool::from_spec(spec, |_: Value, _| async { Ok("approved") })
        .in_namespace("provider")
        .needs_approval()
        .with_approval_details(move |_: Value| std::future::ready(Ok(details.clone())))
        .with_rule(move |input| match *input == asked {
            true => Ok(()),
            false => {
                Err("the provider runs this call, so it can only be approved or denied".into())
            }
        })
}

//! The user code that comes before a call runs: its tool, the policy, the approver, the checkpoint.

use std::sync::{Arc, OnceLock};

use serde_json::Value;
use tokio::sync::OnceCell;

use crate::config::Config;
use crate::table::{Kind, Profile, Report, Work};
use crate::{Call, CallState, CancelToken, Effect, Ruling, Tool, ToolError, ToolSet, Values};

/// What the calls of one step run with.
#[derive(Clone, Debug, Default)]
pub struct Scope {
    pub tools: ToolSet,
    /// Whether a call to an unknown tool makes the registry ask its sources again.
    pub may_rediscover: bool,
    pub values: Values,
}

pub(super) struct Shared {
    pub(super) config: Arc<Config>,
    pub(super) scope: Scope,
    pub(super) rediscovered: OnceCell<ToolSet>,
}

/// The resources of one call.
pub(super) struct Job {
    pub(super) shared: Arc<Shared>,
    pub(super) call_id: String,
    pub(super) cancel: CancelToken,
    /// Set by the inspection.
    pub(super) tool: OnceLock<Tool>,
}

impl Job {
    /// Does any work but the run itself. An error is the call's ending.
    pub(super) async fn perform(&self, work: Work) -> Result<Report, CallState> {
        let config = &self.shared.config;
        match (work, self.tool.get()) {
            (Work::Inspect { call, rediscover }, _) => self.inspect(*call, rediscover).await,
            (Work::Rule(input), Some(tool)) => Ok(Report::Ruled { asks: self.asks(tool, &input)? }),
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
                self.checkpoint(tool, &input).await?;
                Ok(Report::Prepared)
            }
            _ => Err(CallState::Cancelled { started: false }),
        }
    }

    async fn inspect(&self, call: Call, rediscover: bool) -> Result<Report, CallState> {
        let Shared { config, scope, rediscovered } = &*self.shared;
        let refresh = || async {
            config.registry.refresh().await;
            config.registry.tools()
        };
        let tools = if rediscover { rediscovered.get_or_init(refresh).await } else { &scope.tools };
        let tool = match tools.get(&call.name) {
            Some(tool) => self.tool.get_or_init(|| tool.clone()),
            None if scope.may_rediscover && !rediscover => return Ok(Report::Missing),
            None => return Err(unknown_tool(&call.name, &scope.tools).into()),
        };
        if let Ok(input) = &call.input {
            tool.validate(input)?;
        }
        let profile = Profile {
            name: tool.name().to_owned(),
            namespace: tool.namespace().map(str::to_owned),
            effect: tool.effect(),
            kind: if tool.0.function.is_some() { Kind::Function } else { Kind::Client },
        };
        Ok(Report::Inspected(profile, call.input))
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

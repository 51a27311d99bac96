//! Decides whether a call may run, asking as often as that takes.

use serde_json::Value;

use crate::job::{Job, Stop};
use crate::{Answer, ApprovalDetails, CallState, Pending, Ruling, Tool};

impl Job {
    /// Whether the call needs an approval. A policy's refusal ends it.
    pub(crate) fn must_ask(&self, tool: &Tool, input: &Value) -> Result<bool, Stop> {
        let config = &self.batch.config;
        let asks =
            match config.policy.as_ref().map(|policy| policy(tool, input)).unwrap_or_default() {
                Ruling::Defer => tool.asks(input),
                Ruling::Allow => false,
                Ruling::Ask => true,
                Ruling::Deny(reason) => {
                    return Err(Stop::Ended(CallState::Denied { reason: Some(reason) }));
                }
            };
        Ok(asks && !config.trust.covers(tool))
    }

    /// The request for a client tool's result, on which approvals are built too.
    pub(crate) fn pending(&self, tool: &Tool, input: Value) -> Pending {
        Pending {
            id: self.reporter.call_id.clone(),
            tool_call_id: self.reporter.call_id.clone(),
            tool_name: tool.name().to_owned(),
            namespace: tool.namespace().map(str::to_owned),
            input,
            approval: None,
            note: None,
            round: 0,
        }
    }

    /// The arguments that the call may run with: exactly those that were last shown and approved.
    pub(crate) async fn permission(
        &self,
        tool: &Tool,
        input: Value,
        earlier: Option<(Pending, Option<Answer>)>,
    ) -> Result<Value, Stop> {
        let must_ask = self.must_ask(tool, &input)?;
        match earlier {
            // A client tool is past its approval.
            Some((pending, _)) if pending.approval.is_none() && tool.0.function.is_none() => {
                return Ok(input);
            }
            None if !must_ask => return Ok(input),
            _ => self.step_finished().await?,
        }
        let _one_at_a_time = self.batch.asking.lock().await;
        let is_untouched =
            earlier.as_ref().is_none_or(|(asked, answer)| asked.round <= 1 && answer.is_none());
        // An "always" may have come while this one queued, or was suspended.
        if is_untouched && !self.must_ask(tool, &input)? {
            return Ok(input);
        }
        let (mut request, mut answer) = match earlier {
            Some(asked) if asked.0.approval.is_some() => asked,
            _ => (self.request(tool, input, 1, None).await?, None),
        };
        loop {
            let answer = match answer.take() {
                Some(answer) => answer,
                None => self.ask(&request).await?,
            };
            let round = request.round.saturating_add(1);
            request = match answer {
                Answer::Deny(reason) => return Err(Stop::Ended(CallState::Denied { reason })),
                Answer::Modify(input) => match self.changed_request(tool, input, round).await {
                    Ok(changed) => changed,
                    Err(why) => self.request(tool, request.input, round, Some(why)).await?,
                },
                approval => {
                    self.batch.config.trust.remember(&request, &approval);
                    // Hours may have passed, and the file to edit may have changed.
                    let now = self
                        .request(
                            tool,
                            request.input,
                            round,
                            Some("what it would do has changed".into()),
                        )
                        .await?;
                    if now.approval == request.approval
                        || matches!(now.approval, Some(ApprovalDetails::Info { .. }))
                    {
                        return Ok(now.input);
                    }
                    now
                }
            };
        }
    }

    async fn request(
        &self,
        tool: &Tool,
        input: Value,
        round: u32,
        note: Option<String>,
    ) -> Result<Pending, Stop> {
        let approval = Some(tool.preview(&input).await?);
        let id = format!("{}.approval-{round}", self.reporter.call_id);
        Ok(Pending { id, approval, note, round, ..self.pending(tool, input) })
    }

    /// The request for modified arguments, or why they were not taken.
    async fn changed_request(
        &self,
        tool: &Tool,
        input: Value,
        round: u32,
    ) -> Result<Pending, String> {
        let checked = async {
            tool.validate(&input)?;
            self.must_ask(tool, &input)?;
            self.request(tool, input, round, None).await
        };
        checked.await.map_err(|stop| {
            let reply = match stop {
                Stop::Ended(ending) => ending.reply(),
                Stop::Parked => None,
            };
            format!(
                "the changed arguments were not taken: {}",
                reply.map(|reply| reply.output.to_text().into_owned()).unwrap_or_default()
            )
        })
    }

    async fn ask(&self, request: &Pending) -> Result<Answer, Stop> {
        self.reporter
            .report_and_wait(CallState::AwaitingApproval { pending: Box::new(request.clone()) })
            .await;
        let approver = self.batch.config.approver.as_ref().ok_or(Stop::Parked)?;
        approver
            .approve(request.clone())
            .await
            .filter(|answer| request.accepts(answer))
            .ok_or(Stop::Parked)
    }
}

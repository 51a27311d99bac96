//! The connection to Temporal, and the few calls that are made on it.

use lariat_agent_loop::{Error, ErrorKind};
use sha2::{Digest, Sha256};
use temporalio_client::envconfig::LoadClientConfigProfileOptions;
use temporalio_client::errors::{ClientConnectError, WorkflowInteractionError, WorkflowStartError};
use temporalio_client::{
    ClientOptions, ConnectionOptions, UntypedWorkflow, WorkflowDescribeOptions,
    WorkflowExecutionStatus, WorkflowIdConflictPolicy, WorkflowSignalOptions, WorkflowStartOptions,
};
use temporalio_common::envconfig::load_client_config_profile;

use crate::errors::{invalid, refused, root_cause};
use crate::workflow::{ConversationWorkflow, Subject, SweepWorkflow};

/// The longest id that Temporal's SQL schemas can store.
pub(crate) const LONGEST_ID: usize = 255;
const NOT_WOKEN: &str = "the change is stored, but Temporal could not be told of it";

#[derive(Clone)]
pub(crate) struct Temporal(pub(crate) temporalio_client::Client);

impl Temporal {
    /// Connects. Settings that are not given come from the environment and `temporal.toml`, as for
    /// Temporal's own tools.
    pub(crate) async fn connect(
        address: Option<String>,
        namespace: Option<String>,
    ) -> Result<Self, Error> {
        let unusable = |cause| invalid(format!("Temporal's settings cannot be used: {cause}"));
        let mut profile =
            load_client_config_profile(LoadClientConfigProfileOptions::default(), None)
                .map_err(unusable)?;
        profile.address = address.or(profile.address);
        let namespace = namespace.or(profile.namespace.clone()).unwrap_or("default".to_owned());
        let mut options = ConnectionOptions::try_from(profile).map_err(unusable)?;
        options.connect_timeout = Some(std::time::Duration::from_secs(10));
        let (target, key) = (&options.target, options.api_key.clone().unwrap_or_default());
        let port = target.port_or_known_default().unwrap_or_default();
        let failure = format!(
            "cannot connect to Temporal at {}:{port}",
            target.host_str().unwrap_or_default()
        );
        let connecting =
            temporalio_client::Client::connect(options, ClientOptions::new(namespace).build());
        let explain = |cause| match cause {
            ClientConnectError::SystemInfoCallError(status) => refused(&failure, &status),
            other => Error::new(ErrorKind::Network, format!("{failure}: {}", root_cause(&other))),
        };
        connecting.await.map(Self).map_err(|cause| explain(cause).redact(&key))
    }

    pub(crate) fn namespace(&self) -> &str {
        &self.0.options().namespace
    }

    /// Makes the conversation's workflow look at its journal, and starts one if none is open.
    pub(crate) async fn wake(&self, key: &str, agent: &str, task_queue: &str) -> Result<(), Error> {
        let subject = Subject { key: key.to_owned(), agent: agent.to_owned() };
        let options = WorkflowStartOptions::new(task_queue, workflow_id(key))
            .static_summary(agent.to_owned())
            .build();
        let (run, wake) = (ConversationWorkflow::run, ConversationWorkflow::wake);
        let woken = self.0.signal_with_start_workflow(run, subject, wake, (), options).await;
        woken.map(drop).map_err(|cause| not_started(NOT_WOKEN, &cause))
    }

    pub(crate) async fn wake_if_open(&self, key: &str) -> Result<(), Error> {
        let workflow = self.0.get_workflow_handle::<ConversationWorkflow>(workflow_id(key));
        match workflow
            .signal(ConversationWorkflow::wake, (), WorkflowSignalOptions::default())
            .await
        {
            Ok(()) | Err(WorkflowInteractionError::NotFound(_)) => Ok(()),
            Err(cause) => Err(not_reached(NOT_WOKEN, &cause)),
        }
    }

    /// Starts the task queue's one sweep, unless it is running.
    pub(crate) async fn start_sweep(&self, task_queue: &str) -> Result<(), Error> {
        let id = workflow_id(&format!("lariat-sweep/{task_queue}"));
        let options = WorkflowStartOptions::new(task_queue, id)
            .id_conflict_policy(WorkflowIdConflictPolicy::UseExisting)
            .build();
        let started = self.0.start_workflow(SweepWorkflow::run, (), options).await;
        started.map(drop).map_err(|cause| not_started("Temporal did not start a workflow", &cause))
    }

    /// Whether the conversation's workflow has work under way, or waiting for a worker.
    pub(crate) async fn is_at_work(&self, key: &str) -> Result<bool, Error> {
        let workflow = self.0.get_workflow_handle::<UntypedWorkflow>(workflow_id(key));
        match workflow.describe(WorkflowDescribeOptions::default()).await {
            Ok(found) => {
                let raw = found.raw();
                let has_task =
                    !raw.pending_activities.is_empty() || raw.pending_workflow_task.is_some();
                Ok(found.status() == WorkflowExecutionStatus::Running && has_task)
            }
            Err(WorkflowInteractionError::NotFound(_)) => Ok(false),
            Err(cause) => Err(not_reached("Temporal did not describe a workflow", &cause)),
        }
    }
}

fn not_started(failure: &str, cause: &WorkflowStartError) -> Error {
    match cause {
        WorkflowStartError::Rpc(status) => refused(failure, status),
        other => invalid(format!("{failure}: {other}")),
    }
}

fn not_reached(failure: &str, cause: &WorkflowInteractionError) -> Error {
    match cause {
        WorkflowInteractionError::Rpc(status) => refused(failure, status),
        other => invalid(format!("{failure}: {other}")),
    }
}

/// The workflow id for a journal's key. It is the key itself, so that people can search for it. A
/// key that is too long is cut, and ends in its hash.
fn workflow_id(key: &str) -> String {
    if key.len() <= LONGEST_ID {
        return key.to_owned();
    }
    let hash =
        Sha256::digest(key).iter().take(16).fold(0, |all, byte| all << 8 | u128::from(*byte));
    format!("{}#{hash:032x}", &key[..key.floor_char_boundary(LONGEST_ID - 33)])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_keys_get_distinct_ids_that_temporal_can_store() {
        let ids = ["a", "b"].map(|end| workflow_id(&format!("chat/{}{end}", "é".repeat(300))));
        assert_ne!(ids[0], ids[1]);
        assert!(ids.iter().all(|id| id.len() <= LONGEST_ID && id.starts_with("chat/é")));
        assert_eq!(workflow_id("temporal/a"), "temporal/a");
    }
}

//! A Temporal dev server of one's own, on loopback, beside the Postgres in `LARIAT_POSTGRES_URL`.

use std::process::Stdio;
use std::sync::Arc;
use std::time::{Duration, Instant};

use lariat_agent_loop::Store;
use lariat_temporal::{Client, ClientBuilder};
use prost::Message;
use temporalio_client::{
    ClientOptions, ConnectionOptions, UntypedWorkflow, WorkflowExecutionInfo, WorkflowHandle,
    WorkflowHistory,
};
use temporalio_common::protos::temporal::api::history::v1::History;
use temporalio_common::protos::temporal::api::history::v1::history_event::Attributes;
use tokio::process::{Child, Command};

pub type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;
pub type Workflow = WorkflowHandle<temporalio_client::Client, UntypedWorkflow>;

/// Long enough for a machine that is busy with something else.
const TIME_LIMIT: Duration = Duration::from_secs(90);

pub fn postgres_url() -> Result<String> {
    let advice = "set LARIAT_POSTGRES_URL; `.ci/postgres` starts a server and prints its URL";
    Ok(std::env::var("LARIAT_POSTGRES_URL").map_err(|_| advice)?)
}

/// Waits until `probe` gives a value. `what` names it in the error.
pub async fn until<T>(what: &str, mut probe: impl AsyncFnMut() -> Option<T>) -> Result<T> {
    let began = Instant::now();
    while began.elapsed() < TIME_LIMIT {
        if let Some(value) = probe().await {
            return Ok(value);
        }
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    Err(format!("waited {TIME_LIMIT:?} for {what}").into())
}

/// Dropping it stops the dev server.
pub struct Rig {
    /// Temporal's `HOST:PORT`.
    pub address: String,
    /// It is new for each rig, and starts the ids of its conversations.
    pub task_queue: String,
    pub store: Arc<dyn Store>,
    sdk: temporalio_client::Client,
    _server: Child,
}

impl Rig {
    /// The dev server binds its ports some time after they were picked, and another process may
    /// take one first. So a server that does not come up is replaced, twice at most.
    pub async fn start() -> Result<Self> {
        for _ in 0..2 {
            match tokio::time::timeout(TIME_LIMIT / 3, Self::start_once()).await {
                Ok(started) => return started,
                Err(_) => eprintln!("Temporal's dev server did not come up; starting another"),
            }
        }
        Self::start_once().await
    }

    async fn start_once() -> Result<Self> {
        let store = lariat_store::open(&postgres_url()?).await?;
        let port = std::net::TcpListener::bind("127.0.0.1:0")?.local_addr()?.port();
        let server = Command::new("temporal")
            .args([
                "server",
                "start-dev",
                "--headless",
                "--ip",
                "127.0.0.1",
                "--log-level",
                "never",
            ])
            .args(["--port", &port.to_string()])
            .stdout(Stdio::null())
            .kill_on_drop(true)
            .spawn()
            .map_err(|cause| format!("cannot run `temporal`; install Temporal's CLI: {cause}"))?;
        let address = format!("127.0.0.1:{port}");
        let url: temporalio_client::Url = format!("http://{address}").parse()?;
        let connect = async || {
            let options = ConnectionOptions::new(url.clone()).build();
            let namespace = ClientOptions::new("default").build();
            let sdk = temporalio_client::Client::connect(options, namespace).await.ok()?;
            sdk.count_workflows("", Default::default()).await.ok().map(|_| sdk)
        };
        let sdk = until("Temporal's dev server", connect).await?;
        let task_queue = uuid::Uuid::new_v4().simple().to_string();
        Ok(Self { address, task_queue, store, sdk, _server: server })
    }

    pub fn client(&self) -> ClientBuilder {
        let client = Client::builder(self.store.clone(), &self.task_queue);
        client.address(&self.address).namespace("default")
    }

    /// An id for a conversation that no other rig has.
    pub fn id(&self, name: impl std::fmt::Display) -> String {
        format!("{}-{name}", self.task_queue)
    }

    /// The latest execution under this id.
    pub fn workflow(&self, id: &str) -> Workflow {
        self.sdk.get_workflow_handle(id)
    }

    /// The history of the latest execution under this id, after those that it continues.
    pub async fn histories(&self, id: &str) -> Result<Vec<History>> {
        let (mut histories, mut workflow) = (Vec::new(), self.workflow(id));
        loop {
            let events = workflow.fetch_history(Default::default()).into_events().await?;
            let earlier = match events.first().and_then(|event| event.attributes.as_ref()) {
                Some(Attributes::WorkflowExecutionStartedEventAttributes(start)) => {
                    start.continued_execution_run_id.clone()
                }
                _ => return Err("a history does not begin with its start".into()),
            };
            histories.insert(0, History { events });
            if earlier.is_empty() {
                return Ok(histories);
            }
            let info = WorkflowExecutionInfo::builder().namespace("default".to_owned());
            let info = info.workflow_id(id.to_owned()).run_id(earlier).build();
            workflow = WorkflowHandle::new(self.sdk.clone(), info);
        }
    }

    /// Waits until the workflow's memo has this status, and gives what it awaits.
    pub async fn shows(&self, id: &str, status: &str) -> Result<Vec<String>> {
        let look = async || {
            let memo = self.workflow(id).describe(Default::default()).await.ok()?.memo();
            (memo.get::<String>("status").ok()?? == status).then_some(())?;
            // Temporal drops a field whose value is an empty list.
            Some(memo.get("awaiting").ok()?.unwrap_or_default())
        };
        until(&format!("{id} to be {status}"), look).await
    }

    /// Deletes the journals of this rig's conversations.
    pub async fn clean_up(&self) -> Result {
        for log in self.store.list(&format!("temporal/{}", self.task_queue)).await? {
            self.store.delete(&log.key).await?;
        }
        Ok(())
    }
}

/// A history as Temporal stores it.
pub fn bytes_of(history: &History) -> Vec<u8> {
    history.encode_to_vec()
}

/// A history as the SDK's replayer reads it.
pub async fn json_of(history: History) -> Result<String> {
    Ok(String::from_utf8(WorkflowHistory::from(history).to_json().await?)?)
}

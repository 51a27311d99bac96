//! No model and no network. Each request opens the store and starts the MCP server anew.

use approval_service::{Request, handle};
use lariat_agent_loop::{Agent, Answer, Error, ErrorKind};
use lariat_testkit::{Script, ScriptedModel};
use serde_json::json;

fn outage() -> Script {
    Script::new().fail(Error::new(ErrorKind::Quota, "no credit"))
}

struct Site {
    folder: tempfile::TempDir,
    fallback: ScriptedModel,
}

impl Site {
    /// A conversation that waits for an approval, after which the fallback follows `then`.
    async fn suspended(then: impl IntoIterator<Item = Script>) -> Self {
        let unlock = Script::new().call("doors__unlock", json!({ "door": "A" }));
        let fallback = ScriptedModel::new([unlock].into_iter().chain(then));
        let site = Self { folder: tempfile::tempdir().unwrap(), fallback };
        assert_eq!(
            site.send(Request::Ask("Unlock A.")).await,
            r#"waiting: doors__unlock {"door":"A"}"#
        );
        site
    }

    /// The reply, or the error's text.
    async fn send(&self, request: Request<'_>) -> String {
        let agent =
            Agent::builder(ScriptedModel::from_fn(|_| outage())).fallback(self.fallback.clone());
        let (database, program) =
            (self.folder.path().join("runs.db"), env!("CARGO_BIN_EXE_approval-service"));
        handle(agent, &database, program.as_ref(), request)
            .await
            .unwrap_or_else(|error| error.to_string())
    }

    /// The tool results in the model's last request.
    fn told(&self) -> Vec<String> {
        let prompt = self.fallback.calls().pop().unwrap().prompt;
        let results = prompt.iter().flat_map(|message| message.tool_results());
        results.map(|result| result.output.to_text().into_owned()).collect()
    }
}

#[tokio::test]
async fn an_approved_call_runs_once() {
    let site = Site::suspended([Script::new().text("Done.")]).await;
    assert_eq!(site.send(Request::Ask("Hi")).await, "a call still waits for approval");
    assert_eq!(site.send(Request::Answer(Answer::Once)).await, "Done.");
    assert_eq!(site.told(), ["The code of door A is 4711."]);
    assert_eq!(site.send(Request::Answer(Answer::Once)).await, "no call waits for approval");
}

#[tokio::test]
async fn a_denied_call_does_not_run() {
    let site = Site::suspended([Script::new().text("Sorry.")]).await;
    assert_eq!(site.send(Request::Answer(Answer::deny("not today"))).await, "Sorry.");
    assert_eq!(site.told(), ["The call was denied and did not run: not today"]);
}

#[tokio::test]
async fn an_outage_after_the_approval_loses_nothing() {
    let site = Site::suspended([outage(), Script::new().text("Done.")]).await;
    assert!(site.send(Request::Answer(Answer::Once)).await.contains("no credit"));
    assert_eq!(site.send(Request::Retry).await, "Done.");
    assert_eq!(site.told(), ["The code of door A is 4711."]);
}

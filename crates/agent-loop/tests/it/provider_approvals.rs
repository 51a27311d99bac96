//! A provider that asks before it runs a tool of its own.

use lariat_agent_loop::provider_core::Content;

use crate::subagents::*;
use crate::*;

#[tokio::test]
async fn the_run_suspends_and_the_answer_goes_back_to_the_provider() {
    let asks = Script::new().write(|out| {
        let mut call = RawToolCall::new("c1", "wiki.edit", r#"{"page":1}"#);
        call.provider_executed = true;
        let id = out.tool_call(call);
        out.tool_approval_request("a1", id);
    });
    for (answer, reason) in [(Answer::Once, None), (Answer::deny("No"), Some("No".to_owned()))] {
        let store = Arc::new(MemoryStore::new());
        let model = ScriptedModel::new([asks.clone(), say("Done")]);
        let agent = Agent::builder(model.clone()).recommended().build().unwrap();
        let ending = agent.run(begun(&store).await).await.unwrap_err();
        assert_eq!(ending.outcome(), &Outcome::Suspended);
        let shown = answer_elsewhere(&store, answer).await;
        assert_eq!(
            (shown.tool_name.as_str(), shown.input),
            ("provider__wiki.edit", json!({"page": 1}))
        );
        assert_eq!(agent.run(open(&store).await).await.unwrap().text(), "Done");
        let response = Content::approval_response("a1", reason.is_none(), reason);
        assert_eq!(model.calls()[1].prompt.last().unwrap().content(), [response]);
    }
}

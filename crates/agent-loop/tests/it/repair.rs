//! Calls that nearly fit.

use crate::subagents::*;
use crate::*;

#[tokio::test]
async fn an_approval_shows_the_repaired_call_and_that_is_what_runs() {
    for (name, sent, repaired) in [
        ("send_mail", json!({"n": "3"}), json!({"n": 3})),
        ("send_mail", json!({"n": null}), json!({})),
        ("send_mail", json!(r#"{"n":3}"#), json!({"n": 3})),
        ("sendMail", json!({"n": 3}), json!({"n": 3})),
        ("Send-Mail", json!(r#"{"n":"3"}"#), json!({"n": 3})),
    ] {
        let (ran, store) = (Ran::default(), Arc::new(MemoryStore::new()));
        let agent = Agent::builder(relay(Script::new().call(name, sent)));
        let agent = agent.tool(ran.tool("send_mail", 0).needs_approval()).recommended();
        let agent = agent.build().unwrap();
        agent.run(begun(&store).await).await.unwrap_err();
        let shown = answer_elsewhere(&store, Answer::Once).await;
        assert_eq!((shown.tool_name.as_str(), &shown.input), ("send_mail", &repaired));
        // The result is the tool's alone, with no note that a person changed the arguments.
        assert_eq!(agent.run(open(&store).await).await.unwrap().text(), "send_mail done");
        assert_eq!(*ran.0.lock().unwrap(), [("send_mail".to_owned(), repaired)]);
    }
}

#[tokio::test]
async fn a_string_stays_a_string() {
    #[derive(serde::Deserialize, schemars::JsonSchema)]
    struct Input {
        label: String,
        n: u8,
    }
    let tool = Tool::new("tag", "", |it: Input| async move { Ok(it.label.repeat(it.n.into())) });
    let model = relay(Script::new().call("tag", json!({"label": "7", "n": "3"})));
    let agent = Agent::builder(model).tool(tool).recommended().build().unwrap();
    assert_eq!(agent.run("Go").await.unwrap().text(), "777");
}

#[tokio::test]
async fn without_exactly_one_reading_or_with_repair_off_the_model_gets_an_error() {
    for (name, sent, repairs) in [
        ("send_mail", json!({"n": "three"}), true),
        ("SENDMAIL", json!({}), true),
        ("send_mail", json!({"n": "3"}), false),
    ] {
        let ran = Ran::default();
        let agent = Agent::builder(relay(Script::new().call(name, sent))).repair_calls(repairs);
        let agent = agent.tools([ran.tool("send_mail", 0), ran.tool("sendMail", 0)]);
        let result = agent.build().unwrap().run("Go").await.unwrap();
        assert!(result.messages()[1].tool_results().next().unwrap().output.is_error());
        assert!(ran.names().is_empty());
    }
}

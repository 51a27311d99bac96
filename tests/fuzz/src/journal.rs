//! Any text as a saved journal: loading it, saving it again, and going on with it.

use std::sync::Arc;
use std::time::Duration;

use lariat_agent_loop::{Agent, Answer, Journal, Message, Tool, ToolOutput};
use lariat_provider_core::{Error, ErrorKind, Role, ToolSpec};
use lariat_testkit::{Script, ScriptedModel};
use serde_json::{Value, json};

use crate::rng_of;

pub async fn check(data: &[u8]) {
    let Ok(text) = str::from_utf8(data) else { return };
    let mut journal = match Journal::from_json(text) {
        Ok(journal) => journal,
        Err(error) => return assert_eq!(error.kind(), ErrorKind::Storage),
    };
    survives_saving(&journal);
    let mut rng = rng_of(data);
    answer_all(&mut journal, &mut rng);
    if rng.u8(..4) == 0
        && let Some(run) = rng.choice(journal.runs())
    {
        let id = run.id().to_owned();
        journal.rewind(&id).unwrap();
    }
    if rng.u8(..4) == 0 || !journal.runs().last().is_some_and(|run| run.is_open()) {
        journal.begin([Message::user("Go on")]).unwrap();
    }
    let model = ScriptedModel::from_fn(|call| {
        assert_valid(&call.prompt);
        Script::new().text("Done")
    });
    let start = tokio::time::Instant::now();
    let mut journal = run(&agent(model), journal).await;
    assert!(start.elapsed() < Duration::from_secs(600), "it waited {:?}", start.elapsed());
    journal.cancel().unwrap();
    assert_valid(&journal.history());
    survives_saving(&journal);
}

fn survives_saving(journal: &Journal) {
    let saved = journal.to_json().unwrap();
    let loaded = Journal::from_json(&saved).expect(&saved);
    assert_eq!(loaded.to_json().unwrap(), saved);
    assert_eq!((loaded.history(), loaded.pending()), (journal.history(), journal.pending()));
    for (loaded, run) in loaded.runs().iter().zip(journal.runs()) {
        assert_eq!((loaded.text(), loaded.usage()), (run.text(), run.usage()));
        assert_eq!(loaded.outcome(), run.outcome());
    }
}

/// Each call has one result, straight after it, and each result has its call.
fn assert_valid(messages: &[Message]) {
    let mut open = Vec::new();
    for message in messages {
        if message.role() == Role::Tool {
            for result in message.tool_results() {
                let call = open.iter().position(|id| *id == &result.tool_call_id);
                open.remove(call.unwrap_or_else(|| panic!("a result with no call: {messages:?}")));
            }
        } else {
            assert!(open.is_empty(), "a call with no result: {messages:?}");
            open.extend(message.tool_calls().map(|call| &call.tool_call_id));
        }
    }
    assert!(open.is_empty(), "a call with no result: {messages:?}");
}

fn answer_all(journal: &mut Journal, rng: &mut fastrand::Rng) {
    while let Some(pending) = journal.pending().into_iter().next() {
        let approvals = [Answer::Once, Answer::Deny(None), Answer::Modify(json!({ "n": 2 }))];
        let answer = match pending.approval {
            Some(_) => rng.choice(approvals).unwrap(),
            None => Answer::Result(ToolOutput::text("picked")),
        };
        journal.answer(&pending.id, answer).unwrap();
    }
}

fn agent(model: ScriptedModel) -> Agent {
    static TOOLS: std::sync::LazyLock<Vec<Tool>> = std::sync::LazyLock::new(|| {
        let spec = |name| ToolSpec::new(name, "A tool", json!({ "type": "object" }));
        let tool = |name| Tool::from_spec(spec(name), |input: Value, _| async { Ok(input) });
        let ask = tool("ask").destructive().needs_approval();
        vec![tool("read").read_only(), tool("send"), ask, Tool::client(spec("pick"))]
    });
    Agent::builder(Arc::new(model)).tools(TOOLS.clone()).build().unwrap()
}

async fn run(agent: &Agent, journal: Journal) -> Journal {
    match agent.run(journal).await {
        Ok(result) => result.journal().clone(),
        Err(ended) => ended.journal().clone(),
    }
}

/// Journals of real runs, whole and as a crash after each entry would leave them.
pub(crate) async fn samples() -> Vec<String> {
    let calls = |names: &[&str]| {
        let start = Script::new().text("Well").usage(3, 4);
        names.iter().fold(start, |script, name| script.call(*name, json!({ "n": 1 })))
    };
    let agent = agent(ScriptedModel::new([
        Script::new().fail(Error::new(ErrorKind::Overloaded, "busy")),
        calls(&["read", "send"]),
        calls(&["ask", "pick", "unknown"]),
        calls(&[]),
        calls(&["send"]).finish(lariat_provider_core::Finish::Length),
        Script::new().fail(Error::new(ErrorKind::Auth, "no key")),
    ]));
    let (mut journal, mut rng) = (Journal::new(), fastrand::Rng::with_seed(1));
    for _ in 0..5 {
        match journal.pending().is_empty() {
            true => journal.begin([Message::user("Go")]).unwrap(),
            false => answer_all(&mut journal, &mut rng),
        }
        journal = run(&agent, journal).await;
    }
    journal.note("title", "A note").unwrap();
    let last = journal.runs().last().unwrap().id().to_owned();
    journal.rewind(&last).unwrap();
    let mut document: Value = serde_json::from_str(&journal.to_json().unwrap()).unwrap();
    let mut samples = vec![document.to_string()];
    while document["entries"].as_array_mut().unwrap().pop().is_some() {
        samples.push(document.to_string());
    }
    let message = json!(Message::assistant("Half"));
    let began = json!({ "type": "began", "runId": "r", "messages": [Message::user("Go")] });
    document["entries"] = json!([began, { "type": "interrupted", "message": message }]);
    samples.push(document.to_string());
    samples
}

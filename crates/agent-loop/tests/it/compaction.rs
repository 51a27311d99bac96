//! Conversations that outgrow their context, on a model that refuses a prompt that is too long.

use std::sync::atomic::{AtomicUsize, Ordering};

use lariat_agent_loop::provider_core::{Capabilities, Content, Metadata};

use crate::*;

const CONTEXT: u64 = 2000;
const FACT: &str = "The door code is 4711.";

#[derive(Clone, Default)]
struct Narrow {
    refused: Arc<AtomicUsize>,
}

fn text_of(call: &CallOptions) -> String {
    json!(call.prompt).to_string()
}

fn is_summary(call: &CallOptions) -> bool {
    call.prompt[0].text().starts_with("You summarise")
}

impl Narrow {
    /// It counts three bytes a token, which is more than Lariat guesses. Its summaries keep `FACT`.
    fn model(
        &self,
        answer: impl Fn(&CallOptions) -> Script + Send + Sync + 'static,
    ) -> ScriptedModel {
        let refused = self.refused.clone();
        ScriptedModel::from_fn(move |call| {
            assert_valid(&call.prompt);
            let (text, results) =
                (call.prompt.iter().map(|it| it.text().len()), results(&call.prompt));
            let tokens = (text.sum::<usize>() + results.concat().len()) as u64 / 3;
            if tokens > CONTEXT {
                refused.fetch_add(1, Ordering::SeqCst);
                return Script::new().fail(error(ErrorKind::ContextOverflow));
            }
            let script = match is_summary(call) {
                true if text_of(call).contains(FACT) => say(FACT),
                true => say("Nothing of note."),
                false => answer(call),
            };
            script.usage(tokens, 5)
        })
    }

    fn refused(&self) -> usize {
        self.refused.load(Ordering::SeqCst)
    }
}

fn reader() -> Tool {
    Tool::new("read", "", |(): ()| async { Ok("r".repeat(900)) })
}

async fn turn(agent: &Agent, mut journal: Journal, text: &str) -> Journal {
    journal.begin([Message::user(text)]).unwrap();
    agent.run(journal).await.unwrap().into_journal()
}

async fn chat(agent: &Agent, mut journal: Journal, turns: usize) -> Journal {
    journal = turn(agent, journal, FACT).await;
    for n in 1..turns {
        journal = turn(agent, journal, &format!("{n} {}", "chatter ".repeat(50))).await;
    }
    journal
}

fn compactions(events: &[Event]) -> Vec<usize> {
    let removed = |event: &Event| match event {
        Event::Compacted { messages_removed, tokens_before, tokens_after, .. } => {
            assert!(tokens_after < tokens_before);
            Some(*messages_removed)
        }
        _ => None,
    };
    events.iter().filter_map(removed).collect()
}

#[tokio::test]
async fn a_tool_loop_clears_old_results_first_and_then_summarises_its_own_steps() {
    let (narrow, steps) = (Narrow::default(), AtomicUsize::new(0));
    let model = narrow.model(move |_| match steps.fetch_add(1, Ordering::SeqCst) {
        ..150 => call("read"),
        _ => say("Done."),
    });
    let agent = Agent::builder(model.clone()).system("Be exact.").tool(reader()).max_steps(200);
    let (events, result) =
        events(agent.context_tokens(CONTEXT).build().unwrap().stream("Read it all.")).await;
    assert_eq!((result.text().as_str(), narrow.refused()), ("Done.", 0));
    let removed = compactions(&events);
    assert!(removed[0] == 0 && removed.iter().any(|count| *count > 0), "{removed:?}");
    for call in model.calls().iter().filter(|call| !is_summary(call)).skip(1) {
        assert_eq!(call.prompt[0].text(), "Be exact.");
        assert_eq!(call.prompt.iter().filter(|it| it.text() == "Read it all.").count(), 1);
        assert_eq!(results(&call.prompt).last().unwrap().len(), 900, "the unread result is whole");
    }
    assert!(model.calls().iter().filter(|call| is_summary(call)).all(|call| call.tools.is_empty()));
    assert!(results(&result.history()).iter().all(|result| result.len() == 900));
    assert_eq!(result.history().len(), 302);
    let summaries = result.attempts().iter().filter(|it| it.kind == AttemptKind::Summary);
    assert_eq!(result.usage().output_tokens.total, Some(5 * (151 + summaries.count() as u64)));
}

#[tokio::test]
async fn the_context_comes_from_a_setting_or_the_model_or_the_first_overflow() {
    for (setting, stated, most_refused) in [(true, false, 0), (false, true, 0), (false, false, 1)] {
        let narrow = Narrow::default();
        let can = Capabilities::default().with_context_tokens(stated.then_some(CONTEXT));
        let model = narrow.model(|_| say("Noted.")).with_capabilities(can);
        let agent = Agent::builder(model.clone()).compaction(true);
        let agent = if setting { agent.context_tokens(CONTEXT) } else { agent };
        let journal = chat(&agent.build().unwrap(), Journal::new(), 100).await;
        assert_eq!((narrow.refused(), journal.history().len()), (most_refused, 200));
        assert!(text_of(model.calls().last().unwrap()).contains(FACT));
        let summaries = model.calls().iter().filter(|call| is_summary(call)).count();
        assert!((5..40).contains(&summaries), "{summaries} summaries");
    }
}

#[tokio::test]
async fn it_is_off_by_default_and_for_a_backend_that_keeps_the_history() {
    let long: Vec<_> =
        (0..40).flat_map(|_| [Message::user("x".repeat(400)), Message::assistant("ok")]).collect();
    for keeps in [false, true] {
        let model = Narrow::default()
            .model(|_| say("Hi"))
            .with_capabilities(Capabilities::default().with_keeps_history(keeps));
        let agent = Agent::builder(model.clone()).compaction(keeps).build().unwrap();
        let ending = agent.run(RunInput::new("Go").history(long.clone())).await.unwrap_err();
        assert_eq!(
            (ending.error().unwrap().kind(), model.calls().len()),
            (ErrorKind::ContextOverflow, 1)
        );
    }
}

#[tokio::test]
async fn a_chosen_model_summarises_in_pieces_that_fit_it_and_system_text_stays() {
    let (narrow, main) = (Narrow::default(), ScriptedModel::from_fn(|_| say("Hi")));
    let summariser = narrow.model(|_| say("unused"));
    let chatter = (0..100).flat_map(|_| [Message::user("x".repeat(400)), Message::assistant("ok")]);
    let history =
        [Message::system("Speak French."), Message::user(FACT)].into_iter().chain(chatter);
    let agent = Agent::builder(main.clone()).context_tokens(8000).summary_model(summariser.clone());
    agent.build().unwrap().run(RunInput::new("Go").history(history)).await.unwrap();
    assert!(summariser.calls().len() > 4 && (1..=3).contains(&narrow.refused()));
    let [call] = main.calls().try_into().unwrap();
    assert!(call.prompt[0].text() == "Speak French." && call.prompt[1].text().contains(FACT));
}

#[tokio::test(start_paused = true)]
async fn if_the_summary_fails_the_oldest_turns_are_dropped_with_a_warning() {
    let down = ScriptedModel::from_fn(|_| Script::new().fail(error(ErrorKind::Overloaded)));
    let agent = Agent::builder(Narrow::default().model(|_| say("Hi")))
        .context_tokens(CONTEXT)
        .summary_model(down.clone());
    let history = (0..20).flat_map(|_| [Message::user("x".repeat(400)), Message::assistant("ok")]);
    let (events, result) =
        events(agent.build().unwrap().stream(RunInput::new("Go").history(history))).await;
    assert_eq!((result.text().as_str(), down.calls().len()), ("Hi", 3));
    assert!(json!(events).to_string().contains("dropped from the prompt with no summary"));
}

#[tokio::test]
async fn a_message_that_cannot_fit_fails_its_run_and_not_the_next() {
    for is_set in [true, false] {
        let agent = Agent::builder(Narrow::default().model(|_| say("Hi"))).compaction(true);
        let agent = if is_set { agent.context_tokens(CONTEXT) } else { agent }.build().unwrap();
        let failed = agent.run("x".repeat(20_000)).await.unwrap_err();
        assert_eq!(failed.error().unwrap().kind(), ErrorKind::ContextOverflow);
        assert!(failed.to_string().contains("compaction can free no more"), "{failed}");
        turn(&agent, failed.into_result().into_journal(), "Hello").await;
    }
}

#[tokio::test]
async fn old_attachments_become_markers_and_the_newest_messages_stay() {
    let model = ScriptedModel::from_fn(|_| say("A cat."));
    let agent = Agent::builder(model.clone()).context_tokens(4000).build().unwrap();
    let mut journal = Journal::new();
    for _ in 0..3 {
        journal
            .begin([Message::user("What is this?").with(File::from_bytes("image/png", b"png"))])
            .unwrap();
        journal = agent.run(journal).await.unwrap().into_journal();
    }
    let has_file =
        |message: &Message| message.content().iter().any(|it| matches!(it, Content::File(_)));
    let prompt = model.calls().pop().unwrap().prompt;
    assert_eq!(prompt.iter().map(has_file).collect::<Vec<_>>(), [false, false, false, false, true]);
    assert_eq!(journal.history().iter().filter(|it| has_file(it)).count(), 3);
}

#[tokio::test]
async fn a_providers_own_compaction_block_is_kept_unchanged() {
    let mark = Metadata::new().with("lariat", "compaction", true).with("acme", "blob", "sealed");
    let first = Mutex::new(Some(
        Script::new().write(move |out| out.end_reasoning(mark.clone())).text("Hi"),
    ));
    let model = Narrow::default().model(move |_| first.lock().unwrap().take().unwrap_or(say("Hi")));
    let agent = Agent::builder(model.clone()).context_tokens(CONTEXT).build().unwrap();
    chat(&agent, Journal::new(), 40).await;
    let prompt = model.calls().pop().unwrap().prompt;
    assert!(
        json!(prompt[0]).to_string().contains("sealed") && prompt[1].text().contains("summary")
    );
}

#[tokio::test]
async fn a_person_can_ask_for_one_and_a_failure_then_drops_nothing() {
    let model = Narrow::default().model(|_| say("Noted."));
    let agent = Agent::builder(model.clone()).build().unwrap();
    assert!(!agent.compact(&mut Journal::new()).await.unwrap());
    let mut journal = chat(&agent, Journal::new(), 3).await;
    let broken = Agent::builder(ScriptedModel::new([])).build().unwrap();
    assert!(broken.compact(&mut journal).await.is_err());
    assert!(agent.compact(&mut journal).await.unwrap());
    assert!(!agent.compact(&mut journal).await.unwrap());
    let mut journal =
        turn(&agent, Journal::from_json(&journal.to_json().unwrap()).unwrap(), "Code?").await;
    let prompt = model.calls().pop().unwrap().prompt;
    assert!(prompt.len() == 2 && prompt[0].text().contains(FACT), "{prompt:?}");
    journal.begin([Message::user("More")]).unwrap();
    assert!(agent.compact(&mut journal).await.unwrap_err().to_string().contains("still open"));
}

#[tokio::test]
async fn a_stored_conversation_opens_from_its_last_compaction() {
    let store = MemoryStore::new();
    let model = Narrow::default().model(|call| match call.prompt.last().unwrap().role() {
        Role::User => crate::call("look"),
        _ => say("Noted."),
    });
    let agent = Agent::builder(model.clone())
        .tool(Ran::default().tool("look", 0))
        .context_tokens(CONTEXT)
        .build()
        .unwrap();
    let recent = async || Journal::open_recent(store.clone(), "k").await.unwrap();
    turn(&agent, recent().await, FACT).await;
    for _ in 0..100 {
        let journal = turn(&agent, recent().await, &"chatter ".repeat(50)).await;
        assert!(journal.runs().len() < 20);
    }
    assert!(text_of(model.calls().last().unwrap()).contains(FACT));
    let (mut part, mut whole) = (recent().await, Journal::open(store.clone(), "k").await.unwrap());
    assert_eq!((whole.runs().len(), whole.cost(), part.is_whole()), (101, part.cost(), false));
    assert!(whole.history().ends_with(&part.history()));
    assert_valid(&whole.history());
    assert!(part.to_json().unwrap_err().to_string().contains("use Journal::open"));
    let oldest = part.runs()[0].id().to_owned();
    assert!(part.rewind(&oldest).unwrap_err().to_string().contains("use Journal::open"));

    // A rewind past the compaction brings back the view that the model had then.
    let third = whole.runs()[2].id().to_owned();
    whole.rewind(&third).unwrap();
    whole.save().await.unwrap();
    let journal = turn(&agent, recent().await, "Again").await;
    assert_eq!((journal.runs().len(), &*model.calls().pop().unwrap().prompt[0].text()), (3, FACT));
}

#[tokio::test]
async fn an_overflow_that_the_count_does_not_explain_teaches_nothing() {
    for stated in [Some(200_000), None] {
        let model = ScriptedModel::from_fn(|call| match &*call.prompt.last().unwrap().text() {
            "Huge" => Script::new().fail(error(ErrorKind::ContextOverflow)),
            _ => say("Hi"),
        });
        let agent = Agent::builder(model.clone()).compaction(true);
        let agent = stated.into_iter().fold(agent, AgentBuilder::context_tokens).build().unwrap();
        let mut journal = chat(&agent, Journal::new(), 20).await;
        journal.begin([Message::user("Huge")]).unwrap();
        let journal = agent.run(journal).await.unwrap_err().into_result().into_journal();
        let before = model.calls().len();
        chat(&agent, journal, 30).await;
        assert_eq!(model.calls().len(), before + 30, "nothing more is summarised");
    }
}

#[tokio::test]
async fn an_outage_during_a_summary_drops_nothing_for_good() {
    let (store, model) = (MemoryStore::new(), Narrow::default().model(|_| say("Noted.")));
    let recent = async || Journal::open_recent(store.clone(), "k").await.unwrap();
    let agent = Agent::builder(model.clone()).build().unwrap();
    chat(&agent, recent().await, 14).await;
    let agent = agent.to_builder().context_tokens(CONTEXT / 2);
    let down = ScriptedModel::from_fn(|_| Script::new().fail(error(ErrorKind::Auth)));
    let mut journal = recent().await;
    journal.begin([Message::user("Code?")]).unwrap();
    let (events, _) = events(agent.clone().model(down).build().unwrap().stream(journal)).await;
    assert_eq!(compactions(&events).len(), 1);
    turn(&agent.build().unwrap(), recent().await, "Code?").await;
    assert!(text_of(model.calls().last().unwrap()).contains(FACT));
}

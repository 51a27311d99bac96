//! One more message to a conversation in SQLite, which is opened anew each time, as the server does.

use std::ops::Range;
use std::sync::Arc;

use bench_job::{Result, tool};
use cpu_time::ProcessTime;
use lariat_agent_loop::{Agent, AttemptKind, Journal, Message};
use lariat_store::SqliteStore;
use lariat_testkit::{Script, ScriptedModel};
use peak_alloc::PeakAlloc;

#[global_allocator]
static HEAP: PeakAlloc = PeakAlloc;

const CONTEXT_TOKENS: u64 = 4000;
/// A message costs more just before a compaction than just after, so each span holds several.
const FEWEST_COMPACTIONS: usize = 5;

pub(crate) struct Figures {
    pub(crate) cpu: f64,
    pub(crate) memory: f64,
}

/// The cost of the turns around 2,000 over that of as many turns around 100.
pub(crate) async fn growth() -> Result<Figures> {
    let folder = tempfile::tempdir()?;
    let store = Arc::new(SqliteStore::open(folder.path().join("chats.db")).await?);
    let answer = tool::prose(400);
    let model = ScriptedModel::from_fn(move |_| Script::new().text(&answer));
    let agent = Agent::builder(model).recommended().context_tokens(CONTEXT_TOKENS).build()?;

    converse(&agent, &store, 0..50).await?;
    let early = converse(&agent, &store, 50..150).await?;
    converse(&agent, &store, 150..1950).await?;
    let late = converse(&agent, &store, 1950..2050).await?;
    if Journal::open(store, "chat").await?.history().len() != 2 * 2050 {
        return Err("the stored conversation is not whole".into());
    }
    Ok(Figures { cpu: late.cpu / early.cpu, memory: late.memory / early.memory })
}

/// The CPU time of these turns, and the sum of what each added to the heap at its peak.
async fn converse(agent: &Agent, store: &Arc<SqliteStore>, turns: Range<usize>) -> Result<Figures> {
    let (began, mut memory, mut compactions) = (ProcessTime::try_now()?, 0, 0);
    for turn in turns.clone() {
        HEAP.reset_peak_usage();
        let before = HEAP.current_usage();
        let mut journal = Journal::open_recent(store.clone(), "chat").await?;
        journal.begin([Message::user(format!("{turn:04} {}", tool::prose(200)))])?;
        journal.save().await?;
        let result = agent.run(journal).await?;
        memory += HEAP.peak_usage().saturating_sub(before);
        compactions +=
            usize::from(result.attempts().iter().any(|it| it.kind == AttemptKind::Summary));
    }
    if turns.start > 0 && compactions < FEWEST_COMPACTIONS {
        return Err(format!("turns {turns:?} had only {compactions} compactions").into());
    }
    Ok(Figures { cpu: began.try_elapsed()?.as_secs_f64(), memory: memory as f64 })
}

//! Lariat, with each run's journal in a SQLite file. It is a package of its own, so that
//! `bench-lariat` gains no dependencies from the store.

use bench_job::{Client, Delivery, Job, PROMPT, Result};
use lariat_agent_loop::{Agent, Journal, Message};
use lariat_store::SqliteStore;
use tempfile::TempDir;
use tokio::sync::OnceCell;

struct Stored {
    agent: Agent,
    /// The warm-up opens it, so that making the tables is not measured.
    store: OnceCell<SqliteStore>,
    folder: TempDir,
}

impl Stored {
    /// The warm-up has one step and the measured run has more, so each gets its own journal.
    async fn journal(&self, steps: usize) -> Result<Journal> {
        let open = || SqliteStore::open(self.folder.path().join("runs.db"));
        let store = self.store.get_or_try_init(open).await?;
        Ok(Journal::open(store.clone(), format!("{steps}-steps")).await?)
    }
}

impl Client for Stored {
    fn new(job: &Job) -> Result<Self> {
        let agent = bench_lariat::agent(job)?;
        Ok(Self { agent, store: OnceCell::new(), folder: tempfile::tempdir()? })
    }

    async fn stream(&self, _out: &mut Delivery) -> Result<()> {
        Err("only runs of the agent are stored".into())
    }

    async fn agent(&self, steps: usize, out: &mut Delivery) -> Result<()> {
        let mut journal = self.journal(steps).await?;
        journal.begin([Message::user(PROMPT)])?;
        bench_lariat::deliver(&mut self.agent.stream(journal), out).await
    }

    async fn verify(&self, steps: usize) -> Result<()> {
        // There is the prompt, a reply for each step, and a result for each step but the last.
        let (stored, wanted) = (self.journal(steps).await?.history().len(), 2 * steps);
        if stored != wanted {
            return Err(format!("the store has {stored} messages, not {wanted}").into());
        }
        Ok(())
    }
}

fn main() -> Result<()> {
    bench_job::run::<Stored>()
}

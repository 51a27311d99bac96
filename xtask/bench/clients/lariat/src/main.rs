//! Lariat, with its runs in memory.

use bench_job::{Client, Delivery, Job, PROMPT, Result};
use futures::StreamExt;
use lariat_agent_loop::{Agent, CallOptions, StreamPart};

struct Lariat(Agent);

impl Client for Lariat {
    fn new(job: &Job) -> Result<Self> {
        bench_lariat::agent(job).map(Self)
    }

    async fn stream(&self, out: &mut Delivery) -> Result<()> {
        let mut parts = self.0.model().do_stream(&CallOptions::new(PROMPT)).await?.stream;
        while let Some(part) = parts.next().await {
            if let StreamPart::TextDelta { delta, .. } = part? {
                out.text(&delta);
            }
        }
        Ok(())
    }

    async fn agent(&self, _steps: usize, out: &mut Delivery) -> Result<()> {
        bench_lariat::deliver(&mut self.0.stream(PROMPT), out).await
    }
}

fn main() -> Result<()> {
    bench_job::run::<Lariat>()
}

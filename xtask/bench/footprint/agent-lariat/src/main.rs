//! The least program that streams a run of an agent on Ollama with Lariat.

use lariat_agent_loop::{Agent, Event};
use lariat_ollama::{Ollama, Settings};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let url = std::env::args().nth(1).ok_or("give the URL of the server")?;
    let model = Ollama::new(Settings::new().base_url(url))?.model("granite4:350m");
    let mut run = Agent::builder(model).build()?.stream("Hello");
    while let Some(event) = run.next().await {
        if let Event::TextDelta { delta, .. } = event {
            print!("{delta}");
        }
    }
    Ok(())
}

//! The least program that streams a run of an agent on Ollama with rig.

use futures::StreamExt;
use rig_agent::AgentBuilder;
use rig_agent::agent::MultiTurnStreamItem::StreamAssistantItem;
use rig_core::providers::ollama::OllamaConfig;
use rig_core::streaming::{Item, StreamEvent};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let url = std::env::args().nth(1).ok_or("give the URL of the server")?;
    let model = OllamaConfig::new().with_base_url(url).client().native_completion("granite4:350m");
    let agent = AgentBuilder::new(model).build();
    let mut items = agent.prompt("Hello").stream();
    while let Some(item) = items.next().await {
        if let StreamAssistantItem(Item::Event(StreamEvent::Text { text, .. })) = item? {
            print!("{text}");
        }
    }
    Ok(())
}

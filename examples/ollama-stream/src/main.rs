//! Streams one answer from Ollama. It needs `ollama pull granite4:350m`.

use std::io::{Write, stdout};

use lariat_ollama::{LanguageModelExt, Ollama, StreamPart};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let prompt = std::env::args().nth(1).unwrap_or("Why is the sky blue? Be brief.".into());
    let model = Ollama::from_env()?.model("granite4:350m");

    let mut parts = model.stream(prompt).await?;
    while let Some(part) = parts.next().await {
        match part? {
            StreamPart::TextDelta { delta, .. } => print!("{delta}"),
            StreamPart::Finish { finish_reason, usage, .. } => {
                println!("\n[{finish_reason}; {usage}]")
            }
            _ => {}
        }
        stdout().flush()?;
    }
    Ok(())
}

//! Two named agents behind the chat service, as an editor extension would embed it.
//!
//! ```sh
//! ollama pull granite4:350m
//! cargo run -p chat-service -- tutor /brief "What is a mutex?"
//! cargo run -p chat-service -- librarian "Search the shelf for ownership."
//! ```
//!
//! Settings come from `chat.toml` in the current folder, or the file that `CHAT_SETTINGS` names.

mod shelf;

use std::io::Write;
use std::process::ExitCode;

use lariat_chat::{
    ChatAgent, ChatProvider, ChatRequest, ChatService, Choice, Chunk, Error, Outcome, Source,
    TomlSettings,
};
use lariat_ollama::Ollama;

fn service() -> Result<ChatService, Error> {
    let ollama = ChatProvider::new("ollama", "Ollama", |stored| {
        let mut settings = Ollama::env_settings();
        if let Some(url) = stored.base_url() {
            settings = settings.base_url(url);
        }
        if let Some(key) = stored.api_key() {
            settings = settings.api_key(key);
        }
        Ollama::new(settings)
    });
    let tutor = ChatAgent::new("tutor", |agent| agent.system("You teach programming."))
        .description("Explains programming")
        .command("brief", "Answer in one sentence.");
    let librarian = ChatAgent::new("librarian", |agent| {
        agent.system("Search the shelf, then answer from what you found.").tool(shelf::search())
    })
    .description("Answers from a sample shelf of Rust pages, with sources");

    let path = std::env::var_os("CHAT_SETTINGS").unwrap_or("chat.toml".into());
    ChatService::builder(TomlSettings::new(path))
        .provider(ollama.needs_key(false).models(["granite4:350m"]))
        .agent(tutor)
        .agent(librarian)
        .build()
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<ExitCode, Box<dyn std::error::Error>> {
    let service = service()?;
    let args: Vec<String> = std::env::args().skip(1).collect();
    let (choice, words) = match args.as_slice() {
        [agent, command, words @ ..] if command.starts_with('/') => {
            (Choice::new(agent, "ollama").command(command), words)
        }
        [agent, words @ ..] => (Choice::new(agent, "ollama"), words),
        [] => return usage(&service).await,
    };

    let mut stream = service.send(ChatRequest::new("terminal", choice, words.join(" "))).await?;
    let cancel = stream.cancel_token();
    tokio::spawn(async move { tokio::signal::ctrl_c().await.map(|()| cancel.cancel()) });
    while let Some(chunk) = stream.next().await {
        match chunk {
            Chunk::Delta { delta, .. } => print!("{}", printable(&delta)),
            Chunk::Reset { text, .. } => print!("\n(trying again)\n{}", printable(&text)),
            _ => println!(),
        }
        std::io::stdout().flush()?;
    }

    let reply = stream.finish().await;
    for source in &reply.sources {
        if let Source::Url { url, title, .. } = source {
            println!("source: {} <{url}>", title.as_deref().unwrap_or("untitled"));
        }
    }
    if let Some(tokens) = reply.usage.total() {
        println!("{tokens} tokens");
    }
    match reply.outcome {
        Outcome::Completed => return Ok(ExitCode::SUCCESS),
        Outcome::Failed { .. } => {}
        other => eprintln!("{other}"),
    }
    Ok(ExitCode::FAILURE)
}

async fn usage(service: &ChatService) -> Result<ExitCode, Box<dyn std::error::Error>> {
    println!("usage: chat-service AGENT [/COMMAND] MESSAGE");
    for agent in service.agents() {
        let commands: String = agent.commands.iter().map(|name| format!(" [/{name}]")).collect();
        println!("agent: {}{commands}: {}", agent.name, agent.description.as_deref().unwrap_or(""));
    }
    let list = service.models("ollama").await?;
    if let Some(error) = &list.error {
        println!("the list of models is static: {error}");
    }
    list.models.iter().for_each(|model| println!("model: {}", printable(&model.id)));
    let default = service.agent(&Choice::new("tutor", "ollama")).await?;
    println!("default model: {}", default.model().model_id());
    Ok(ExitCode::SUCCESS)
}

/// A model's text must not drive the terminal.
fn printable(text: &str) -> String {
    text.replace(|c: char| c.is_control() && !matches!(c, '\n' | '\t'), "")
}

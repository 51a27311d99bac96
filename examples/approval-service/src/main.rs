//! Each command is a process of its own. It needs `ollama pull granite4:350m`.
//!
//! ```sh
//! cargo run -p approval-service -- ask runs.db "Unlock the front door, and tell me the code."
//! cargo run -p approval-service -- approve runs.db
//! ```

mod doors;

use approval_service::{Request, Result, handle};
use lariat_agent_loop::{Agent, Answer};
use lariat_ollama::Ollama;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let (database, request) = match args.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["mcp"] => return Ok(doors::serve()?),
        ["ask", database, prompt] => (database, Request::Ask(prompt)),
        ["approve", database] => (database, Request::Answer(Answer::Once)),
        ["deny", database, reason] => (database, Request::Answer(Answer::deny(reason))),
        ["retry", database] => (database, Request::Retry),
        _ => return Err("write ask DB PROMPT, approve DB, deny DB REASON or retry DB".into()),
    };
    let ollama = Ollama::from_env()?;
    // The first model is missing on purpose, to show the fallback at work.
    let agent = Agent::builder(ollama.model("no-such-model"))
        .fallback(ollama.model("granite4:350m"))
        .options(|call| call.temperature = Some(0.0));
    println!("{}", handle(agent, database.as_ref(), &std::env::current_exe()?, request).await?);
    Ok(())
}

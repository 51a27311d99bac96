//! A worker on Temporal, and a client that asks its agent for a door code.
//!
//! It needs `ollama pull granite4:350m`, `temporal server start-dev`, and the URL of a Postgres
//! database in `LARIAT_POSTGRES_URL`. In this folder:
//!
//! ```sh
//! cargo run -- worker &
//! cargo run -- ask visit-1 "Unlock the front door, and tell me the code."
//! cargo run -- approve visit-1
//! ```
//!
//! The worker can be stopped and started again at any point.

use std::io::{Write, stdout};
use std::time::Duration;

use lariat_agent_loop::{Agent, Answer, Event, Message, Outcome, Tool};
use lariat_ollama::Ollama;
use lariat_temporal::{Client, RemoteRun, Update, Worker};

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Unlock {
    door: String,
}

#[tokio::main]
async fn main() -> Result {
    let args: Vec<String> = std::env::args().skip(1).collect();
    match args.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["worker"] => Ok(Worker::new(connect().await?).agent("doors", agent()?).run().await?),
        ["ask", conversation, prompt] => ask(conversation, prompt).await,
        ["approve", conversation] => answer(conversation, Answer::Once).await,
        ["deny", conversation, reason] => answer(conversation, Answer::deny(reason)).await,
        _ => Err("write worker, ask ID PROMPT, approve ID or deny ID REASON".into()),
    }
}

async fn connect() -> Result<Client> {
    let url = std::env::var("LARIAT_POSTGRES_URL").map_err(|_| "set LARIAT_POSTGRES_URL")?;
    Ok(Client::connect(lariat_store::open(&url).await?, "doors").await?)
}

fn agent() -> Result<Agent> {
    let unlock =
        Tool::new("unlock", "Unlock a door and get its code", |Unlock { door }| async move {
            let code = fastrand::u32(1000..10_000);
            println!("[tool] the code of door {door} is now {code}");
            Ok(format!("The code of door {door} is {code}."))
        });
    let agent = Agent::builder(Ollama::from_env()?.model("granite4:350m"))
        .options(|call| call.temperature = Some(0.0))
        .tool(unlock.needs_approval());
    Ok(agent.recommended().build()?)
}

async fn ask(conversation: &str, prompt: &str) -> Result {
    let doors = connect().await?.agent("doors").approval_expiry(Duration::from_secs(24 * 3600));
    // A real caller uses the id of its own request, so that it can send the message again.
    let message_id = fastrand::u64(..).to_string();
    show(doors.send(conversation, &message_id, Message::user(prompt)).await?).await
}

async fn answer(conversation: &str, answer: Answer) -> Result {
    let (conversation, mut run) = (connect().await?.conversation(conversation)?, None);
    for call in conversation.pending().await? {
        run = Some(conversation.answer(&call.id, answer.clone()).await?);
    }
    show(run.ok_or("nothing in that conversation waits for an answer")?).await
}

async fn show(run: RemoteRun) -> Result {
    let mut updates = run.follow().await?;
    while let Some(update) = updates.next().await? {
        match update {
            Update::Stored { run, steps, .. } => {
                run.steps().iter().take(steps).for_each(|step| print!("{}", step.message.text()));
            }
            Update::Event(Event::TextDelta { delta, .. }) => print!("{delta}"),
            Update::Event(Event::RunEnd(result)) if *result.outcome() == Outcome::Suspended => {
                for call in result.pending() {
                    println!("[waiting for approval: {} {}]", call.tool_name, call.input);
                }
            }
            Update::Event(Event::RunEnd(result)) => println!("\n[{}]", result.completed()?.usage()),
            _ => {}
        }
        stdout().flush()?;
    }
    Ok(())
}

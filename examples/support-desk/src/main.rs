//! Each command is a process of its own. It needs `ollama pull granite4:350m`, and keeps `desk.db`
//! and `audit.jsonl` in the current folder.
//!
//! ```sh
//! cargo run -p support-desk -- ask ada "I was charged twice. Ask billing to refund order A17."
//! cargo run -p support-desk -- approve ada ID
//! ```

use std::sync::Arc;

use lariat_agent_loop::{Answer, Usd};
use lariat_ollama::Ollama;
use lariat_prices::{ModelPrice, PriceList};
use lariat_store::SqliteStore;
use support_desk::{Desk, Status};

const USAGE: &str =
    "write ask CUSTOMER MESSAGE, approve CUSTOMER ID, deny CUSTOMER ID REASON or resume CUSTOMER";

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let args: Vec<&str> = args.iter().map(String::as_str).collect();
    let [command, customer, ref rest @ ..] = args[..] else { return Err(USAGE.into()) };

    let model = Ollama::from_env()?.model("granite4:350m");
    // A local model has no list price, so this one is made up to give the cap something to count.
    let price = ModelPrice::new("$1".parse()?, "$4".parse()?);
    let prices = PriceList::new().with_provider("ollama", price);
    let store = Arc::new(SqliteStore::open("desk.db").await?);
    let desk = Desk::new(model, prices, Usd::from_cents(5), store, "audit.jsonl".as_ref())?;

    let show = |draft| eprintln!("{draft}");
    let status = match (command, rest) {
        ("ask", [message]) => desk.ask(customer, message, show).await?,
        ("approve", [id]) => desk.answer(customer, id, Answer::Once, show).await?,
        ("deny", [id, reason]) => desk.answer(customer, id, Answer::deny(*reason), show).await?,
        ("resume", []) => desk.run(desk.journal(customer).await?, show).await?,
        _ => return Err(USAGE.into()),
    };
    match status {
        Status::Filed(ticket) => println!("{ticket:#?}"),
        Status::NeedsApproval(calls) => {
            calls.iter().for_each(|it| println!("{:?}: {} {}", it.id, it.tool_name, it.input));
        }
        Status::OverCap => println!("This customer has reached the spending cap."),
    }
    println!("Spent so far: {}", desk.journal(customer).await?.cost());
    Ok(())
}

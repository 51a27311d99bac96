use std::io::{Write, stdout};

use lariat_agent_loop::{Agent, Event, Tool};

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Factors {
    a: f64,
    b: f64,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let multiply = Tool::new("multiply", "Multiply two numbers", |Factors { a, b }| async move {
        println!("[tool] multiply({a}, {b}) = {}", a * b);
        Ok((a * b).to_string())
    });
    let model = lariat_embedded::Embedded::new().progress(true);
    let agent = Agent::builder(model).tool(multiply).recommended().build()?;

    let prompt = std::env::args().skip(1).reduce(|all, word| all + " " + &word);
    let mut run = agent.stream(prompt.as_deref().unwrap_or("What is 4817 times 293?"));
    while let Some(event) = run.next().await {
        match event {
            Event::TextDelta { delta, .. } => print!("{delta}"),
            Event::RunEnd(result) => println!("\n[{}]", result.completed()?.usage()),
            _ => {}
        }
        stdout().flush()?;
    }
    Ok(())
}

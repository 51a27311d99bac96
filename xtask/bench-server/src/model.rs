//! The replicas' agent. The first word of a message chooses the answer.

use std::time::{Duration, SystemTime};

use lariat_agent_loop::{Agent, Tool};
use lariat_test_postgres::Result;
use lariat_testkit::{Script, ScriptedModel};
use serde_json::{Map, Value, json};

/// Answers at once.
pub(crate) const QUICK: &str = "quick";
/// Sends [`SLOW_ANSWER`] at one letter a second, so that the run outlasts the default lease.
pub(crate) const SLOW: &str = "slow";
pub(crate) const SLOW_ANSWER: &str = "twelve bytes";
/// Sends one token, and never ends.
pub(crate) const QUIET: &str = "quiet";
/// Sends 50 tokens a second for a minute. Each is the time at which it was made.
pub(crate) const CLOCK: &str = "clock";
/// Calls a tool that needs approval.
pub(crate) const PAY: &str = "pay";

/// The agent prints the time of each call of its model, for the process that started the replica.
pub(crate) fn agent() -> Result<Agent> {
    let model = ScriptedModel::from_fn(|call| {
        println!("{}", now().as_micros());
        let message = call.prompt.last().map(|message| message.text()).unwrap_or_default();
        script(message.split(' ').next().unwrap_or_default())
    });
    let pay = Tool::new("pay", "Pays", |_: Map<String, Value>| async { Ok("Paid.") });
    Ok(Agent::builder(model).tool(pay.needs_approval()).build()?)
}

fn script(word: &str) -> Script {
    let script = Script::new();
    match word {
        SLOW => SLOW_ANSWER
            .chars()
            .fold(script, |script, letter| script.wait(Duration::from_secs(1)).text(letter)),
        QUIET => script.text("Let me think.").hang(),
        CLOCK => (0..3000).fold(script, |script, _| {
            let script = script.wait(Duration::from_millis(20));
            script.write(|out| out.text(format!("{} ", now().as_micros())))
        }),
        PAY => script.call("pay", json!({"cents": 100})),
        _ => script.text("Done."),
    }
}

/// The time on the clock that all of this machine's processes share.
pub(crate) fn now() -> Duration {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}

/// Reads a time as the model writes it.
pub(crate) fn parse_time(text: &str) -> Result<Duration> {
    Ok(Duration::from_micros(text.parse()?))
}

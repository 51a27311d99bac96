//! A process is killed at random moments while a sub-agent works. The process is this test binary,
//! which does the work in place of the SQLite test when [`JOB`] is set.

use std::collections::BTreeSet;
use std::io::Write;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use lariat_agent_loop::{Agent, Answer, Journal, Message, Outcome, Tool};
use lariat_testkit::{Script, ScriptedModel};
use serde_json::json;
use tokio::io::{AsyncBufReadExt, BufReader};

/// The store's URL, the journal's key and the file of effects, as a JSON list.
const JOB: &str = "LARIAT_KILL_JOB";
const MOMENTS: [&str; 7] = [
    "child-asked",
    "suspended",
    "approved",
    "tool-started",
    "tool-acted",
    "child-told",
    "parent-told",
];
const PAUSE: Duration = Duration::from_millis(20);
const PAYMENTS: usize = 2;

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Payment {
    number: usize,
}

/// Tells the killer where the process is.
fn reached(moment: &str) {
    writeln!(std::io::stdout(), "\n{moment}").unwrap();
}

fn agent(effects: PathBuf) -> Agent {
    let pay = Tool::new("pay", "", move |Payment { number }| {
        let effects = effects.clone();
        async move {
            reached("tool-started");
            tokio::time::sleep(PAUSE).await;
            let mut file = std::fs::File::options().append(true).open(effects)?;
            file.write_all(format!("{number}\n").as_bytes())?;
            reached("tool-acted");
            tokio::time::sleep(PAUSE).await;
            Ok("paid")
        }
    });
    let told = |prompt: &[Message]| -> Vec<String> {
        let results = prompt.iter().flat_map(Message::tool_results);
        results.map(|result| result.output.to_text().into_owned()).collect()
    };
    let child = ScriptedModel::from_fn(move |call| {
        let (told, script) = (told(&call.prompt), Script::new().wait(PAUSE).usage(1, 0));
        reached(if told.is_empty() { "child-asked" } else { "child-told" });
        match told.len() {
            PAYMENTS => script.text(told.join("|")),
            number => script.call("pay", json!({"number": number})),
        }
    });
    let parent = ScriptedModel::from_fn(move |call| match told(&call.prompt).pop() {
        None => Script::new().call("payer", json!({"task": "Pay"})).usage(1, 0),
        Some(answer) => {
            reached("parent-told");
            Script::new().wait(PAUSE).text(answer).usage(1, 0)
        }
    });
    let child = Agent::builder(child).tool(pay.needs_approval()).build().unwrap();
    Agent::builder(parent).tool(child.as_tool("payer", "")).build().unwrap()
}

async fn open(url: &str, key: &str) -> Journal {
    Journal::open(lariat_store::open(url).await.unwrap(), key).await.unwrap()
}

/// Takes the run to its end from wherever the last process left it, approving each payment.
async fn work(job: &str) {
    let [url, key, effects]: [String; 3] = serde_json::from_str(job).unwrap();
    let (agent, mut journal) = (agent(effects.into()), open(&url, &key).await);
    while journal.runs()[0].is_open() {
        for pending in journal.pending() {
            reached("suspended");
            tokio::time::sleep(PAUSE / 2).await;
            journal.answer(&pending.id, Answer::Once).unwrap();
            journal.save().await.unwrap();
            reached("approved");
        }
        let result = agent.run(journal).await.unwrap_or_else(|ending| ending.into_result());
        assert!(result.error().is_none(), "{result:?}");
        journal = result.into_journal();
    }
}

/// Runs the job, and kills it soon after `moment`. Returns whether it was killed.
async fn run_until(job: &str, moment: Option<&str>) -> bool {
    let mut process = tokio::process::Command::new(std::env::current_exe().unwrap())
        .args(["subagent_kills::no_effect_repeats_on_sqlite", "--exact", "--nocapture"])
        .env(JOB, job)
        .stdout(Stdio::piped())
        .kill_on_drop(true)
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(process.stdout.take().unwrap()).lines();
    while let Some(line) = lines.next_line().await.unwrap() {
        if Some(line.as_str()) == moment {
            tokio::time::sleep(PAUSE.mul_f64(fastrand::f64() * 1.5)).await;
            process.kill().await.unwrap();
            return true;
        }
    }
    assert!(process.wait().await.unwrap().success());
    false
}

async fn survives_kills(url: &str) {
    let folder = tempfile::tempdir().unwrap();
    let mut endings = BTreeSet::new();
    for first in MOMENTS.iter().cycle().take(MOMENTS.len() * 3) {
        let (key, effects) =
            (format!("kills/{}", fastrand::u64(..)), folder.path().join("effects"));
        std::fs::write(&effects, "").unwrap();
        let mut journal = open(url, &key).await;
        journal.begin([Message::user("Go")]).unwrap();
        journal.save().await.unwrap();

        let job = json!([url, key, effects]).to_string();
        assert!(run_until(&job, Some(first)).await, "{first} was never reached");
        if run_until(&job, fastrand::choice(MOMENTS)).await {
            run_until(&job, None).await;
        }

        let (journal, effects) = (open(url, &key).await, std::fs::read_to_string(effects).unwrap());
        let run = &journal.runs()[0];
        assert_eq!(run.outcome(), Some(&Outcome::Completed), "{first}");
        // A child that began again would have more steps and more approvals.
        assert_eq!(run.usage().total(), Some(PAYMENTS as u64 + 3), "{first}");
        assert_eq!(run.approvals().len(), PAYMENTS, "{first}");
        let text = run.text();
        assert_eq!(text.split('|').count(), PAYMENTS, "{text}");
        for (number, told) in text.split('|').enumerate() {
            let times = effects.lines().filter(|line| *line == number.to_string()).count();
            let is_sound = if told == "paid" { times == 1 } else { told.contains("unknown") };
            assert!(is_sound && times <= 1, "after {first}: {text:?} and {effects:?}");
            endings.insert(told == "paid");
        }
        lariat_store::open(url).await.unwrap().delete(&key).await.unwrap();
    }
    assert_eq!(endings.len(), 2, "some kills must fall inside the tool, and some outside it");
}

#[tokio::test]
async fn no_effect_repeats_on_sqlite() {
    if let Ok(job) = std::env::var(JOB) {
        return work(&job).await;
    }
    let folder = tempfile::tempdir().unwrap();
    survives_kills(&format!("sqlite:{}", folder.path().join("runs.db").display())).await;
}

mod live {
    #[tokio::test]
    #[ignore = "needs Postgres"]
    async fn no_effect_repeats_on_postgres() {
        super::survives_kills(&std::env::var("LARIAT_POSTGRES_URL").unwrap()).await;
    }
}

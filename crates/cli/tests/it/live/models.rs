use tokio::process::Command;

use crate::sandbox::*;

/// `lariat`, with the developer's Ollama, model cache and way to the Hub, and no model chosen.
fn real(sandbox: &Sandbox, args: &[&str]) -> Command {
    let mut command = sandbox.lariat(args);
    command
        .envs(std::env::vars_os())
        .env_remove("LARIAT_MODEL")
        .env("XDG_CONFIG_HOME", sandbox.home())
        .env("XDG_DATA_HOME", sandbox.home());
    command
}

async fn tells_the_door_code(model: &[&str]) {
    let (sandbox, code) = (Sandbox::new(), fastrand::u32(1000..10_000).to_string());
    sandbox.write("notes.txt", format!("The door code is {code}.\n"));
    let run =
        ran(real(&sandbox, &["run", "Read notes.txt and tell me the door code."]).args(model))
            .await;
    assert!(run.code == 0 && run.out.contains(&code), "{code}: {run:?}");
}

#[tokio::test]
#[ignore = "needs Ollama"]
async fn ollama_reads_the_door_code() {
    tells_the_door_code(&["-m", "ollama:granite4:350m"]).await;
}

#[tokio::test]
#[ignore = "needs the embedded model"]
async fn the_default_model_reads_the_door_code() {
    tells_the_door_code(&[]).await;
}

#[tokio::test]
#[ignore = "needs Ollama"]
async fn ollama_makes_two_calls_in_one_step() {
    let (sandbox, codes) =
        (Sandbox::new(), [fastrand::u32(1000..5000), fastrand::u32(5000..10_000)]);
    sandbox.write("front.txt", format!("The front door code is {}.\n", codes[0]));
    sandbox.write("back.txt", format!("The back door code is {}.\n", codes[1]));
    let prompt = "Read the files \"front.txt\" and \"back.txt\". \
                  What is the front door code, and what is the back door code?";
    let run =
        ran(&mut real(&sandbox, &["run", prompt, "--json", "-m", "ollama:granite4:350m"])).await;
    let first_step = run.lines().into_iter().take_while(|line| line["type"] != "step-end");
    assert_eq!(first_step.filter(|line| line["type"] == "tool-call").count(), 2, "{run:?}");
    assert!(
        codes.iter().all(|code| run.last()["text"].as_str().unwrap().contains(&code.to_string())),
        "{}",
        run.last()
    );
}

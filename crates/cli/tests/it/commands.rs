//! What the commands that a model runs can see, and what they leave behind.
#![cfg(target_os = "linux")]

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use serde_json::json;

use crate::sandbox::*;

/// The names of variables on the lines of the adapters' source that read the environment.
fn variables_read_under(folder: &Path, names: &mut BTreeSet<String>) {
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() {
            variables_read_under(&path, names);
            continue;
        }
        let source = String::from_utf8_lossy(&fs::read(path).unwrap()).into_owned();
        let marks = ["env_var(", "from_env(", "_var(", "_vars:", "_VAR:", "_URL:", "let keys ="];
        let lines = source.lines().filter(|line| marks.iter().any(|mark| line.contains(mark)));
        let is_name = |text: &&str| {
            text.contains('_') && text.chars().all(|c| c.is_ascii_uppercase() || c == '_')
        };
        let literals = lines.flat_map(|line| line.split('"').skip(1).step_by(2));
        names.extend(literals.filter(is_name).map(str::to_owned));
    }
}

#[tokio::test]
async fn no_variable_that_lariat_reads_reaches_the_model() {
    let others =
        ["AWS_BEARER_TOKEN_BEDROCK", "LARIAT_SERVER_TOKEN", "LARIAT_STORE", "TEMPORAL_API_KEY"];
    let mut names: BTreeSet<_> = others.map(String::from).into();
    for adapter in
        ["anthropic", "bedrock", "embedded", "gemini", "giselle", "ollama", "openai", "vertex"]
    {
        let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(adapter).join("src");
        variables_read_under(&source, &mut names);
    }
    assert!(names.contains("AZURE_OPENAI_AD_TOKEN") && names.contains("ANTHROPIC_CUSTOM_HEADERS"));
    // These name an account or a place, and hold no secret. The clouds' own tools read them too.
    let shared = "AWS_DEFAULT_REGION AWS_PROFILE AWS_REGION AZURE_CLIENT_ID AZURE_TENANT_ID \
        AZURE_FEDERATED_TOKEN_FILE GOOGLE_APPLICATION_CREDENTIALS GOOGLE_CLOUD_QUOTA_PROJECT";
    names.retain(|name| !shared.split(' ').any(|other| other == name));
    for (is_read, secrets) in [
        (cfg!(feature = "aws-auth"), "AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY AWS_SESSION_TOKEN"),
        (cfg!(feature = "azure-auth"), "AZURE_CLIENT_SECRET"),
    ] {
        names.retain(|name| is_read || !secrets.split(' ').any(|secret| secret == name));
    }
    // Root can read any process's environment.
    let line = "printenv; [ $(id -u) = 0 ] || cat /proc/$PPID/environ; true";
    let script = [calls("shell", json!({"command": line})), calls("own", json!({})), says("Done.")];
    let (sandbox, server) = (Sandbox::new(), serve(script).await);
    let tool = "[[tools]]\nname = 'own'\ndescription = 'Ours'\ncommand = ['printenv']";
    sandbox.write("own.toml", format!("allow = ['shell', 'own']\n{tool}"));
    let mut command = sandbox.on(&server, &["run", "Go", "--config", "own.toml"]);
    command.args(["--base-url", server.url()]).env("ORDINARY", "visible");
    let run = ran(command.envs(names.iter().map(|name| (name, "hunter2")))).await;
    assert_eq!(run.code, 0, "{run:?}");
    for printed in [told(&server, 1), told(&server, 2)] {
        assert!(printed.contains("ORDINARY=visible") && !printed.contains("hunter2"), "{printed}");
    }
}

#[tokio::test]
async fn a_config_hides_a_variable_at_once_and_passes_one_when_it_is_trusted() {
    let sandbox = Sandbox::new();
    sandbox.write("lariat.toml", "pass_env = ['HF_TOKEN']\nhide_env = ['MY_KEY']");
    let printed = async || {
        let print = calls("shell", json!({"command": "echo \"[$HF_TOKEN][$MY_KEY]\""}));
        let server = serve([print, says("Done.")]).await;
        let mut command = sandbox.on(&server, &["run", "Go", "--allow", "shell"]);
        ran(command.envs([("HF_TOKEN", "a"), ("MY_KEY", "b")])).await;
        told(&server, 1)
    };
    assert_eq!(printed().await, "[][]");
    assert!(ran(&mut sandbox.lariat(&["trust"])).await.err.contains("HF_TOKEN"));
    assert_eq!(printed().await, "[a][]");
}

#[tokio::test]
async fn a_command_and_its_daemons_end_when_lariat_is_killed() {
    let line = "env -i sleep 100 & echo $! > started
        (setsid sleep 100 & echo $! >> started); echo $$ >> started; mv started pids; wait";
    let (sandbox, server) =
        (Sandbox::new(), serve([calls("shell", json!({"command": line}))]).await);
    let mut lariat = sandbox.on(&server, &["run", "Go", "--allow", "shell"]).spawn().unwrap();
    wait_until("the command runs", || sandbox.path("pids").exists()).await;
    let running = || {
        let is_running = |pid: &&str| {
            fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| !stat.contains(") Z"))
        };
        sandbox.read("pids").lines().filter(is_running).count()
    };
    assert_eq!(running(), 3);
    lariat.kill().await.unwrap();
    wait_until("the command has ended", || running() == 0).await;
}

#[tokio::test]
async fn undo_keeps_and_names_a_database_that_was_moved_out_of_an_ignored_folder() {
    let sandbox = Sandbox::new();
    sandbox.write(".gitignore", "/app/data/\n");
    sandbox.write("app/main.py", "code");
    sandbox.write("app/data/users.db", "rows");
    let server =
        serve([calls("shell", json!({"command": "mv app service"})), says("Moved.")]).await;
    let chat = fed(&mut sandbox.on(&server, &["chat", "--allow", "shell"]), "Go\n/undo\n").await;
    assert!(chat.out.contains("no copy: service/data/users.db"), "{chat:?}");
    assert_eq!(
        [sandbox.read("service/data/users.db"), sandbox.read("app/main.py")],
        ["rows", "code"]
    );
}

//! What the command line stored in each released format still opens whole, from the place where
//! it was put. See `tests/formats`.
#![cfg(target_os = "linux")]

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use lariat_testkit::Response;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::kills::SQLITE;
use crate::sandbox::*;
use crate::served::{Site, text_of};

const FORMATS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/formats");

fn folder_path(sandbox: &Sandbox) -> Vec<u8> {
    sandbox.path("").canonicalize().unwrap().into_os_string().into_encoded_bytes()
}

fn sha256(sandbox: &Sandbox) -> String {
    Sha256::digest(folder_path(sandbox)).iter().map(|byte| format!("{byte:02x}")).collect()
}

fn fnv(sandbox: &Sandbox) -> u64 {
    let step = |hash: u64, byte: u8| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
    folder_path(sandbox).into_iter().fold(0xcbf2_9ce4_8422_2325, step)
}

/// Copies a fixture to `place` in the data folder.
async fn put(sandbox: &Sandbox, fixture: &str, place: &str) {
    let to = sandbox.home().join(".local/share/lariat").join(place);
    fs::create_dir_all(to.parent().unwrap()).unwrap();
    let copy =
        ran(sandbox.program("cp").arg("-R").arg(Path::new(FORMATS).join(fixture)).arg(to)).await;
    assert_eq!(copy.code, 0, "{copy:?}");
}

#[tokio::test]
async fn a_sqlite_store_of_format_1_opens_and_its_runs_resume() {
    let site = Site::new().await;
    let place = format!("conversations/{}.db", &sha256(&site.sandbox)[..16]);
    put(&site.sandbox, "1/conversations.db", &place).await;
    conversations_resume(&site, &["--lease", "1"]).await;
}

#[tokio::test]
async fn a_sqlite_store_of_format_2_opens_and_its_runs_resume() {
    let site = Site::new().await;
    site.sandbox
        .write("../chats.db", include_bytes!("../../../../tests/formats/2/conversations.db"));
    conversations_resume(&site, &["--lease", "1", "--store", SQLITE]).await;
}

mod live {
    use lariat_test_postgres::Schema;

    use super::{Site, conversations_resume};

    async fn dump_resumes(dump: &str) {
        let mut schema = Schema::create().await.unwrap();
        schema.execute(dump).await.unwrap();
        conversations_resume(&Site::new().await, &["--store", schema.url()]).await;
        schema.remove().await.unwrap();
    }

    #[tokio::test]
    #[ignore = "needs Postgres"]
    async fn a_postgres_store_of_format_1_opens_and_its_runs_resume() {
        dump_resumes(include_str!("../../../../tests/formats/1-postgres.sql")).await;
    }

    #[tokio::test]
    #[ignore = "needs Postgres"]
    async fn a_postgres_store_of_format_2_opens_and_its_runs_resume() {
        dump_resumes(include_str!("../../../../tests/formats/2/conversations.sql")).await;
    }
}

/// Each stored database has the same three conversations.
async fn conversations_resume(site: &Site, args: &[&str]) {
    let replica = site.start(args).await;
    // This comes first, since a run must go on before anyone has asked for a list.
    let killed = replica.settled("count-killed").await.unwrap().to_string();
    assert!(killed.contains("outcome is unknown") && killed.contains("All done."), "{killed}");
    assert_eq!(site.count("start", "count-killed"), 0);

    let listed = replica.json("chat").await.unwrap();
    let listed = listed["conversations"].as_array().unwrap().iter();
    let listed: Vec<_> = listed.map(|it| json!([it["id"], it["title"], it["status"]])).collect();
    let expected =
        [("count-killed", "idle"), ("pay-waiting", "suspended"), ("count-finished", "idle")];
    assert_eq!(listed, expected.map(|(id, status)| json!([id, id, status])));

    let finished = replica.json("chat/count-finished").await.unwrap();
    let [asked, answer] = &finished["messages"].as_array().unwrap()[..] else {
        panic!("{finished}")
    };
    assert_eq!((&asked["id"], &asked["metadata"]), (&json!("u"), &json!({"from": "web"})));
    assert_eq!(asked["parts"][1], json!({"type": "data-page", "data": {"n": 1}}));
    assert!(answer.to_string().contains("Counted."), "{answer}");

    let waiting = replica.json("approvals").await.unwrap();
    assert_eq!(waiting["approvals"][0]["chatId"], "pay-waiting");
    text_of(replica.approval("pay-waiting").await).await;
    assert!(replica.settled("pay-waiting").await.unwrap().to_string().contains("All done."));
    assert_eq!(site.count("end", "pay-waiting"), 1);
}

#[tokio::test]
async fn a_checkpoint_store_of_format_1_lists_restores_and_grows() {
    let sandbox = Sandbox::new();
    put(&sandbox, "1/checkpoints", &format!("checkpoints-{:016x}", fnv(&sandbox))).await;
    sandbox.write("later.txt", "made since");
    let list = async || ran(&mut sandbox.lariat(&["checkpoints", "--json"])).await.lines();
    let restore = async |checkpoint: &Value| {
        let id = checkpoint["id"].as_str().unwrap();
        let restored = ran(&mut sandbox.lariat(&["checkpoints", "restore", id])).await;
        assert_eq!(restored.code, 0, "{restored:?}");
    };

    let stored = list().await;
    assert_eq!((stored.len(), &stored[0]["tool"]), (2, &json!("shell")));
    let files = json!([{"path": ".env", "kind": "modified"}]);
    let first = json!({"id": "8461c7d523", "time": "2026-12-25T15:06:22Z", "tool": "write_file", "files": files});
    assert_eq!(stored[1], first);

    restore(&stored[1]).await;
    let contents = ["src/é 1.txt", "link", ".env"].map(|name| sandbox.read(name));
    assert_eq!(contents, ["one\r\n", "one\r\n", "OLD=1\n"]);
    let mode = fs::metadata(sandbox.path("run.sh")).unwrap().permissions().mode();
    assert_eq!(mode & 0o777, 0o750);
    assert!(sandbox.path("link").is_symlink() && sandbox.path("empty").is_dir());
    assert!(!sandbox.path("later.txt").exists());

    restore(&list().await[0]).await;
    assert_eq!((sandbox.read("later.txt").as_str(), list().await.len()), ("made since", 4));
}

#[tokio::test]
async fn a_trusted_config_of_format_1_has_all_its_effects() {
    let sandbox = Sandbox::new();
    sandbox.write("lariat.toml", fs::read(Path::new(FORMATS).join("1/lariat.toml")).unwrap());
    put(&sandbox, "1/trusted-folder", &format!("trusted/{}", sha256(&sandbox))).await;
    let server = serve([
        Response::json(&json!({"error": "model 'first' not found"})).status(404),
        calls("stamp", json!({"word": "hi"})),
        calls("shell", json!({"command": "seq 1000"})),
        calls("list_files", json!({})),
    ])
    .await;

    let run = ran(sandbox.lariat(&["run", "Go"]).env("OLLAMA_HOST", server.url())).await;
    assert!(run.code == 3 && run.err.contains("step limit"), "{run:?}");
    let requests: Vec<_> = server.requests().iter().map(|request| request.json()).collect();
    let models: Vec<_> = requests.iter().map(|request| &request["model"]).collect();
    assert_eq!(models, ["first", "second", "second", "second"]);
    assert_eq!(requests[0]["messages"][0]["content"], "Be brief.");
    assert_eq!(requests[0]["options"]["num_ctx"], 16384);
    assert_eq!(
        [sandbox.read("stamped"), sandbox.read("started")],
        ["{\"word\":\"hi\"}\n", "hello\n"]
    );
    let shortened = told(&server, 3);
    assert!(shortened.contains("1000") && shortened.len() < 1000, "{shortened}");
}

#[tokio::test]
async fn a_config_of_format_2_has_its_effects_and_every_key_is_still_read() {
    const CONFIG: &str = include_str!("../../../../tests/formats/2/lariat.toml");
    let sandbox = Sandbox::new();
    sandbox.write("lariat.toml", CONFIG);
    let trusted = ran(&mut sandbox.lariat(&["trust"])).await;
    for privilege in ["code_execution", "max_uses", r#"{"stream_options":null}"#] {
        assert!(trusted.err.contains(privilege), "{trusted:?}");
    }
    let server = serve([
        calls("shell", json!({"command": "echo \"<$HF_TOKEN|$DATABASE_URL>\""})),
        calls("shell", json!({"command": "sleep 100"})),
        calls("list_files", json!({})),
    ])
    .await;

    let mut command = sandbox.lariat(&["run", "Go"]);
    command.envs([("HF_TOKEN", "passed"), ("DATABASE_URL", "hidden")]);
    let run = ran(command.env("OLLAMA_HOST", server.url())).await;
    assert!(run.code == 3 && run.err.contains("budget"), "{run:?}");
    let first = server.requests()[0].json();
    assert_eq!((&first["options"]["num_ctx"], &first["think"]), (&json!(16384), &json!("low")));
    assert!(told(&server, 1).contains("<passed|>") && told(&server, 2).contains("1.5s"));

    // An unknown key is ignored, so only a key that is read can be refused for its value.
    for (key, _) in CONFIG.lines().map_while(|line| line.split_once(" = ")) {
        sandbox.write("lariat.toml", format!("{key} = true"));
        let refused = ran(&mut sandbox.lariat(&["trust"])).await;
        assert!(refused.code == 2 && refused.err.contains(&format!("`{key}`")), "{refused:?}");
    }
}

#[tokio::test]
async fn a_terminal_conversation_of_format_2_is_listed_and_goes_on() {
    let (sandbox, server) = (Sandbox::new(), serve([says("You are welcome.")]).await);
    let place = format!("terminal/{}/conversations.db", &sha256(&sandbox)[..16]);
    put(&sandbox, "2/terminal.db", &place).await;
    let listed = ran(&mut sandbox.lariat(&["conversations", "--json"])).await.lines();
    assert_eq!((listed.len(), &listed[0]["title"]), (1, &json!("Write a note")));

    let run = ran(&mut sandbox.on(&server, &["run", "--continue", "Thanks"])).await;
    assert_eq!(run.out, "You are welcome.\n", "{run:?}");
    assert_eq!(said(&server, 0), ["Write a note", "Thanks"]);
    let sent = server.requests()[0].json()["messages"].to_string();
    assert!(sent.contains("write_file") && sent.contains("It is written."), "{sent}");
}

#[tokio::test]
async fn a_checkpoint_of_format_2_names_the_file_that_it_left_out_and_restores() {
    let sandbox = Sandbox::new();
    put(&sandbox, "2/checkpoints", &format!("checkpoints-{:016x}", fnv(&sandbox))).await;
    let stored = ran(&mut sandbox.lariat(&["checkpoints", "--json"])).await.last();
    assert_eq!(
        (&stored["tool"], &stored["tooLarge"]),
        (&json!("write_file"), &json!(["huge.bin"]))
    );

    let id = stored["id"].as_str().unwrap();
    let restored = ran(&mut sandbox.lariat(&["checkpoints", "restore", id])).await;
    assert_eq!((restored.code, sandbox.read("note.txt").as_str()), (0, "old\n"), "{restored:?}");
}

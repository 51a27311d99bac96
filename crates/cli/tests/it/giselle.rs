//! The command line on a Giselle agent.

use lariat_testkit::{ReplayServer, Response};
use serde_json::{Value, json};
use tokio::process::Command;

use crate::sandbox::{Sandbox, fed, ran, says, serve};
use crate::served::{Replica, text_of, until};

fn on_giselle(sandbox: &Sandbox, server: &ReplayServer, args: &[&str]) -> Command {
    let mut command = sandbox.lariat(args);
    command
        .env("LARIAT_MODEL", "giselle:giselle-agent")
        .env("GISELLE_AGENT_BASE_URL", server.url())
        .env("GISELLE_SNAPSHOT_ID", "s");
    command
}

/// A turn after which the sandbox holds these files.
fn turn(files: &[&str]) -> Response {
    let answer = json!({"type": "message", "role": "assistant", "content": "Done"});
    let files =
        files.iter().map(|name| json!({"type": "artifact", "path": format!("./artifacts/{name}")}));
    Response::ndjson([answer].into_iter().chain(files).chain([json!({"type": "snapshot"})]))
}

fn chat_ids(server: &ReplayServer) -> Vec<Value> {
    server.requests().iter().map(|request| request.json()["chat_id"].clone()).collect()
}

#[tokio::test]
async fn a_run_saves_the_agents_files_and_warns_of_nothing() {
    let png = b"\x89PNG\r\n\x1a\n";
    let responses =
        [turn(&["report.md", "chart.png"]), Response::new("# Hi"), Response::new(&png[..])];
    let (sandbox, server) = (Sandbox::new(), serve(responses).await);
    let run = ran(&mut on_giselle(&sandbox, &server, &["run", "Go", "--artifacts", "out"])).await;
    assert!(run.code == 0 && !run.err.contains("warning"), "{run:?}");
    assert_eq!(sandbox.read("out/report.md"), "# Hi");
    assert_eq!(std::fs::read(sandbox.path("out/chart.png")).unwrap(), png);
}

#[tokio::test]
async fn a_file_that_is_not_downloaded_is_given_by_its_address() {
    for (args, warns) in [(&["--artifacts", "out"][..], true), (&[], false)] {
        let responses = [turn(&["report.md"]), Response::new("").status(404)];
        let (sandbox, server) = (Sandbox::new(), serve(responses).await);
        let run = ran(on_giselle(&sandbox, &server, &["run", "Go", "--json"]).args(args)).await;
        let address = run.last()["artifacts"][0]["content"].clone();
        assert!(address.as_str().unwrap().starts_with(&format!("{}/files?", server.url())));
        assert_eq!(run.err.contains("report.md could not be downloaded"), warns, "{run:?}");
    }
}

#[tokio::test]
async fn a_chat_saves_a_file_again_only_if_it_has_changed() {
    let turns = ["one", "one", "two"].map(|text| [turn(&["report.md"]), Response::new(text)]);
    let (sandbox, server) = (Sandbox::new(), serve(turns.concat()).await);
    fed(&mut on_giselle(&sandbox, &server, &["chat", "--artifacts", "out"]), "A\nB\nC\n").await;
    assert_eq!(["out/report.md", "out/report-2.md"].map(|name| sandbox.read(name)), ["one", "two"]);
    assert_eq!(std::fs::read_dir(sandbox.path("out")).unwrap().count(), 2);
}

#[tokio::test]
async fn a_fallback_is_still_offered_the_built_in_tools() {
    let (sandbox, server) = (Sandbox::new(), serve([Response::new("").status(400)]).await);
    let ollama = serve([says("Hi")]).await;
    let mut command = on_giselle(&sandbox, &server, &["run", "Go", "--fallback", "ollama:m"]);
    let run = ran(command.env("OLLAMA_HOST", ollama.url())).await;
    assert!(run.code == 0 && !run.err.contains("form tools"), "{run:?}");
    assert!(ollama.requests()[0].json()["tools"].to_string().contains("shell"));
}

#[tokio::test]
async fn a_chat_goes_on_after_a_first_turn_with_no_answer_until_it_is_cleared() {
    let cut = Response::ndjson([json!({"type": "sandbox"})]);
    let (sandbox, server) = (Sandbox::new(), serve([cut, turn(&[]), turn(&[])]).await);
    fed(&mut on_giselle(&sandbox, &server, &["chat"]), "A\nB\n/clear\nC\n").await;
    let ids = chat_ids(&server);
    assert!(ids[0] == ids[1] && ids[1] != ids[2], "{ids:?}");
}

async fn served(sandbox: &Sandbox, server: &ReplayServer) -> Replica {
    Replica::start(&mut on_giselle(sandbox, server, &["serve", "--listen", "127.0.0.1:0"])).await
}

fn message(id: &str) -> Value {
    let parts = json!([{"type": "text", "text": id}]);
    json!({"id": "c", "message": {"id": id, "role": "user", "parts": parts}})
}

#[tokio::test]
async fn a_served_chat_goes_on_after_its_first_turn_is_stopped() {
    let working = Response::ndjson([json!({"type": "sandbox"})]).then_stall();
    let (sandbox, server) = (Sandbox::new(), serve([working, turn(&["report.md"])]).await);
    let replica = served(&sandbox, &server).await;
    let _first = replica.post("chat", message("A")).send().await.unwrap();
    until(async || server.requests().len() == 1).await;
    text_of(replica.post("chat/c/stop", json!({}))).await;
    let stream = text_of(replica.post("chat", message("B"))).await;
    let ids = chat_ids(&server);
    assert_eq!(ids[0], ids[1]);

    let address = format!("{}/files?chat_id=", server.url());
    let stored = replica.settled("c").await.unwrap().to_string();
    assert!(stream.contains(&address) && stored.contains(&address), "{stream}\n{stored}");
}

#[tokio::test]
async fn an_edit_or_a_regeneration_warns_unless_it_starts_a_new_chat() {
    let (sandbox, server) = (Sandbox::new(), serve(vec![turn(&[]); 5]).await);
    let replica = served(&sandbox, &server).await;
    for (id, key, value, warns) in [
        ("A", "trigger", "submit-message", false),
        ("B", "trigger", "submit-message", false),
        ("B", "trigger", "regenerate-message", true),
        ("B", "messageId", "B", true),
        ("A", "trigger", "regenerate-message", false),
    ] {
        let mut body = message(id);
        body[key] = value.into();
        let stream = text_of(replica.post("chat", body)).await;
        let got = ["data-warning", "cannot take turns back"].map(|words| stream.contains(words));
        assert_eq!(got, [warns; 2], "{stream}");
    }
    let ids = chat_ids(&server);
    assert!(ids[0] == ids[3] && ids[0] != ids[4], "{ids:?}");
    // The same request twice is still the same request.
    text_of(replica.post("chat", message("A"))).await;
    assert_eq!(server.requests().len(), 5);
}

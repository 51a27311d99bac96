//! The program, against an Ollama server on loopback.
#![cfg(test)]

mod live;

use std::fs;
use std::path::Path;

use lariat_testkit::{ReplayServer, Request, Response};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::process::Command;

struct Outcome {
    succeeded: bool,
    stdout: String,
    stderr: String,
}

fn retrieval(options: &[&str], folder: &Path, question: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_retrieval"));
    command.args(options).arg(folder).arg(question);
    command
}

async fn outcome(command: &mut Command) -> Outcome {
    let output = command.output().await.unwrap();
    Outcome {
        succeeded: output.status.success(),
        stdout: String::from_utf8(output.stdout).unwrap(),
        stderr: String::from_utf8(output.stderr).unwrap(),
    }
}

fn folder(files: &[(&str, &str)]) -> TempDir {
    let folder = TempDir::new().unwrap();
    for (name, text) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    folder
}

/// Runs the program on a model whose vectors say only whether a text has the word "refund".
async fn search(model: &str, folder: &Path, question: &str) -> Outcome {
    let answer = |request: &Request| {
        let vector = |text: &Value| json!([1, u8::from(text.as_str().unwrap().contains("refund"))]);
        let vectors: Value =
            request.json()["input"].as_array().unwrap().iter().map(vector).collect();
        Response::json(&json!({ "embeddings": vectors }))
    };
    let server = ReplayServer::from_fn(answer).await.unwrap();
    let mut command = retrieval(&["-m", model], folder, question);
    outcome(command.env("OLLAMA_HOST", server.url()).env_remove("OLLAMA_API_KEY")).await
}

#[tokio::test]
async fn a_match_at_the_end_of_a_long_file_wins_and_files_without_text_come_last() {
    let long = format!("{}{} refund", "Other things. ".repeat(500), "語".repeat(1000));
    let folder = folder(&[
        ("blank.txt", " \n"),
        ("image.png", "refund\0"),
        ("shipping.txt", "We ship to Norway."),
        ("sub/long.txt", &long),
        (".hidden", "refund"),
    ]);
    let outcome = search("ollama:any:tag", folder.path(), "refund").await;
    assert_eq!(outcome.stdout, "sub/long.txt\nshipping.txt\nblank.txt\nimage.png\n");
    assert_eq!(outcome.stderr, "warning: image.png is not searched: it is not text\n");
}

#[cfg(unix)]
#[tokio::test]
async fn a_name_with_control_characters_stays_on_one_line() {
    let folder = folder(&[("two\nlines\u{1b}[2J é", "refund")]);
    let outcome = search("ollama:any", folder.path(), "refund").await;
    assert_eq!(outcome.stdout, "two\\nlines\\u{1b}[2J é\n");
}

#[tokio::test]
async fn bad_input_is_an_error_that_names_the_cause() {
    let (full, empty) = (folder(&[("a.txt", "text")]), folder(&[]));
    for (model, folder, question, words) in [
        ("ollama:any", full.path(), " ", "the question is empty"),
        ("ollama:any", empty.path(), "refund", "has no files"),
        ("ollama:any", &full.path().join("a.txt"), "refund", "cannot read"),
        ("ollama", full.path(), "refund", "PROVIDER:MODEL"),
        ("acme:any", full.path(), "refund", "no provider \"acme\""),
    ] {
        let outcome = search(model, folder, question).await;
        assert!(!outcome.succeeded && outcome.stdout.is_empty());
        assert!(outcome.stderr.contains(words), "{}", outcome.stderr);
    }
}

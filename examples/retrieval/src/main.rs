//! Prints the files of a folder, best match for a question first.
//!
//! ```sh
//! cargo run -p retrieval -- docs "How do I limit what a run costs?"
//! cargo run -p retrieval -- -m ollama:all-minilm docs "How do I limit what a run costs?"
//! ```

mod folder;

use std::error::Error;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use lariat_embedded::{DEFAULT_EMBEDDING_MODEL, Embedded};
use lariat_embeddings::{Embedder, cosine_similarity};
use lariat_gemini::Gemini;
use lariat_ollama::Ollama;
use lariat_openai::OpenAi;

use crate::folder::{Document, one_line};

/// Prints the files of a folder, best match first, one on each line.
///
/// Subfolders are searched too. Hidden files and those that git ignores are left out, and files
/// without text come last.
#[derive(Parser)]
struct Args {
    /// The embedding model. The providers are embedded, ollama, gemini and openai
    #[arg(short, long, value_name = "PROVIDER:MODEL", default_value = "embedded")]
    model: String,
    /// The folder to search
    folder: PathBuf,
    /// What to look for
    question: String,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    match run(Args::parse()).await {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {}", one_line(&error.to_string()));
            ExitCode::FAILURE
        }
    }
}

async fn run(args: Args) -> Result<(), Box<dyn Error>> {
    if args.question.trim().is_empty() {
        return Err("the question is empty; say what to look for".into());
    }
    let embedder = embedder(&args.model)?;
    let documents = folder::read(&args.folder)?;
    let scores = scores(embedder, &documents, &args.question).await?;

    let mut ranked: Vec<_> = documents.iter().zip(scores).collect();
    ranked.sort_by(|(_, a), (_, b)| b.total_cmp(a));
    let lines: String = ranked.iter().map(|(document, _)| format!("{}\n", document.name)).collect();
    match io::stdout().write_all(lines.as_bytes()) {
        // A reader such as `head` has all that it wants.
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => Ok(written?),
    }
}

fn embedder(model: &str) -> Result<Embedder, Box<dyn Error>> {
    let embedded = |id| Embedder::new(Embedded::new().progress(true).embedding_model(id));
    Ok(match model.split_once(':').unwrap_or((model, "")) {
        ("embedded", "") => embedded(DEFAULT_EMBEDDING_MODEL),
        (_, "") => return Err("give the model as PROVIDER:MODEL, such as ollama:all-minilm".into()),
        ("embedded", id) => embedded(id),
        ("ollama", id) => Embedder::new(Ollama::from_env()?.embedding_model(id)),
        ("gemini", id) => Embedder::new(Gemini::from_env()?.embedding_model(id)),
        ("openai", id) => Embedder::new(OpenAi::from_env()?.embedding_model(id)),
        (other, _) => {
            let advice = "use embedded, ollama, gemini or openai";
            return Err(format!("there is no provider {other:?}; {advice}").into());
        }
    })
}

/// Each document's score, which is that of its best passage.
async fn scores(
    embedder: Embedder,
    documents: &[Document],
    question: &str,
) -> Result<Vec<f32>, lariat_embeddings::Error> {
    let question = embedder.embed_query(question).await?;
    let passages: Vec<_> = documents.iter().flat_map(|document| &document.passages).collect();
    // A passage of prose always fits. One that is mostly symbols may not, and can lose its end.
    let mut vectors = embedder.truncate(true).embed_documents(&passages).await?.vectors.into_iter();

    let mut scores = Vec::new();
    for document in documents {
        let mut best = f32::NEG_INFINITY;
        for vector in vectors.by_ref().take(document.passages.len()) {
            best = best.max(cosine_similarity(&question, &vector)?);
        }
        scores.push(best);
    }
    Ok(scores)
}

//! Turns any number of texts into vectors, with any [`EmbeddingModel`].
//!
//! An [`Embedder`] splits the texts into batches that the provider takes, sends a few at a time,
//! retries those that fail, and returns checked vectors in the order of the texts.
//!
//! ```no_run
//! use lariat_embeddings::{Embedder, cosine_similarity};
//! use lariat_ollama::Ollama;
//!
//! # async fn example() -> Result<(), lariat_embeddings::Error> {
//! let embedder = Embedder::new(Ollama::from_env()?.embedding_model("all-minilm"));
//! let texts = ["Refunds take five days.", "We ship to Norway."];
//! let documents = embedder.embed_documents(&texts).await?;
//! let question = embedder.embed_query("How do I get my money back?").await?;
//! for (text, vector) in texts.iter().zip(&documents.vectors) {
//!     println!("{:.2} {text}", cosine_similarity(&question, vector)?);
//! }
//! # Ok(()) }
//! ```

mod batch;
mod embedder;
mod similarity;

pub use embedder::Embedder;
pub use lariat_provider_core::{
    self as provider_core, EmbeddingModel, Embeddings, Error, ErrorKind,
};
pub use similarity::cosine_similarity;

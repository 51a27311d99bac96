//! Embeddings from a sentence-transformers model of the BERT family.

mod bert;
mod config;
mod encoder;
mod model;
mod tokenizer;

pub(crate) use encoder::Encoder;
pub use model::EmbeddedEmbeddingModel;

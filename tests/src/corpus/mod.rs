//! Recorded responses and accepted requests of the real services.

mod anthropic;
mod gemini;
mod giselle;
mod harness;
mod ollama;
mod openai;
mod responses;
mod samples;

use harness::{Corpus, assert_valid};
use samples::every_kind_of_call;

//! Reads an embedding model's settings, and refuses features that are not implemented.

use std::path::Path;

use lariat_provider_core::{Error, ErrorKind};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::DEFAULT_EMBEDDING_MODEL;
use crate::error::damaged;
use crate::files::{self, CONFIG, first_mismatch, parse};

// The files in which sentence-transformers describes the steps around the network.
pub(super) const SENTENCE_CONFIG: &str = "sentence_bert_config.json";
pub(super) const MODULES: &str = "modules.json";
pub(super) const POOLING: &str = "1_Pooling/config.json";

const MAX_LAYERS: usize = 1 << 10;
const MAX_WIDTH: usize = 1 << 20;

/// The network's sizes, from `config.json`.
#[derive(Deserialize)]
pub(super) struct Config {
    pub(super) vocab_size: usize,
    pub(super) type_vocab_size: usize,
    pub(super) hidden_size: usize,
    pub(super) intermediate_size: usize,
    pub(super) num_hidden_layers: usize,
    pub(super) num_attention_heads: usize,
    pub(super) max_position_embeddings: usize,
    pub(super) layer_norm_eps: f64,
}

/// How a text is prepared for the network.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct SentenceConfig {
    /// The longest input that the model is meant for, which can be less than it has positions.
    pub(super) max_seq_length: Option<usize>,
    pub(super) do_lower_case: bool,
}

impl Config {
    pub(super) fn read(bytes: &[u8]) -> Result<Self, Error> {
        let json = Value::Object(parse(CONFIG, bytes)?);
        if json["model_type"] != "bert" {
            return Err(unsupported(&format!("its model_type is {}", json["model_type"])));
        }
        let implemented = [
            ("hidden_act", json!("gelu")),
            ("position_embedding_type", json!("absolute")),
            ("is_decoder", json!(false)),
            ("quantization_config/quant_method", Value::Null),
        ];
        if let Some(why) = first_mismatch(&json, &implemented) {
            return Err(unsupported(&why));
        }
        let config: Self = serde_json::from_value(json).map_err(|cause| damaged(CONFIG, cause))?;
        match config.has_consistent_sizes() {
            true => Ok(config),
            false => Err(damaged(CONFIG, "its sizes do not fit together")),
        }
    }

    /// An upper bound on the size of the weights, even in F32 and with an unused output layer.
    pub(super) fn max_weight_bytes(&self) -> u64 {
        let hidden = self.hidden_size as u64;
        let layer = 4 * hidden + 3 * self.intermediate_size as u64 + 10;
        let tables = 2 * self.vocab_size + self.type_vocab_size + self.max_position_embeddings;
        let rows = tables as u64 + (self.num_hidden_layers as u64 + 1) * layer;
        4 * hidden * rows + (1 << 20)
    }

    fn has_consistent_sizes(&self) -> bool {
        let sizes = [
            self.vocab_size,
            self.type_vocab_size,
            self.hidden_size,
            self.intermediate_size,
            self.num_attention_heads,
            self.max_position_embeddings,
        ];
        sizes.iter().all(|size| (1..=MAX_WIDTH).contains(size))
            && (1..=MAX_LAYERS).contains(&self.num_hidden_layers)
            && self.hidden_size.is_multiple_of(self.num_attention_heads)
    }
}

impl SentenceConfig {
    /// Also checks that the model's vector is the mean of the network's output. A folder without
    /// the files of sentence-transformers is taken to be such a model, as that library does.
    pub(super) fn read(folder: &Path) -> Result<Self, Error> {
        check_modules(folder)?;
        check_pooling(folder)?;
        Ok(files::parse_optional(folder, SENTENCE_CONFIG)?.unwrap_or_default())
    }
}

fn check_modules(folder: &Path) -> Result<(), Error> {
    #[derive(Deserialize)]
    struct Module {
        r#type: String,
    }
    for module in files::parse_optional::<Vec<Module>>(folder, MODULES)?.unwrap_or_default() {
        let class = module.r#type.rsplit('.').next().unwrap_or_default();
        if !["Transformer", "Pooling", "Normalize"].contains(&class) {
            return Err(unsupported(&format!("it has a {class:?} module")));
        }
    }
    Ok(())
}

fn check_pooling(folder: &Path) -> Result<(), Error> {
    let pooling = files::parse_optional::<Map<String, Value>>(folder, POOLING)?;
    for (key, value) in pooling.unwrap_or_default() {
        let is_mean = match key.as_str() {
            "pooling_mode" => value == "mean",
            "pooling_mode_mean_tokens" => value == true,
            other => !other.starts_with("pooling_mode_") || value == false,
        };
        if !is_mean {
            return Err(unsupported(&format!("its {key:?} is {value}")));
        }
    }
    Ok(())
}

pub(super) fn unsupported(why: &str) -> Error {
    let message = format!(
        "this model cannot embed texts in the process: {why}; use a BERT model with mean pooling, such as {DEFAULT_EMBEDDING_MODEL}, or serve this one with Ollama"
    );
    Error::new(ErrorKind::Unsupported, message)
}

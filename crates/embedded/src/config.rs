//! Reads a language model's `config.json`, and refuses features that are not implemented.

use lariat_provider_core::{Error, ErrorKind};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::DEFAULT_MODEL;
use crate::error::damaged;
use crate::files::{CONFIG, first_mismatch, parse};

const MAX_POSITIONS: usize = 1 << 17;
const MAX_LAYERS: usize = 1 << 10;
const MAX_WIDTH: usize = 1 << 20;

#[derive(Clone, Deserialize)]
pub(crate) struct Config {
    pub(crate) vocab_size: usize,
    pub(crate) hidden_size: usize,
    intermediate_size: usize,
    shared_intermediate_size: Option<usize>,
    pub(crate) num_hidden_layers: usize,
    #[serde(default)]
    layer_types: Vec<LayerType>,
    pub(crate) num_attention_heads: usize,
    num_key_value_heads: Option<usize>,
    pub(crate) max_position_embeddings: usize,
    pub(crate) rms_norm_eps: f64,
    #[serde(default = "default_rope_theta")]
    pub(crate) rope_theta: f32,
    #[serde(default = "one")]
    pub(crate) attention_multiplier: f64,
    #[serde(default = "one")]
    pub(crate) embedding_multiplier: f64,
    #[serde(default = "one")]
    pub(crate) residual_multiplier: f64,
    #[serde(default = "one")]
    pub(crate) logits_scaling: f64,
}

#[derive(Clone, Deserialize)]
#[serde(rename_all = "lowercase")]
enum LayerType {
    Attention,
}

fn default_rope_theta() -> f32 {
    10_000.0
}

fn one() -> f64 {
    1.0
}

impl Config {
    pub(crate) fn read(bytes: &[u8]) -> Result<Self, Error> {
        let mut json = Value::Object(parse(CONFIG, bytes)?);
        if let Some(why) = unsupported(&json) {
            let message = format!(
                "this model cannot run embedded: {why}; use a dense Granite 4.0 model, such as {DEFAULT_MODEL}, or serve this one with Ollama"
            );
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        // Version 5 of the transformers library saves the RoPE base under another key.
        if let Some(theta) = json.pointer("/rope_parameters/rope_theta").cloned() {
            json["rope_theta"] = theta;
        }
        let mut config: Self =
            serde_json::from_value(json).map_err(|cause| damaged(CONFIG, cause))?;
        if !config.has_consistent_sizes() {
            return Err(damaged(CONFIG, "its sizes do not fit together"));
        }
        config.max_position_embeddings = config.max_position_embeddings.min(MAX_POSITIONS);
        if config.logits_scaling == 0.0 {
            config.logits_scaling = 1.0;
        }
        Ok(config)
    }

    pub(crate) fn head_size(&self) -> usize {
        self.hidden_size / self.num_attention_heads
    }

    pub(crate) fn key_value_heads(&self) -> usize {
        self.num_key_value_heads.unwrap_or(self.num_attention_heads)
    }

    pub(crate) fn mlp_size(&self) -> usize {
        self.shared_intermediate_size.unwrap_or(self.intermediate_size)
    }

    /// An upper bound on the size of the weights, even in F32 and with a separate output layer.
    pub(crate) fn max_weight_bytes(&self) -> u64 {
        let hidden = self.hidden_size as u64;
        let layer = 4 * hidden + 3 * self.mlp_size() as u64 + 2;
        let rows = 2 * self.vocab_size as u64 + self.num_hidden_layers as u64 * layer;
        4 * hidden * rows + (1 << 20)
    }

    fn has_consistent_sizes(&self) -> bool {
        let (heads, key_value_heads) = (self.num_attention_heads, self.key_value_heads());
        [self.hidden_size, self.vocab_size, self.mlp_size(), heads, key_value_heads]
            .iter()
            .all(|size| (1..=MAX_WIDTH).contains(size))
            && (1..=MAX_LAYERS).contains(&self.num_hidden_layers)
            && [0, self.num_hidden_layers].contains(&self.layer_types.len())
            && self.max_position_embeddings > 0
            && self.hidden_size.is_multiple_of(2 * heads)
            && heads.is_multiple_of(key_value_heads)
    }
}

fn unsupported(json: &Value) -> Option<String> {
    if json["model_type"] != "granitemoehybrid" {
        return Some(format!("its model_type is {}, not \"granitemoehybrid\"", json["model_type"]));
    }
    if json["layer_types"].as_array().into_iter().flatten().any(|kind| kind == "mamba") {
        return Some("it has Mamba layers".into());
    }
    // With any other value the model would load, and then compute wrong results.
    let implemented = [
        ("num_local_experts", json!(0)),
        ("position_embedding_type", json!("rope")),
        ("rope_scaling/rope_type", json!("default")),
        ("rope_scaling/type", json!("default")),
        ("rope_parameters/rope_type", json!("default")),
        ("attention_bias", json!(false)),
        ("tie_word_embeddings", json!(true)),
        ("hidden_act", json!("silu")),
        ("quantization_config/quant_method", Value::Null),
    ];
    first_mismatch(json, &implemented)
}

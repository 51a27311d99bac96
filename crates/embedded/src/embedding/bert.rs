//! The forward pass of a BERT encoder.

use candle_core::{Device, Module, Result, Tensor};
use candle_nn::{LayerNorm, Linear, VarBuilder, layer_norm, linear, ops};

use super::config::Config;

pub(super) struct Bert {
    token_embeddings: Tensor,
    /// Includes the embedding of the first token type, which is the type of every token here.
    position_embeddings: Tensor,
    embedding_norm: LayerNorm,
    layers: Vec<Layer>,
}

struct Layer {
    head_size: usize,
    query: Linear,
    key: Linear,
    value: Linear,
    attention_output: Linear,
    attention_norm: LayerNorm,
    mlp_input: Linear,
    mlp_output: Linear,
    mlp_norm: LayerNorm,
}

/// The rows that belong to one text.
#[derive(Clone, Copy)]
struct Span {
    start: usize,
    length: usize,
}

impl Bert {
    pub(super) fn load(weights: &VarBuilder, config: &Config) -> Result<Self> {
        // A checkpoint that was saved with a task head has the encoder under `bert`.
        let has_head = weights.contains_tensor("bert.embeddings.word_embeddings.weight");
        let weights = if has_head { weights.pp("bert") } else { weights.clone() };
        let (embeddings, hidden) = (weights.pp("embeddings"), config.hidden_size);
        let table = |name, rows: usize| embeddings.pp(name).get((rows, hidden), "weight");
        let first_type = table("token_type_embeddings", config.type_vocab_size)?.narrow(0, 0, 1)?;
        let positions = table("position_embeddings", config.max_position_embeddings)?;
        let layer = |index| Layer::load(&weights.pp(format!("encoder.layer.{index}")), config);
        Ok(Self {
            token_embeddings: table("word_embeddings", config.vocab_size)?,
            position_embeddings: positions.broadcast_add(&first_type)?,
            embedding_norm: layer_norm(hidden, config.layer_norm_eps, embeddings.pp("LayerNorm"))?,
            layers: (0..config.num_hidden_layers).map(layer).collect::<Result<_>>()?,
        })
    }

    /// For each tokenized text, the mean of the last layer's output over its tokens.
    ///
    /// The tokens of all texts are the rows of one matrix, so no work is spent on padding. Only
    /// attention treats the texts separately.
    pub(super) fn mean_pooled(&self, texts: &[Vec<u32>]) -> Result<Vec<Vec<f32>>> {
        let (mut spans, mut positions) = (Vec::new(), Vec::new());
        for text in texts {
            spans.push(Span { start: positions.len(), length: text.len() });
            positions.extend(0..text.len() as u32);
        }
        let tokens =
            self.token_embeddings.embedding(&Tensor::new(texts.concat(), &Device::Cpu)?)?;
        let positions =
            self.position_embeddings.embedding(&Tensor::new(positions, &Device::Cpu)?)?;
        let mut hidden = self.embedding_norm.forward(&(tokens + positions)?)?;
        for layer in &self.layers {
            hidden = layer.forward(&hidden, &spans)?;
        }
        spans
            .iter()
            .map(|span| hidden.narrow(0, span.start, span.length)?.mean(0)?.to_vec1())
            .collect()
    }
}

impl Layer {
    fn load(weights: &VarBuilder, config: &Config) -> Result<Self> {
        let (hidden, mlp) = (config.hidden_size, config.intermediate_size);
        let linear = |name, inputs, outputs| linear(inputs, outputs, weights.pp(name));
        let norm = |name| layer_norm(hidden, config.layer_norm_eps, weights.pp(name));
        Ok(Self {
            head_size: hidden / config.num_attention_heads,
            query: linear("attention.self.query", hidden, hidden)?,
            key: linear("attention.self.key", hidden, hidden)?,
            value: linear("attention.self.value", hidden, hidden)?,
            attention_output: linear("attention.output.dense", hidden, hidden)?,
            attention_norm: norm("attention.output.LayerNorm")?,
            mlp_input: linear("intermediate.dense", hidden, mlp)?,
            mlp_output: linear("output.dense", mlp, hidden)?,
            mlp_norm: norm("output.LayerNorm")?,
        })
    }

    fn forward(&self, hidden: &Tensor, spans: &[Span]) -> Result<Tensor> {
        let attended = self.attention_output.forward(&self.attention(hidden, spans)?)?;
        let hidden = self.attention_norm.forward(&(attended + hidden)?)?;
        let transformed = self.mlp_output.forward(&self.mlp_input.forward(&hidden)?.gelu_erf()?)?;
        self.mlp_norm.forward(&(transformed + hidden)?)
    }

    fn attention(&self, hidden: &Tensor, spans: &[Span]) -> Result<Tensor> {
        let queries = (self.query.forward(hidden)? / (self.head_size as f64).sqrt())?;
        let (keys, values) = (self.key.forward(hidden)?, self.value.forward(hidden)?);
        let attend = |&Span { start, length }: &Span| {
            let by_head = |all: &Tensor| {
                let rows = all.narrow(0, start, length)?.reshape((length, (), self.head_size))?;
                rows.transpose(0, 1)?.contiguous()
            };
            let scores = by_head(&queries)?.matmul(&by_head(&keys)?.t()?)?;
            let attended = ops::softmax_last_dim(&scores)?.matmul(&by_head(&values)?)?;
            attended.transpose(0, 1)?.reshape((length, ()))
        };
        Tensor::cat(&spans.iter().map(attend).collect::<Result<Vec<_>>>()?, 0)
    }
}

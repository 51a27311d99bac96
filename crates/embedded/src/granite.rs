//! The forward pass of a dense Granite 4.0 model: a decoder with grouped-query attention, rotary
//! position embeddings (RoPE) and a SwiGLU MLP.
//!
//! `candle-transformers` has this model too, but it compiles a hundred others along with it.

use candle_core::{Device, Module, Result, Tensor};
use candle_nn::{Linear, RmsNorm, VarBuilder, linear_no_bias, ops, rms_norm, rotary_emb};

use crate::config::Config;

pub(crate) struct Granite {
    config: Config,
    /// One row for each token. It is the output layer as well.
    token_embeddings: Tensor,
    layers: Vec<Layer>,
    final_norm: RmsNorm,
}

struct Layer {
    attention_norm: RmsNorm,
    query: Linear,
    key: Linear,
    value: Linear,
    attention_output: Linear,
    mlp_norm: RmsNorm,
    /// The gate and the up projection, stacked.
    mlp_input: Linear,
    mlp_output: Linear,
}

/// The keys and values of the tokens read so far, for each layer. Tensors are never changed in
/// place, so a clone is a cheap snapshot.
#[derive(Clone, Default)]
pub(crate) struct KvCache(Vec<KeysAndValues>);

/// Both have the shape (key-value heads, tokens, head size).
#[derive(Clone)]
struct KeysAndValues {
    keys: Tensor,
    values: Tensor,
}

/// What every layer needs to know about the positions of the new tokens.
struct Positions {
    cos: Tensor,
    sin: Tensor,
    /// Added to the attention scores to hide later tokens. A single token needs none.
    causal_mask: Option<Tensor>,
}

impl Granite {
    pub(crate) fn load(weights: &VarBuilder, config: Config) -> Result<Self> {
        let (weights, hidden) = (weights.pp("model"), config.hidden_size);
        let layer = |index| Layer::load(&weights.pp(format!("layers.{index}")), &config);
        Ok(Self {
            token_embeddings: weights.get((config.vocab_size, hidden), "embed_tokens.weight")?,
            layers: (0..config.num_hidden_layers).map(layer).collect::<Result<_>>()?,
            final_norm: rms_norm(hidden, config.rms_norm_eps, weights.pp("norm"))?,
            config,
        })
    }

    /// Reads `tokens`, which follow the `start` tokens in `cache`, and returns the logits of the
    /// next token. After an error the cache cannot be used again.
    pub(crate) fn forward(
        &self,
        tokens: &[u32],
        start: usize,
        cache: &mut KvCache,
    ) -> Result<Vec<f32>> {
        let config = &self.config;
        let positions = Positions::new(start, tokens.len(), config)?;
        let ids = Tensor::new(tokens, &Device::Cpu)?;
        let mut hidden = (self.token_embeddings.embedding(&ids)? * config.embedding_multiplier)?;
        // Each layer's old entry is freed as soon as its new one exists, to keep the peak low.
        let mut earlier = std::mem::take(&mut cache.0).into_iter();
        for layer in &self.layers {
            let (attended, entry) = layer.attention(&hidden, earlier.next(), &positions, config)?;
            cache.0.push(entry);
            hidden = (hidden + (attended * config.residual_multiplier)?)?;
            hidden = (&hidden + (layer.mlp(&hidden)? * config.residual_multiplier)?)?;
        }
        let last = self.final_norm.forward(&hidden)?.narrow(0, tokens.len() - 1, 1)?;
        let logits = (last.matmul(&self.token_embeddings.t()?)? / config.logits_scaling)?;
        logits.squeeze(0)?.to_vec1()
    }
}

impl Layer {
    fn load(weights: &VarBuilder, config: &Config) -> Result<Self> {
        let (hidden, mlp) = (config.hidden_size, config.mlp_size());
        let key_value = config.key_value_heads() * config.head_size();
        let linear = |name, inputs, outputs| linear_no_bias(inputs, outputs, weights.pp(name));
        let norm = |name| rms_norm(hidden, config.rms_norm_eps, weights.pp(name));
        Ok(Self {
            attention_norm: norm("input_layernorm")?,
            query: linear("self_attn.q_proj", hidden, hidden)?,
            key: linear("self_attn.k_proj", hidden, key_value)?,
            value: linear("self_attn.v_proj", hidden, key_value)?,
            attention_output: linear("self_attn.o_proj", hidden, hidden)?,
            mlp_norm: norm("post_attention_layernorm")?,
            mlp_input: linear("shared_mlp.input_linear", hidden, 2 * mlp)?,
            mlp_output: linear("shared_mlp.output_linear", mlp, hidden)?,
        })
    }

    /// Returns the attention's output, and the keys and values with those of `hidden` appended.
    fn attention(
        &self,
        hidden: &Tensor,
        earlier: Option<KeysAndValues>,
        positions: &Positions,
        config: &Config,
    ) -> Result<(Tensor, KeysAndValues)> {
        let (tokens, head_size) = (hidden.dim(0)?, config.head_size());
        let input = self.attention_norm.forward(hidden)?;
        let by_head = |projection: &Linear| {
            let projected = projection.forward(&input)?.reshape((tokens, (), head_size))?;
            projected.transpose(0, 1)?.contiguous()
        };
        let queries = positions.rotate(&by_head(&self.query)?)?;
        let mut keys = positions.rotate(&by_head(&self.key)?)?;
        let mut values = by_head(&self.value)?;
        if let Some(earlier) = earlier {
            keys = Tensor::cat(&[earlier.keys, keys], 1)?;
            values = Tensor::cat(&[earlier.values, values], 1)?;
        }

        // The query heads that share a key-value head are stacked as the rows of one matrix, which
        // saves copying the whole cache once for each of them.
        let queries = queries.reshape((config.key_value_heads(), (), head_size))?;
        let mut scores = (queries * config.attention_multiplier)?.matmul(&keys.t()?)?;
        if let Some(mask) = &positions.causal_mask {
            let per_head = scores.reshape((config.num_attention_heads, tokens, ()))?;
            scores = per_head.broadcast_add(mask)?.reshape(scores.shape())?;
        }
        let attended = ops::softmax_last_dim(&scores)?.matmul(&values)?;
        let attended = attended.reshape(((), tokens, head_size))?.transpose(0, 1)?;
        let output = self.attention_output.forward(&attended.reshape(hidden.shape())?)?;
        Ok((output, KeysAndValues { keys, values }))
    }

    fn mlp(&self, hidden: &Tensor) -> Result<Tensor> {
        let gate_and_up = self.mlp_input.forward(&self.mlp_norm.forward(hidden)?)?;
        self.mlp_output.forward(&ops::swiglu(&gate_and_up)?)
    }
}

impl Positions {
    fn new(start: usize, count: usize, config: &Config) -> Result<Self> {
        let (end, pairs) = (start + count, config.head_size() / 2);
        let frequency = |pair: usize| config.rope_theta.powf(pair as f32 / pairs as f32).recip();
        let angles_at = |position| (0..pairs).map(move |pair| position as f32 * frequency(pair));
        let angles = (start..end).flat_map(angles_at).collect();
        let angles = Tensor::from_vec(angles, (count, pairs), &Device::Cpu)?;

        let mut causal_mask = None;
        if count > 1 {
            let mut mask = vec![0f32; count * end];
            for (row, position) in mask.chunks_mut(end).zip(start..) {
                row[position + 1..].fill(f32::NEG_INFINITY);
            }
            causal_mask = Some(Tensor::from_vec(mask, (count, end), &Device::Cpu)?);
        }
        Ok(Self { cos: angles.cos()?, sin: angles.sin()?, causal_mask })
    }

    /// Applies RoPE to a tensor of the shape (heads, tokens, head size).
    fn rotate(&self, heads: &Tensor) -> Result<Tensor> {
        rotary_emb::rope(&heads.unsqueeze(0)?, &self.cos, &self.sin)?.squeeze(0)
    }
}

//! Embeddings, from a tiny BERT model with random weights.

use std::collections::HashMap;
use std::fs;

use candle_core::{DType, Device, Tensor};
use candle_nn::VarBuilder;
use candle_transformers::models::bert::BertModel;
use lariat_embedded::provider_core::{EmbedOptions, EmbedPurpose, Embeddings, Usage};
use lariat_embedded::{
    Embedded, EmbeddedEmbeddingModel, EmbeddingModel, Error, ErrorKind, Provider, Settings,
};
use lariat_testkit::{ReplayServer, Request, Response};
use serde_json::{Value, json};
use tempfile::TempDir;

const TOKENS: [&str; 10] = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "cat", "dog", "##s", "!", "[", "]"];
const WIDTH: usize = 8;
const POSITIONS: usize = 12;

struct TinyBert(TempDir);

impl TinyBert {
    fn new() -> Self {
        let tiny = Self(TempDir::new().unwrap());
        candle_core::safetensors::save(&weights(), tiny.0.path().join("model.safetensors"))
            .unwrap();
        let config = json!({
            "model_type": "bert", "vocab_size": TOKENS.len(), "type_vocab_size": 2,
            "hidden_size": WIDTH, "intermediate_size": 2 * WIDTH, "num_hidden_layers": 2,
            "num_attention_heads": 2, "max_position_embeddings": POSITIONS, "hidden_act": "gelu",
            "layer_norm_eps": 1e-12, "hidden_dropout_prob": 0.1, "initializer_range": 0.02,
            "pad_token_id": 0,
        });
        let tokenizer = json!({
            // The real model's file has such settings too, and they must have no effect.
            "truncation": { "max_length": 4, "strategy": "LongestFirst", "stride": 0 },
            "padding": { "strategy": { "Fixed": 4 }, "direction": "Right", "pad_id": 0 },
            "added_tokens": [{ "id": 3, "content": "[SEP]", "special": true }],
            "normalizer": {
                "type": "BertNormalizer", "clean_text": true, "handle_chinese_chars": true,
                "strip_accents": null, "lowercase": true,
            },
            "pre_tokenizer": { "type": "BertPreTokenizer" },
            "model": {
                "type": "WordPiece", "unk_token": "[UNK]", "continuing_subword_prefix": "##",
                "max_input_chars_per_word": 100,
                "vocab": TOKENS.into_iter().zip(0..).collect::<Value>(),
            },
        });
        tiny.with("config.json", config).with("tokenizer.json", tokenizer)
    }

    fn with(self, file: &str, content: Value) -> Self {
        let path = self.0.path().join(file);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content.to_string()).unwrap();
        self
    }

    fn with_setting(self, file: &str, key: &str, value: Value) -> Self {
        let mut content: Value = serde_json::from_slice(&self.read(file)).unwrap();
        content[key] = value;
        self.with(file, content)
    }

    fn read(&self, file: &str) -> Vec<u8> {
        fs::read(self.0.path().join(file)).unwrap()
    }

    fn model(&self) -> EmbeddedEmbeddingModel {
        Embedded::new().embedding_model(self.0.path().to_str().unwrap())
    }

    /// The mean of what `candle-transformers` computes, cut to `dimensions` and normalised.
    fn reference(&self, tokens: &[u32], dimensions: usize) -> Vec<f32> {
        let config = serde_json::from_slice(&self.read("config.json")).unwrap();
        let weights = VarBuilder::from_tensors(weights(), DType::F32, &Device::Cpu);
        let ids = Tensor::new(tokens, &Device::Cpu).unwrap().unsqueeze(0).unwrap();
        let network = BertModel::load(weights, &config).unwrap();
        let output = network.forward(&ids, &ids.zeros_like().unwrap(), None).unwrap();
        let mean = &output.mean(1).unwrap().to_vec2::<f32>().unwrap()[0][..dimensions];
        let norm = mean.iter().map(|number| number * number).sum::<f32>().sqrt();
        mean.iter().map(|number| number / norm).collect()
    }
}

fn weights() -> HashMap<String, Tensor> {
    let (mut rng, mut tensors) = (fastrand::Rng::with_seed(7), HashMap::new());
    let mut add = |name: String, shape: &[usize]| {
        let numbers = (0..shape.iter().product()).map(|_: usize| rng.f32() * 2.0 - 1.0).collect();
        tensors.insert(name, Tensor::from_vec(numbers, shape, &Device::Cpu).unwrap());
    };
    for (table, rows) in [("word", TOKENS.len()), ("position", POSITIONS), ("token_type", 2)] {
        add(format!("embeddings.{table}_embeddings.weight"), &[rows, WIDTH]);
    }
    let mut add_with_bias = |name: &str, shape: &[usize]| {
        add(format!("{name}.weight"), shape);
        add(format!("{name}.bias"), &shape[..1]);
    };
    add_with_bias("embeddings.LayerNorm", &[WIDTH]);
    for layer in 0..2 {
        for (name, shape) in [
            ("attention.self.query", &[WIDTH, WIDTH][..]),
            ("attention.self.key", &[WIDTH, WIDTH]),
            ("attention.self.value", &[WIDTH, WIDTH]),
            ("attention.output.dense", &[WIDTH, WIDTH]),
            ("attention.output.LayerNorm", &[WIDTH]),
            ("intermediate.dense", &[2 * WIDTH, WIDTH]),
            ("output.dense", &[WIDTH, 2 * WIDTH]),
            ("output.LayerNorm", &[WIDTH]),
        ] {
            add_with_bias(&format!("encoder.layer.{layer}.{name}"), shape);
        }
    }
    let position_ids = Tensor::arange(0, POSITIONS as i64, &Device::Cpu).unwrap();
    tensors.insert("embeddings.position_ids".into(), position_ids);
    tensors
}

async fn embed(
    model: &EmbeddedEmbeddingModel,
    texts: &[&str],
    change: impl FnOnce(&mut EmbedOptions),
) -> Result<Embeddings, Error> {
    let mut options = EmbedOptions::new(EmbedPurpose::Document);
    change(&mut options);
    model.do_embed(texts, &options).await
}

#[track_caller]
fn assert_close(actual: &[f32], expected: &[f32]) {
    let is_close = actual.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-4);
    assert!(is_close && actual.len() == expected.len(), "{actual:?} is not {expected:?}");
}

#[tokio::test]
async fn each_vector_matches_the_reference_whatever_is_in_its_batch() {
    let tiny = TinyBert::new();
    let across_chunks = format!("{}dogs", " ".repeat(4094));
    let cases = [
        ("Cats! DÖG bird", &[2, 4, 6, 7, 5, 1, 3][..]),
        ("[SEP]", &[2, 8, 1, 9, 3]),
        (" \0", &[2, 3]),
        (&across_chunks, &[2, 5, 6, 3]),
    ];
    // There are enough tokens for several jobs.
    let texts = cases.map(|(text, _)| text).repeat(30);
    let embeddings = embed(&tiny.model(), &texts, |_| {}).await.unwrap();
    assert_eq!((embeddings.vectors.len(), embeddings.usage), (120, Usage::new(18 * 30, None)));
    let expected = cases.map(|(_, tokens)| tiny.reference(tokens, WIDTH));
    for (vector, expected) in embeddings.vectors.iter().zip(expected.iter().cycle()) {
        assert_close(vector, expected);
    }
}

#[tokio::test]
async fn a_text_over_the_limit_is_refused_or_truncated_if_allowed() {
    let limit_of = |tokens: u32| json!({ "max_seq_length": tokens });
    for (tiny, words) in [
        (TinyBert::new(), POSITIONS - 2),
        (TinyBert::new().with("sentence_bert_config.json", limit_of(7)), 5),
        (TinyBert::new().with("sentence_bert_config.json", limit_of(99)), POSITIONS - 2),
    ] {
        let (model, fitting) = (tiny.model(), "cat ".repeat(words));
        let whole = embed(&model, &[&fitting], |_| {}).await.unwrap();
        for long in [format!("{fitting}!"), "cat ".repeat(1 << 20)] {
            let error = embed(&model, &["dog", &long], |_| {}).await.unwrap_err();
            assert_eq!(error.kind(), ErrorKind::ContextOverflow);
            let expected = format!("texts[1] has more than the {} tokens", words + 2);
            assert!(error.to_string().contains(&expected), "{error}");
            let cut = embed(&model, &[&long], |options| options.truncate = true).await;
            assert_eq!(cut.unwrap(), whole);
        }
    }
}

#[tokio::test]
async fn fewer_dimensions_keep_unit_length_and_more_are_refused() {
    let tiny = TinyBert::new();
    let short = embed(&tiny.model(), &["cat"], |options| options.dimensions = Some(3)).await;
    assert_close(&short.unwrap().vectors[0], &tiny.reference(&[2, 4, 3], 3));
    let long = embed(&tiny.model(), &["cat"], |options| options.dimensions = Some(9)).await;
    assert!(long.unwrap_err().to_string().contains("has at most 8"));
}

#[tokio::test]
async fn a_model_that_would_give_wrong_vectors_is_refused() {
    let config = |key, value| TinyBert::new().with_setting("config.json", key, value);
    let pooling = |content| TinyBert::new().with("1_Pooling/config.json", content);
    let dense = json!([{ "type": "sentence_transformers.models.Dense" }]);
    let metaspace = json!({ "type": "Metaspace" });
    for (tiny, named) in [
        (config("model_type", json!("mpnet")), "mpnet"),
        (config("hidden_act", json!("relu")), "relu"),
        (pooling(json!({ "pooling_mode_cls_token": true })), "cls_token"),
        (pooling(json!({ "pooling_mode": "max" })), "max"),
        (TinyBert::new().with("modules.json", dense), "Dense"),
        (TinyBert::new().with_setting("tokenizer.json", "pre_tokenizer", metaspace), "WordPiece"),
    ] {
        let error = tiny.model().load().await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Unsupported);
        assert!(error.to_string().contains(named), "{error}");
    }
    for (key, size) in [("num_attention_heads", 0), ("hidden_size", 16)] {
        let error = config(key, json!(size)).model().load().await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Storage, "{error}");
    }
}

#[tokio::test]
async fn a_download_brings_the_optional_files_and_is_not_listed_as_a_language_model() {
    let tiny = TinyBert::new()
        .with("sentence_bert_config.json", json!({ "max_seq_length": 3 }))
        .with("1_Pooling/config.json", json!({ "pooling_mode_mean_tokens": true }));
    let answer = move |request: &Request| {
        let file = request.path.strip_prefix("/acme/bert/resolve/main/").unwrap();
        let missing = |_| Response::new("Entry not found").status(404);
        fs::read(tiny.0.path().join(file)).map_or_else(missing, Response::new)
    };
    let (hub, cache) = (ReplayServer::from_fn(answer).await.unwrap(), TempDir::new().unwrap());
    let provider =
        Embedded::new().cache_dir(cache.path()).settings(Settings::new().base_url(hub.url()));
    let model = provider.embedding_model("acme/bert");
    assert_eq!((model.provider(), model.model_id()), ("embedded", "acme/bert"));
    embed(&model, &["cat"], |_| {}).await.unwrap();
    let error = embed(&model, &["cats"], |_| {}).await.unwrap_err();
    assert!(error.to_string().contains("the text has more than the 3 tokens"), "{error}");
    assert!(cache.path().join("acme/bert/1_Pooling/config.json").exists());
    assert_eq!(hub.requests().len(), 6);
    assert_eq!(provider.list_models().await.unwrap().len(), 1);
}

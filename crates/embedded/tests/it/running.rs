//! Computing: the cache, sampling and limits.

use candle_core::{DType, Device, Tensor};
use candle_nn::VarBuilder;
use candle_transformers::generation::{LogitsProcessor, Sampling};
use candle_transformers::models::granitemoehybrid::{
    GraniteMoeHybrid, GraniteMoeHybridCache, GraniteMoeHybridConfig,
};
use futures::{StreamExt, TryStreamExt};
use lariat_embedded::provider_core::Finish;
use lariat_embedded::{
    CallOptions, Embedded, ErrorKind, LanguageModel, LanguageModelExt, Message, StreamPart,
};
use serde_json::json;

use crate::tiny::{MARKS, Tiny};

fn short(prompt: &str) -> CallOptions {
    let mut call = CallOptions::new(prompt);
    call.max_output_tokens = Some(12);
    call.include_raw_chunks = true;
    call.include_request_body = true;
    call
}

async fn tokens(model: &Embedded, call: &CallOptions) -> Vec<u32> {
    let token = async |part| match part {
        StreamPart::Raw { raw_value, .. } => Ok(raw_value["token"].as_u64().map(|id| id as u32)),
        _ => Ok(None),
    };
    model.do_stream(call).await.unwrap().stream.try_filter_map(token).try_collect().await.unwrap()
}

/// What `candle-transformers` writes with the seed 1, computing the whole text afresh for each token.
fn reference(tiny: &Tiny, prompt: &str, count: usize, sampling: Sampling) -> Vec<u32> {
    let mut sampler = LogitsProcessor::from_sampling(1, sampling);
    let config: GraniteMoeHybridConfig = serde_json::from_slice(&tiny.read("config.json")).unwrap();
    let (config, cpu) = (config.into_config(false), &Device::Cpu);
    let weights =
        VarBuilder::from_buffered_safetensors(tiny.read("model.safetensors"), DType::F32, cpu);
    let network = GraniteMoeHybrid::load(weights.unwrap(), &config).unwrap();
    let mut cache = GraniteMoeHybridCache::new(false, DType::F32, &config, cpu).unwrap();
    let numbered = MARKS.iter().zip('\u{100}'..);
    let text =
        numbered.fold(prompt.to_owned(), |text, (mark, id)| text.replace(mark, &id.to_string()));
    let mut tokens: Vec<u32> = text.chars().map(u32::from).collect();
    for _ in 0..count {
        let input = Tensor::new(&tokens[..], cpu).unwrap().unsqueeze(0).unwrap();
        let logits = network.forward(&input, 0, &mut cache).unwrap();
        tokens.push(sampler.sample(&logits.squeeze(0).unwrap()).unwrap());
    }
    tokens.split_off(tokens.len() - count)
}

#[tokio::test]
async fn reading_in_pieces_and_from_the_cache_changes_no_token() {
    let tiny = Tiny::random();
    let model = tiny.model();
    let first = short(&"A long question. ".repeat(8));
    let mut longer = first.clone();
    longer.prompt.extend([Message::assistant("Yes."), Message::user("And?")]);
    let mut answers = Vec::new();
    for call in [&first, &first, &longer, &short("Another one")] {
        let prompt = model.do_stream(call).await.unwrap().request_body.unwrap();
        answers.push(tokens(&model, call).await);
        assert_eq!(answers.last().unwrap(), &reference(&tiny, &prompt, 12, Sampling::ArgMax));
    }
    answers.dedup();
    assert_eq!(answers.len(), 3, "the model must depend on its prompt: {answers:?}");
}

#[tokio::test]
async fn grouped_heads_multipliers_and_sampling_match_the_reference() {
    // With these, two query heads share each of two key-value heads.
    let tiny = Tiny::random()
        .with_config("num_attention_heads", json!(4))
        .with_config("num_key_value_heads", json!(2))
        .with_config("embedding_multiplier", json!(12))
        .with_config("residual_multiplier", json!(0.263))
        .with_config("logits_scaling", json!(4));
    let (model, temperature) = (tiny.model(), 0.5);
    for (top_k, top_p, sampling) in [
        (None, None, Sampling::All { temperature }),
        (Some(20), None, Sampling::TopK { k: 20, temperature }),
        (None, Some(0.6), Sampling::TopP { p: 0.6, temperature }),
        (Some(40), Some(0.3), Sampling::TopKThenTopP { k: 40, p: 0.3, temperature }),
    ] {
        let mut call = short("Hi");
        (call.temperature, call.seed) = (Some(temperature), Some(1));
        (call.top_k, call.top_p) = (top_k, top_p);
        // Without tools the token that opens a call is banned, which the reference does not know.
        call.tools = crate::with_weather("").tools;
        let prompt = model.do_stream(&call).await.unwrap().request_body.unwrap();
        let written = tokens(&model, &call).await;
        assert!(written.len() >= 4, "{written:?}");
        assert_eq!(written, reference(&tiny, &prompt, written.len(), sampling));
    }
}

#[tokio::test]
async fn usage_says_how_much_was_read_before() {
    let tiny = Tiny::saying(&["O", "K"]);
    let model = tiny.model();
    let input = async |call: &CallOptions| {
        let input = model.generate(call).await.unwrap().usage.input_tokens;
        (input.total.unwrap(), input.cache_read.unwrap())
    };
    let mut call = CallOptions::from_messages([Message::system("S"), Message::user("U")]);
    assert_eq!(input(&call).await, (31, 0));
    call.prompt.extend([Message::assistant("OK"), Message::user("V")]);
    assert_eq!(input(&call).await, (55, 33));
    call.prompt[1] = Message::user("W");
    assert_eq!(input(&call).await, (55, 10));
}

#[tokio::test]
async fn sampling_follows_its_options() {
    let tiny = Tiny::random();
    let model = tiny.model();
    let sample = async |change: fn(&mut CallOptions)| {
        let mut call = short("Hi");
        (call.temperature, call.seed) = (Some(2.0), Some(-1));
        change(&mut call);
        tokens(&model, &call).await
    };
    let (likeliest, drawn) = (tokens(&model, &short("Hi")).await, sample(|_| {}).await);
    assert_ne!(drawn, likeliest);
    assert_eq!(sample(|_| {}).await, drawn);
    assert_ne!(sample(|call| call.seed = Some(2)).await, drawn);
    assert_eq!(sample(|call| call.top_k = Some(1)).await, likeliest);
    assert_eq!(sample(|call| call.top_p = Some(1e-6)).await, likeliest);
    assert_eq!(sample(|call| call.temperature = Some(1e-30)).await, likeliest);
}

#[tokio::test]
async fn the_rope_base_is_read_where_newer_transformers_saves_it() {
    let answer = async |tiny: Tiny| tokens(&tiny.model(), &short("Hi")).await;
    let moved = Tiny::random()
        .with_config("rope_theta", json!(10_000))
        .with_config("rope_parameters", json!({ "rope_type": "default", "rope_theta": 50 }));
    let expected = answer(Tiny::random()).await;
    assert_eq!(answer(moved).await, expected);
    assert_ne!(answer(Tiny::random().with_config("rope_theta", json!(10_000))).await, expected);
}

#[tokio::test]
async fn the_context_limits_the_prompt_and_the_answer() {
    let tiny = Tiny::saying(&["la", "la"]);
    let call = CallOptions::from_messages([Message::system("S"), Message::user("U")]);
    let reply = tiny.model().context_tokens(33).generate(&call).await.unwrap();
    assert_eq!((&*reply.text(), reply.finish_reason.unified), ("lala", Finish::Length));

    let error = tiny.model().context_tokens(31).generate(&call).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::ContextOverflow);
    assert!(error.to_string().contains("has 31 tokens"), "{error}");
    assert!(error.to_string().contains("context_tokens"), "{error}");

    for huge in ["x".repeat(1 << 24), "x ".repeat(3000)] {
        let error = tiny.model().generate(&CallOptions::new(huge)).await.unwrap_err();
        assert!(error.to_string().contains("at least 2048 tokens"), "{error}");
    }
}

#[tokio::test]
async fn a_stream_that_is_not_read_holds_up_no_other() {
    let tiny = Tiny::random();
    let (model, call) = (tiny.model(), short("Hi"));
    let alone = tokens(&tiny.model(), &call).await;
    let mut idle = model.do_stream(&CallOptions::new("Idle")).await.unwrap().stream;
    assert_eq!(idle.by_ref().take(4).count().await, 4);
    let other = short("Other");
    assert_eq!(tokio::join!(tokens(&model, &call), tokens(&model, &other)).0, alone);
}

#[tokio::test]
async fn the_context_size_is_known_for_the_default_model_and_for_one_that_is_loaded() {
    let size = |model: &Embedded| model.capabilities().context_tokens;
    assert_eq!(size(&Embedded::new()), Some(8192));
    assert_eq!(size(&Embedded::new().context_tokens(1 << 20)), Some(32_768));

    let tiny = Tiny::saying(&["la"]);
    let model = tiny.model();
    assert_eq!(size(&model), None);
    model.load().await.unwrap();
    assert_eq!((size(&model), size(&model.context_tokens(33))), (Some(2048), Some(33)));
}

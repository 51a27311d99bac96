use lariat_openai::ErrorKind;
use lariat_openai::provider_core::{Content, Finish, Metadata};
use lariat_testkit::Conformance;

use super::*;

#[tokio::test]
async fn it_passes_the_conformance_suite() {
    let deltas = [json!({ "content": "Olá ☃" }), piece(Some(0), "a", "add", r#"{"a":1}"#)];
    let report = Conformance::over_http(answer(&deltas, "tool_calls"), |target| {
        let settings = Settings::new()
            .base_url(&target.base_url)
            .api_key(&target.api_key)
            .max_event_size(target.max_event_size)
            .response_timeout(target.timeout)
            .idle_timeout(target.timeout);
        Ok(OpenAi::new(settings)?.model("gpt-4o"))
    });
    let report = report.run().await;
    assert!(report.is_ok() && report.skipped().is_empty(), "{report}");
}

#[tokio::test]
async fn each_finish_reason_is_mapped() {
    for (raw, unified) in [
        ("stop", Finish::Stop),
        ("eos", Finish::Stop),
        ("EOS_TOKEN", Finish::Stop),
        ("EndTurn", Finish::Stop),
        ("MAX_TOKENS", Finish::Length),
        ("SAFETY", Finish::ContentFilter),
        ("length", Finish::Length),
        ("content_filter", Finish::ContentFilter),
        ("insufficient_system_resource", Finish::Error),
        ("novel", Finish::Other),
        ("", Finish::Other),
    ] {
        assert_eq!(reply(answer(&[], raw)).await.finish_reason.unified, unified);
    }
}

#[tokio::test]
async fn azures_empty_chunks_hide_neither_the_id_nor_the_reason() {
    let first = json!({ "id": "", "model": "", "choices": [] });
    let last =
        json!({ "id": "", "choices": [{ "finish_reason": null, "content_filter_results": {} }] });
    let events = [vec![first], chunks(&[json!({ "content": "a" })], "length"), vec![last]].concat();
    let reply = reply(Response::sse(events)).await;
    assert_eq!(
        (reply.response.id.as_deref(), reply.finish_reason.unified),
        (Some("c1"), Finish::Length)
    );
}

#[tokio::test]
async fn reasoning_refusals_and_sources_are_read_in_all_their_forms() {
    let thinking = json!({ "type": "thinking", "thinking": [{ "type": "text", "text": "c" }] });
    let deltas = [
        json!({ "reasoning_content": "a", "reasoning": "a" }),
        json!({ "reasoning_content": "", "reasoning": "b", "content": null }),
        json!({ "content": [thinking, { "type": "text", "text": "1" }] }),
        json!({ "refusal": "2", "annotations": [{ "url_citation": { "url": "https://example.com" } }] }),
    ];
    let reply = reply(answer(&deltas, "stop")).await;
    assert_eq!((&*reply.reasoning(), &*reply.text(), reply.sources.len()), ("abc", "12", 1));
}

#[tokio::test]
async fn the_last_usage_counts_and_always_includes_reasoning() {
    for (completion, total) in [(30, 40), (10, 40)] {
        let usage = json!({ "choices": [], "usage": {
            "prompt_tokens": 10, "completion_tokens": completion, "total_tokens": total,
            "prompt_cache_hit_tokens": 4, "completion_tokens_details": { "reasoning_tokens": 20 },
        } });
        let events = [chunks(&[], "stop"), vec![usage.clone(), usage, "[DONE]".into()]].concat();
        let expected = json!({
            "inputTokens": { "total": 10, "noCache": 6, "cacheRead": 4 },
            "outputTokens": { "total": 30, "text": 10, "reasoning": 20 },
        });
        assert_eq!(json!(reply(Response::sse(events)).await.usage), expected);
    }
}

#[tokio::test]
async fn a_failure_in_mid_stream_is_an_error_even_after_a_reason() {
    use ErrorKind as K;
    let after_stop = |last: Value| [chunks(&[], "stop"), vec![last]].concat();
    for (events, kind) in [
        (
            after_stop(json!({ "error": { "code": 429, "message": "no" }, "choices": [] })),
            K::RateLimit,
        ),
        (
            after_stop(json!({ "choices": [{ "error": { "code": 502, "message": "no" } }] })),
            K::Server,
        ),
        (after_stop(json!({ "object": "error", "code": 400, "message": "no" })), K::InvalidRequest),
        (after_stop(json!({ "error": { "code": "tool_use_failed" } })), K::InvalidOutput),
        (
            vec![json!({ "error": "The model is loaded with context length 4096" })],
            K::ContextOverflow,
        ),
        (chunks(&[json!({ "content": "a" })], ""), K::Truncated),
        (vec![json!({ "type": "message_start" })], K::Protocol),
    ] {
        let server = ReplayServer::start([Response::sse(events)]).await.unwrap();
        let model = service(Dialect::OPENAI, server.url()).model("m");
        assert_eq!(model.generate(&CallOptions::new("Hi")).await.unwrap_err().kind(), kind);
    }
}

#[tokio::test]
async fn no_odd_usage_figure_fails_an_answer() {
    for (usage, expected) in [
        (json!({ "prompt_tokens": 5, "completion_tokens": -3 }), [Some(5), None, None]),
        (json!({ "prompt_tokens": "5", "completion_tokens": 3.0 }), [Some(5), Some(3), None]),
        (json!({ "prompt_tokens": 5, "prompt_tokens_details": "none" }), [Some(5), None, None]),
        (json!({ "prompt_tokens": 5, "num_cached_tokens": 4 }), [Some(5), None, Some(4)]),
        (json!("unknown"), [None; 3]),
    ] {
        let last = json!({ "choices": [], "usage": usage });
        let events = [chunks(&[json!({ "content": "a" })], "stop"), vec![last]].concat();
        let reply = reply(Response::sse(events)).await;
        let (input, output) = (reply.usage.input_tokens, reply.usage.output_tokens);
        assert_eq!(
            (&*reply.text(), [input.total, output.total, input.cache_read]),
            ("a", expected)
        );
    }
}

#[tokio::test]
async fn an_opening_think_block_is_reasoning_however_it_is_split() {
    for (content, reasoning, text) in [
        ("\n<think>a < é</think>\n\nb <think>", "a < é", "b <think>"),
        ("<think>cut</thi", "cut</thi", ""),
        (" <thin", "", " <thin"),
        ("<thing> <think>a</think>", "", "<thing> <think>a</think>"),
    ] {
        let letters: Vec<_> = content.chars().collect();
        for (size, spec) in [(1, "openai-compatible:m"), (3, "vllm:m"), (99, "llama.cpp:m")] {
            let delta = |letters: &[char]| json!({ "content": String::from_iter(letters) });
            let deltas: Vec<_> = letters.chunks(size).map(delta).collect();
            let (reply, _) = exchange(spec, &CallOptions::new("Hi"), answer(&deltas, "stop")).await;
            assert_eq!((&*reply.reasoning(), &*reply.text()), (reasoning, text), "{size}");
        }
    }
}

#[tokio::test]
async fn an_option_turns_think_tags_on_or_off() {
    let content = "<think>a</think>b";
    for (spec, option, text) in [
        ("vllm:m", json!(false), content),
        ("openai:gpt-4o", json!(null), content),
        ("openai:m", json!(true), "b"),
    ] {
        let mut call = CallOptions::new("Hi");
        call.provider_options = Metadata::new().with(split(spec).0.name(), "think_tags", option);
        let (reply, body) =
            exchange(spec, &call, answer(&[json!({ "content": content })], "stop")).await;
        assert_eq!((&*reply.text(), body.get("think_tags")), (text, None), "{spec}");
    }
}

#[tokio::test]
async fn a_spoken_answer_gives_its_transcript_and_a_file() {
    let deltas = [("Hel", "AQ=="), ("lo", "AgM=")]
        .map(|(transcript, data)| json!({ "audio": { "transcript": transcript, "data": data } }));
    let reply = reply(answer(&deltas, "stop")).await;
    let [_, Content::File(file)] = reply.message.content() else { panic!("{reply:?}") };
    assert_eq!((&*reply.text(), &*file.media_type), ("Hello", "audio/pcm"));
    assert_eq!(file.to_bytes().unwrap(), [1, 2, 3]);
}

#[tokio::test]
async fn the_cost_that_openrouter_or_xai_reports_is_kept() {
    let details = json!({ "upstream_inference_cost": 0.5 });
    for (spec, usage, expected) in [
        ("openrouter:m", json!({ "cost": 0.0012 }), Some("$0.0012")),
        ("openai:m", json!({ "cost": 0.25, "cost_details": details }), Some("$0.25")),
        (
            "openrouter:m",
            json!({ "cost": 0.25, "cost_details": details, "is_byok": true }),
            Some("$0.75"),
        ),
        ("openai:grok", json!({ "cost_in_usd_ticks": 1_497_500 }), Some("$0.00014975")),
        ("openai:m", json!({ "cost": 7 }), None),
        ("openrouter:m", json!({ "cost": -1 }), None),
    ] {
        let events = [chunks(&[], "stop"), vec![json!({ "usage": usage })]].concat();
        let (reply, _) = exchange(spec, &CallOptions::new("Hi"), Response::sse(events)).await;
        assert_eq!(
            reply.usage.reported_cost.map(|cost| cost.to_string()).as_deref(),
            expected,
            "{usage}"
        );
    }
}

use lariat_gemini::provider_core::{Finish, Usage};

use super::*;

#[tokio::test]
async fn thoughts_text_and_files_keep_their_order_and_signatures() {
    let reply = reply([
        json!([{ "text": "Hm", "thought": true }, { "text": ".", "thought": true, "thoughtSignature": "a" }]),
        json!([{ "text": "Hel", "thoughtSignature": "b" }, { "text": "" }]),
        json!([{ "text": "lo" }, { "inlineData": { "mimeType": "image/png", "data": "AAAA" }, "thoughtSignature": "c" }]),
        json!([{ "text": "", "thoughtSignature": "d" }]),
    ])
    .await;
    let signed = |signature| json!({ "google": { "thoughtSignature": signature } });
    assert_eq!(
        json!(reply.message.content()),
        json!([
            { "type": "reasoning", "text": "Hm.", "providerOptions": signed("a") },
            { "type": "text", "text": "Hello", "providerOptions": signed("b") },
            { "type": "file", "mediaType": "image/png", "data": "AAAA", "providerOptions": signed("c") },
            { "type": "text", "text": "", "providerOptions": signed("d") },
        ])
    );
}

#[tokio::test]
async fn calls_without_ids_get_distinct_ones_and_a_later_stop_means_tool_calls() {
    let call = json!({ "functionCall": { "name": "now" } });
    let reply = reply([json!([call, call]), json!([call])]).await;
    let calls: Vec<_> = reply.tool_calls.iter().map(|c| (&*c.tool_call_id, &*c.input)).collect();
    assert_eq!(calls, [("call_1", "{}"), ("call_2", "{}"), ("call_3", "{}")]);
    assert_eq!(reply.finish_reason.unified, Finish::ToolCalls);
    assert_eq!(reply.finish_reason.raw.as_deref(), Some("STOP"));
}

#[tokio::test]
async fn no_odd_usage_figure_fails_an_answer() {
    for odd in [json!(-3), json!(1.5), json!("many"), json!([1]), json!({ "n": 1 }), json!(1e30)] {
        let counts = json!({ "promptTokenCount": "5", "candidatesTokenCount": odd });
        for (report, usage) in [(counts, Usage::new(5, None)), (odd, Usage::default())] {
            let events = [
                json!({ "usageMetadata": report }),
                chunk(json!([{ "text": "a" }])),
                finish("STOP"),
            ];
            let reply = answer(Response::sse(events)).await.unwrap();
            assert_eq!((&*reply.text(), reply.usage), ("a", usage), "{report}");
        }
    }
}

#[tokio::test]
async fn the_last_counts_win_and_add_up_to_the_total() {
    let counts = json!({
        "promptTokenCount": 80, "cachedContentTokenCount": 50, "toolUsePromptTokenCount": 20,
        "candidatesTokenCount": 5, "thoughtsTokenCount": 7,
    });
    let events = [
        json!({ "usageMetadata": { "promptTokenCount": 170 }, "responseId": "r", "modelVersion": "m" }),
        json!({ "usageMetadata": counts }),
        json!({ "usageMetadata": { "trafficType": "ON_DEMAND" } }),
    ];
    let usage = Usage::new(100, 12).with_cache(Some(50), None).with_reasoning(Some(7));
    assert_eq!(answer(Response::sse(events.clone())).await.unwrap_err().usage(), usage);
    let reply = answer(Response::sse(events.into_iter().chain([finish("STOP")]))).await.unwrap();
    assert_eq!(reply.usage, usage);
    assert_eq!(json!(reply.response), json!({ "id": "r", "modelId": "m" }));
}

#[tokio::test]
async fn results_of_googles_tools_find_their_calls_without_ids() {
    let code = json!({ "executableCode": { "language": "PYTHON", "code": "1/0" } });
    let ran = |outcome| json!({ "codeExecutionResult": { "outcome": outcome } });
    let reply = reply([json!([code, ran("OUTCOME_FAILED"), code, ran("OUTCOME_OK")])]).await;
    let results = reply.message.tool_results();
    let results: Vec<_> =
        results.map(|r| (&*r.tool_call_id, &*r.tool_name, r.output.is_error())).collect();
    assert_eq!(results, [("call_1", "code_execution", true), ("call_2", "code_execution", false)]);
    assert_eq!((reply.tool_calls.len(), reply.finish_reason.unified), (0, Finish::Stop));
}

#[tokio::test]
async fn every_kind_of_source_comes_once() {
    let page = |url, status| json!({ "retrievedUrl": url, "urlRetrievalStatus": status });
    let document = json!({ "retrievedContext": { "title": "Plan", "text": "…" } });
    let first = json!({
        "urlContextMetadata": { "urlMetadata": [
            page("https://a.test", "URL_RETRIEVAL_STATUS_SUCCESS"),
            page("https://read.test", "URL_RETRIEVAL_STATUS_SUCCESS"),
            page("https://down.test", "URL_RETRIEVAL_STATUS_ERROR"),
        ] },
        "groundingMetadata": { "groundingChunks": [document] },
    });
    let second = json!({
        "finishReason": "STOP",
        "citationMetadata": { "citationSources": [{ "uri": "https://cited.test" }, {}] },
        "groundingMetadata": { "groundingChunks": [
            { "web": { "uri": "https://a.test", "title": "A" } },
            { "maps": { "uri": "https://map.test" } },
            { "image": { "sourceUri": "https://image.test" } },
            document,
        ] },
    });
    let events = [first, second].map(|candidate| json!({ "candidates": [candidate] }));
    let reply = answer(Response::sse(events)).await.unwrap();
    let sources: Vec<_> = reply.sources.iter().map(|source| json!(source)).collect();
    assert_eq!(
        Value::from_iter(sources.iter().map(|source| json!([source["url"], source["title"]]))),
        json!([
            [null, "Plan"],
            ["https://a.test", "A"],
            ["https://map.test", null],
            ["https://image.test", null],
            ["https://cited.test", null],
            ["https://read.test", null],
        ])
    );
    let grounding = reply.message.provider_options().get("google", "groundingMetadata").unwrap();
    assert_eq!(grounding["groundingChunks"].as_array().unwrap().len(), 5);
}

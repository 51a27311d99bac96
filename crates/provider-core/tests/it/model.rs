use std::sync::Arc;

use super::*;

#[tokio::test]
async fn generate_folds_a_stream_in_order_with_its_metadata() {
    let reply = reply(|out| {
        out.response_metadata(ResponseMetadata::new(Some("r".into()), None));
        out.end_reasoning(Metadata::new().with("p", "redacted", "x"));
        out.reasoning("Hm");
        out.text("One ");
        out.text("two");
        let mut call = RawToolCall::new("c", "search", "{}");
        call.provider_executed = true;
        out.tool_call(call);
        for (value, preliminary) in [(1, true), (2, false)] {
            let mut result = ProviderToolResult::new("c", "search", json!(value));
            result.preliminary = preliminary;
            out.tool_result(result);
        }
        out.text(".");
        out.response_metadata(ResponseMetadata::new(None, Some("m".into())));
        out.finish_with(Finish::Stop, Usage::new(1, 2), Metadata::new().with("p", "session", "s"));
    })
    .await;
    assert_eq!(
        json!(reply.message),
        json!({ "role": "assistant", "providerOptions": { "p": { "session": "s" } }, "content": [
            { "type": "reasoning", "text": "", "providerOptions": { "p": { "redacted": "x" } } },
            { "type": "reasoning", "text": "Hm" },
            { "type": "text", "text": "One two" },
            { "type": "tool-call", "toolCallId": "c", "toolName": "search", "input": {}, "providerExecuted": true },
            { "type": "tool-result", "toolCallId": "c", "toolName": "search", "output": { "type": "json", "value": 2 } },
            { "type": "text", "text": "." },
        ] })
    );
    assert_eq!((&*reply.text(), &*reply.reasoning()), ("One two.", "Hm"));
    assert_eq!(json!(reply.response), json!({ "id": "r", "modelId": "m" }));
    assert_eq!((reply.finish_reason.unified, reply.tool_calls.len()), (Finish::Stop, 0));
    assert_eq!(reply.usage.total(), Some(3));
}

#[tokio::test]
async fn half_an_answer_is_never_a_reply() {
    let error = Writes(|out| out.text("Hal")).generate(&CallOptions::new("Hi")).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Truncated);
    assert_eq!(ReplyBuilder::default().build().unwrap_err().kind(), ErrorKind::Truncated);
}

#[tokio::test]
async fn pointers_forward_everything_and_do_generate_is_unsupported() {
    let model: Arc<dyn LanguageModel> = Arc::new(Writes(|_| {}));
    let model: Box<dyn LanguageModel> = Box::new(model);
    assert_eq!((format!("{model:?}"), model.specification_version()), ("test:writes".into(), "v3"));
    assert!(model.capabilities().tool_choice);
    let error = model.do_generate(&CallOptions::new("Hi")).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unsupported);
}

#[tokio::test]
async fn each_unhandled_setting_in_use_is_a_warning_and_headers_stay_out_of_debug() {
    let mut call = CallOptions::new("Hi");
    assert_eq!(call.warnings_except(&[]), []);
    (call.seed, call.top_k, call.tool_choice) = (Some(1), Some(2), ToolChoice::None);
    call.headers.push(("x-key".into(), "made-up-secret".into()));
    let reply = Writes(|out| out.finish(Finish::Stop, Usage::default())).generate(&call).await;
    let warnings: Vec<_> = reply.unwrap().warnings.iter().map(Warning::to_string).collect();
    assert_eq!(
        warnings,
        ["topK", "toolChoice", "headers"].map(|name| format!("{name}: not supported"))
    );
    assert!(!format!("{call:?}").contains("made-up-secret"));
}

/// Fails with the id that it was asked for, to show what the registry passed on.
struct Named(&'static str);

impl Provider for Named {
    fn name(&self) -> &str {
        self.0
    }

    fn language_model(&self, id: &str) -> Result<Arc<dyn LanguageModel>, Error> {
        Err(Error::new(ErrorKind::ModelNotFound, format!("{} got {id}.", self.0)))
    }
}

#[tokio::test]
async fn the_registry_splits_at_the_first_colon_and_lists_its_providers() {
    let registry = ProviderRegistry::new().with(Named("two")).with(Named("One"));
    for (spec, said) in [
        ("one:granite4:350m", "One got granite4:350m."),
        (" TWO : Big ", "two got Big."),
        ("three:x", "provider 'three' is not supported; use one of: one, two"),
        ("one", "write PROVIDER:MODEL, with one of: one, two"),
        ("one: ", "write PROVIDER:MODEL"),
        ("", "write PROVIDER:MODEL"),
    ] {
        let error = registry.model(spec).unwrap_err();
        assert!(error.to_string().contains(said), "{spec}: {error}");
    }
    let error = registry.provider("one").unwrap().check().await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unsupported);
}

#[test]
fn a_lazy_provider_is_made_once_and_its_failure_harms_no_other() {
    let made = std::sync::Arc::new(std::sync::atomic::AtomicUsize::new(0));
    let count = made.clone();
    let registry = ProviderRegistry::new()
        .with_lazy::<Named>("broken", || Err(Error::new(ErrorKind::Auth, "no key")))
        .with_lazy("Good", move || {
            count.fetch_add(1, std::sync::atomic::Ordering::Relaxed);
            Ok(Named("good"))
        });
    let times = || made.load(std::sync::atomic::Ordering::Relaxed);
    assert_eq!(registry.model("broken:x").unwrap_err().kind(), ErrorKind::Auth);
    assert_eq!(times(), 0);
    for _ in 0..2 {
        assert_eq!(registry.provider("good").unwrap().name(), "good");
    }
    assert_eq!(times(), 1);
}

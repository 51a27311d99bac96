use lariat_openai::{ErrorKind, Provider};

use super::*;

#[test]
fn dialects_are_found_by_name() {
    for dialect in Dialect::all() {
        assert_eq!(Dialect::named(&dialect.name().to_uppercase()), Some(dialect));
        assert_eq!(service(dialect, "http://127.0.0.1:1").name(), dialect.name());
    }
    assert_eq!(Dialect::named(" llamacpp "), Some(Dialect::LLAMA_CPP));
    assert_eq!(Dialect::named("gemini"), None);
    let error = OpenAi::for_dialect(Dialect::AZURE, Settings::new()).unwrap_err();
    assert!(error.to_string().contains("AZURE_OPENAI_ENDPOINT"), "{error}");
}

#[tokio::test]
async fn each_form_of_base_url_reaches_the_right_path() {
    let server = ReplayServer::from_fn(|_| answer(&[], "stop")).await.unwrap();
    let dated = "/openai/deployments/mine/chat/completions?api-version=1";
    for (dialect, end, path) in [
        (Dialect::OPENAI, "", "/chat/completions"),
        (Dialect::OPENAI, "/v1/", "/v1/chat/completions"),
        (Dialect::AZURE, "/", "/openai/v1/chat/completions"),
        (Dialect::AZURE, "/openai/v1", "/openai/v1/chat/completions"),
        (Dialect::AZURE, "/?api-version=1", dated),
        (Dialect::AZURE, dated, dated),
    ] {
        let settings = Settings::new().base_url(format!("{}{end}", server.url())).api_key("k");
        let model = OpenAi::for_dialect(dialect, settings).unwrap().model("mine");
        model.generate(&CallOptions::new("Hi")).await.unwrap();
        let request = server.requests().pop().unwrap();
        let keys = (request.header("api-key"), request.header("authorization"));
        let expected =
            if dialect == Dialect::AZURE { (Some("k"), None) } else { (None, Some("Bearer k")) };
        assert_eq!((&*request.path, keys), (path, expected));
    }
}

#[tokio::test]
async fn each_failure_has_its_kind_and_names_the_cause() {
    use ErrorKind as K;
    let coded = |code: &str| json!({ "error": { "code": code, "message": "no" } });
    let said = |message: &str| json!({ "error": { "message": message } });
    let upstream = json!({ "error": { "message": "Failed", "metadata": { "raw": "the cause" } } });
    for (status, body, kind, words) in [
        (429, coded("insufficient_quota"), K::Quota, "billing"),
        (429, upstream, K::RateLimit, "the cause"),
        (400, coded("context_length_exceeded"), K::ContextOverflow, "shorten"),
        (404, said("model 'x' not found"), K::ModelNotFound, "'x'"),
        (404, said("File Not Found"), K::InvalidRequest, "/v1"),
        (401, json!({ "detail": "Who?" }), K::Auth, "OPENAI_API_KEY"),
        (500, said("tools param requires --jinja flag"), K::Unsupported, "llama-server"),
        (500, said("oops"), K::Server, "oops"),
    ] {
        let server = ReplayServer::start([Response::json(&body).status(status)]).await.unwrap();
        let error = service(Dialect::OPENAI, server.url()).check().await.unwrap_err();
        assert_eq!(
            (error.kind(), error.is_retryable()),
            (kind, matches!(kind, K::RateLimit | K::Server))
        );
        assert!(error.to_string().contains(words), "{error}");
    }
}

#[tokio::test]
async fn the_list_holds_chat_models_and_openrouter_checks_its_key_elsewhere() {
    let list = json!({ "data": [{ "id": "a", "context_length": 8 }, { "id": "text-embedding-3" }, { "id": "b" }] });
    let server = ReplayServer::from_fn(move |_| Response::json(&list)).await.unwrap();
    let openrouter = service(Dialect::OPENROUTER, server.url());
    let models = openrouter.list_models().await.unwrap();
    assert_eq!(json!(models), json!([{ "id": "a", "maxInputTokens": 8 }, { "id": "b" }]));
    openrouter.check().await.unwrap();
    assert_eq!(server.requests()[1].path, "/key");
}

#[tokio::test]
async fn the_retry_header_decides_and_a_conflict_is_retried() {
    for (status, header, expected) in [
        (409, "", true),
        (409, "false", false),
        (500, "false", false),
        (400, "true", true),
        (400, "", false),
    ] {
        let response = Response::new("No").status(status).header("x-should-retry", header);
        let server = ReplayServer::start([response]).await.unwrap();
        let error =
            service(Dialect::OPENAI, server.url()).model("m").generate("Hi").await.unwrap_err();
        assert_eq!(error.is_retryable(), expected, "{status} {header}");
    }
}

#[tokio::test]
async fn a_refusal_of_stream_options_says_how_to_leave_them_out() {
    for (status, body) in [
        (400, json!({ "error": { "message": "Unknown parameter: 'stream_options'." } })),
        (422, json!({ "detail": [{ "loc": ["body", "include_usage"], "msg": "Extra input" }] })),
    ] {
        let server = ReplayServer::start([Response::json(&body).status(status)]).await.unwrap();
        let error =
            service(Dialect::LLAMA_CPP, server.url()).model("m").generate("Hi").await.unwrap_err();
        let advice = r#"`omit = ["stream_options"]` under `[provider_options."llama.cpp"]`"#;
        assert!(error.to_string().contains(advice), "{error}");
    }
}

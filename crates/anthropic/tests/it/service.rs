use lariat_anthropic::provider_core::{File, Metadata, ToolChoice};
use lariat_anthropic::{ErrorKind, Message, Provider};

use super::*;

#[tokio::test]
async fn the_base_url_may_end_in_v1_and_options_reach_the_request() {
    let server = ReplayServer::from_fn(|_| answer(&[], "end_turn")).await.unwrap();
    let mut call = CallOptions::new("Hi");
    call.provider_options = Metadata::new().with("anthropic", "betas", json!(["a", "b"])).with(
        "anthropic",
        "stream",
        false,
    );
    for end in ["", "/", "/v1", "/v1/"] {
        let settings = Settings::new().base_url(format!("{}{end}", server.url())).api_key("k");
        let model = Anthropic::new(settings).unwrap().model(CLAUDE).option("service_tier", "auto");
        assert_eq!(model.generate(&call).await.unwrap().warnings.len(), 1);
        let request = server.requests().pop().unwrap();
        assert_eq!(request.path, "/v1/messages");
        let headers =
            ["x-api-key", "anthropic-version", "anthropic-beta"].map(|n| request.header(n));
        assert_eq!(headers, ["k", "2023-06-01", "a,b"].map(Some));
        let body = request.json();
        assert_eq!(
            json!([body["service_tier"], body["stream"], body["betas"]]),
            json!(["auto", true, null])
        );
    }
}

#[tokio::test]
async fn a_call_that_cannot_work_is_not_sent() {
    let server = ReplayServer::start([]).await.unwrap();
    let mut unknown = CallOptions::new("Hi");
    unknown.tool_choice = ToolChoice::Tool("absent".into());
    let after_an_answer =
        |last| CallOptions::from_messages([Message::user("Hi"), Message::assistant("Ho"), last]);
    let blank = after_an_answer(Message::user(" "));
    let video = after_an_answer(Message::user(File::new("video/mp4", "AAAA")));
    for call in [CallOptions::new(" "), unknown, blank, video] {
        let error = anthropic(&server).model(CLAUDE).generate(&call).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidRequest);
    }
    assert!(server.requests().is_empty());
}

#[tokio::test]
async fn each_failure_has_its_kind() {
    use ErrorKind as K;
    for (status, r#type, message, hint, kind, retryable) in [
        (400, "invalid_request_error", "prompt is too long: 9", "", K::ContextOverflow, false),
        (400, "", "Input is too long for requested model", "", K::ContextOverflow, false),
        (500, "server_error", "Context size has been exceeded", "", K::ContextOverflow, false),
        (429, "rate_limit_error", "slow down at this context length", "", K::RateLimit, true),
        (400, "invalid_request_error", "Your credit balance is too low", "", K::Quota, false),
        (400, "invalid_request_error", "no", "true", K::InvalidRequest, true),
        (403, "permission_error", "no", "", K::Auth, false),
        (404, "not_found_error", "model: x", "", K::ModelNotFound, false),
        (409, "", "no", "", K::InvalidRequest, true),
        (413, "request_too_large", "no", "", K::TooLarge, false),
        (429, "rate_limit_error", "no", "", K::RateLimit, true),
        (429, "rate_limit_error", "over your monthly spend limit", "", K::Quota, false),
        (500, "api_error", "no", "false", K::Server, false),
        (529, "overloaded_error", "no", "", K::Overloaded, true),
    ] {
        let body = json!({ "type": "error", "error": { "type": r#type, "message": message } });
        let response = Response::json(&body).status(status).header("x-should-retry", hint);
        let server = ReplayServer::start([response]).await.unwrap();
        let error = anthropic(&server).check().await.unwrap_err();
        assert_eq!((error.kind(), error.is_retryable()), (kind, retryable), "{error}");
    }
}

#[tokio::test]
async fn the_model_list_follows_pages_but_not_in_circles() {
    let page = |id: &str, more: bool| {
        Response::json(
            &json!({ "data": [{ "id": id, "max_tokens": 8 }], "has_more": more, "last_id": id }),
        )
    };
    let pages = [page("a", true), page("b", false), page("c", true), page("c", true)];
    let server = ReplayServer::start(pages).await.unwrap();
    let models = anthropic(&server).list_models().await.unwrap();
    let expected =
        json!([{ "id": "a", "maxOutputTokens": 8 }, { "id": "b", "maxOutputTokens": 8 }]);
    assert_eq!(json!(models), expected);
    assert_eq!(server.requests()[1].path, "/v1/models?limit=1000&after_id=a");
    assert_eq!(anthropic(&server).list_models().await.unwrap_err().kind(), ErrorKind::Protocol);
}

#[tokio::test]
async fn betas_join_the_header_of_the_settings_or_the_call() {
    let server = ReplayServer::from_fn(|_| answer(&[], "end_turn")).await.unwrap();
    let settings = Settings::new().base_url(server.url()).header("Anthropic-Beta", "a");
    let model = Anthropic::new(settings).unwrap().model(CLAUDE).option("betas", json!(["b"]));
    let mut call = CallOptions::new("Hi");
    model.generate(&call).await.unwrap();
    call.headers.push(("Anthropic-Beta".into(), "c".into()));
    model.generate(&call).await.unwrap();
    let requests = server.requests();
    assert_eq!([0, 1].map(|at| requests[at].header("anthropic-beta")), ["a,b", "c,b"].map(Some));
}

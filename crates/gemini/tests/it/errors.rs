use std::time::Duration;

use lariat_gemini::ErrorKind as K;

use super::*;

fn failure(code: u16, message: &str, details: Value) -> Value {
    json!({ "error": { "code": code, "message": message, "details": details } })
}

#[tokio::test]
async fn each_refusal_has_its_kind_and_next_step() {
    let daily = json!([{ "violations": [{ "quotaId": "RequestsPerDayPerModel" }] }]);
    let too_long = "The input token count (9) exceeds the maximum number of tokens allowed (8).";
    let none = json!([]);
    for (code, message, details, kind, advice) in [
        (400, KEY, &json!([{ "reason": "API_KEY_INVALID" }]), K::Auth, "GEMINI_API_KEY"),
        (400, too_long, &none, K::ContextOverflow, "shorten"),
        (400, "The model only supports up to 8 tokens", &none, K::ContextOverflow, "shorten"),
        (400, "Request payload size exceeds the limit", &none, K::TooLarge, "Files API"),
        (400, "Unknown name", &none, K::InvalidRequest, "Unknown name"),
        (403, "No", &none, K::Auth, "API key"),
        (404, "models/x is not found", &none, K::ModelNotFound, "model id"),
        (429, "Spent", &daily, K::Quota, "daily"),
        (429, "Your prepayment credits are depleted.", &none, K::Quota, "billing"),
        (429, "Slow down", &none, K::RateLimit, "wait"),
        (503, "Busy", &none, K::Overloaded, "later"),
    ] {
        let body = failure(code, message, details.clone());
        for body in [json!([body]), body] {
            let error = answer(Response::json(&body).status(code)).await.unwrap_err();
            assert_eq!((error.kind(), error.status()), (kind, Some(code)));
            assert_eq!(error.is_retryable(), matches!(kind, K::RateLimit | K::Overloaded));
            assert!(error.to_string().contains(advice), "{error}");
            assert!(!json!(error).to_string().contains(KEY), "{error}");
        }
    }
}

#[tokio::test]
async fn the_wait_comes_from_the_body() {
    let body = failure(429, "Slow down", json!([{}, { "retryDelay": "34.5s" }]));
    let error = answer(Response::json(&body).status(429)).await.unwrap_err();
    assert_eq!(error.retry_after(), Some(Duration::from_millis(34_500)));
}

#[tokio::test]
async fn an_error_in_mid_stream_is_read_in_every_form() {
    let error = failure(503, "Busy", json!([]));
    for ending in [
        format!("{error:#}\n"),
        format!("{error:#}"),
        format!("[{error:#}]"),
        format!("data: {error}\r\n\r\n"),
        format!("data: [{error}]\r\n\r\n"),
    ] {
        let response = Response::new(format!("data: {}\r\n\r\n{ending}", finish("STOP")));
        for response in [response.clone().split(1), response.clone().then_cut(), response] {
            let error = answer(response).await.unwrap_err();
            let got = (error.kind(), error.provider_message());
            assert_eq!(got, (K::Overloaded, Some("Busy")), "{ending}");
        }
    }
}

#[tokio::test]
async fn a_body_that_is_not_a_whole_gemini_stream_is_an_error() {
    let call = chunk(json!([{ "functionCall": { "name": "now" } }]));
    for (response, kind) in [
        (Response::sse([call]), K::Truncated),
        (Response::sse([finish("STOP")]).then_cut(), K::Truncated),
        (Response::new(""), K::Truncated),
        (Response::new("<html>Sign in</html>"), K::Protocol),
        (Response::new("<html>Nothing here</html>").status(404), K::InvalidRequest),
        (Response::json(&json!([finish("STOP")])), K::Protocol),
        (Response::sse([json!({ "choices": [] }), json!("[DONE]")]), K::Protocol),
    ] {
        assert_eq!(answer(response.clone()).await.unwrap_err().kind(), kind, "{response:?}");
    }
}

#[tokio::test]
async fn gemini_4_may_be_silent_for_longer_unless_the_settings_say_otherwise() {
    for (id, setting, limit) in
        [(NEW, None, "300s"), ("gemini-4-argon", None, "1800s"), ("gemini-4-argon", Some(7), "7s")]
    {
        let server = ReplayServer::start([Response::new("").then_stall()]).await.unwrap();
        let mut settings = Settings::new().base_url(server.url()).api_key(KEY);
        if let Some(seconds) = setting {
            settings = settings.idle_timeout(std::time::Duration::from_secs(seconds));
        }
        let mut parts = Gemini::new(settings).unwrap().model(id).stream("Hi").await.unwrap();
        tokio::time::pause();
        parts.next().await.unwrap().unwrap();
        let error = parts.next().await.unwrap().unwrap_err();
        tokio::time::resume();
        assert!(error.kind() == K::Timeout && error.to_string().contains(limit), "{error}");
    }
}

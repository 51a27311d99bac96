use std::time::Duration;

use super::*;

#[tokio::test]
async fn a_signer_sees_the_request_as_it_is_sent_and_replaces_the_key() {
    let server = serve(Response::ndjson([Value::Null])).await;
    let settings = at(&server).api_key("unused").header("x-standing", "1").signer(|request| {
        let names = Vec::from_iter(request.headers().map(|(name, _)| name)).join(",");
        let body = String::from_utf8_lossy(request.body());
        let seen = format!("{} {} {names} {body}", request.method(), request.url());
        std::future::ready(Ok(vec![("authorization".to_owned(), seen)]))
    });
    let transport = Transport::new(ACME.key_required(true), settings).unwrap();
    let mut call = CallOptions::default();
    call.headers.push(("x-call".into(), "2".into()));
    let request = transport.post("a b", &"Hi").unwrap().query("q", "1");
    request.stream(&call, Vec::new(), Strings::<NDJSON>).await.unwrap();
    transport.get("list").send().await.unwrap();

    let url = server.url();
    let requests = server.requests();
    let post = format!("POST {url}/a%20b?q=1 x-standing,content-type,x-call \"Hi\"");
    assert_eq!(requests[0].header("authorization"), Some(&*post));
    assert_eq!(requests[1].header("authorization"), Some(&*format!("GET {url}/list x-standing")));
}

#[tokio::test]
async fn a_token_that_a_signer_added_is_kept_out_of_errors() {
    let echo = json!({ "message": "expected x-amz-security-token:made-up-session" });
    let server = serve(Response::json(&echo).status(403)).await;
    let settings = at(&server)
        .signer(|_| async { Ok(vec![("x-amz-security-token".into(), "made-up-session".into())]) });
    let error = read::<SSE>(settings).await.1.unwrap();
    assert_error(&error, K::Auth, "x-amz-security-token");
    assert!(!json!(error).to_string().contains("made-up"), "{error}");
}

#[tokio::test]
async fn nothing_is_sent_if_the_signer_fails_or_hangs() {
    let server = serve(Response::ndjson([Value::Null])).await;
    let failing = at(&server).signer(|_| async { Err(Error::new(K::Auth, "no identity")) });
    assert_error(&read::<SSE>(failing).await.1.unwrap(), K::Auth, "no identity");
    let hanging =
        at(&server).response_timeout(Duration::from_millis(10)).signer(|_| std::future::pending());
    assert_error(&read::<SSE>(hanging).await.1.unwrap(), K::Timeout, "the signer for Acme");
    assert!(server.requests().is_empty());
}

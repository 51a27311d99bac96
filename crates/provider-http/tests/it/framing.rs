use super::*;

async fn assert_every_split_reads<const IS_SSE: bool>(body: &str) {
    for size in (1..=7).chain([body.len()]) {
        let server = serve(Response::new(body).split(size)).await;
        assert_eq!(
            read::<IS_SSE>(at(&server)).await,
            ("a€🦀\u{2028}".into(), None),
            "{body:?} by {size}"
        );
    }
}

#[tokio::test]
async fn ndjson_is_the_same_for_every_split_and_line_ending() {
    for end in ["\n", "\r\n", "\r"] {
        let body = ["\u{feff}\"a€\"", "", "  ", "\"🦀\u{2028}\"", "null"].join(end);
        assert_every_split_reads::<NDJSON>(&body).await;
        assert_every_split_reads::<NDJSON>(&(body + end)).await;
    }
}

#[tokio::test]
async fn sse_is_the_same_for_every_split_and_line_ending() {
    let lines = [
        "\u{feff}data: \"a€\"",
        "",
        ": ping",
        "",
        "data:",
        "",
        "event: e",
        "id: 1",
        "retry: 5",
        "data:",
        "data:\"🦀\u{2028}\"",
        "",
        "",
        "data: null",
    ];
    for end in ["\n", "\r\n", "\r"] {
        for closing in 0..=2 {
            assert_every_split_reads::<SSE>(&(lines.join(end) + &end.repeat(closing))).await;
        }
    }
}

async fn assert_every_cut_is_truncated<const IS_SSE: bool>(body: &str) {
    for length in 0..body.len() {
        let cut = Response::new(body).truncate(length);
        for response in [cut.clone().then_cut(), cut] {
            let error = failure::<IS_SSE>(response).await;
            assert!(error.kind() == K::Truncated && error.is_retryable(), "at {length}: {error:?}");
        }
    }
}

#[tokio::test]
async fn a_body_cut_at_any_byte_is_truncated() {
    assert_every_cut_is_truncated::<SSE>("event: e\r\ndata: \"a€\"\r\n\r\ndata: null").await;
    assert_every_cut_is_truncated::<NDJSON>("\"a€\"\nnull").await;
}

#[tokio::test]
async fn a_last_error_is_read_even_if_the_connection_then_breaks() {
    let error = json!({ "error": { "message": "Busy" } });
    for ending in [format!("{error:#}"), format!("{error:#}\n"), format!("data: {error}")] {
        let response = Response::new(format!("data: \"a\"\n\n{ending}"));
        for response in [response.clone().then_cut(), response] {
            assert_error(&failure::<SSE>(response).await, K::Server, "Busy");
        }
    }
    assert_error(&failure::<NDJSON>(Response::json(&error).then_cut()).await, K::Server, "Busy");
}

#[tokio::test]
async fn a_body_in_another_protocol_says_so() {
    for (body, kind, words) in [
        (&b"\n <!DOCTYPE html><title>Sign in</title>"[..], K::Protocol, "an HTML page"),
        (b"It works!", K::Protocol, "check that the base URL"),
        (b"It works!\n", K::Protocol, "check that the base URL"),
        (b"{\"ok\":true}\n", K::Protocol, "check that the base URL"),
        (b"\x1f\x8b\xff\n", K::Protocol, "not UTF-8"),
        (b"\r\n", K::Truncated, "an empty body"),
    ] {
        assert_error(&failure::<SSE>(Response::new(body)).await, kind, words);
        assert_error(&failure::<NDJSON>(Response::new(body)).await, kind, words);
    }
}

#[tokio::test]
async fn a_line_or_event_without_end_stops_at_the_size_limit() {
    for chunk in ["x".repeat(500), "data: x\n".repeat(60), "{\n".repeat(250)] {
        let server = serve(Response::new("").then_repeat(chunk)).await;
        let (_, error) = read::<SSE>(at(&server).max_event_size(4096)).await;
        assert_error(&error.unwrap(), K::TooLarge, "max_event_size");
        server.hung_up().await;
        let whole = acme(at(&server).max_event_size(4096)).get("list").json::<Value>().await;
        assert_error(&whole.unwrap_err(), K::TooLarge, "4096");
    }
}

#[tokio::test]
async fn the_limit_is_for_one_event_and_not_the_stream() {
    let text = "x".repeat(100_000);
    let events = [json!(text), json!(text), json!(null)];
    let server = serve(Response::ndjson(events).split(1000)).await;
    let (read, error) = read::<NDJSON>(at(&server).max_event_size(100_002)).await;
    assert_eq!((read.len(), error), (200_000, None));
}

#[tokio::test]
async fn raw_events_the_body_and_headers_come_on_request() {
    let server = serve(Response::ndjson([json!("a"), json!(null)]).header("X-Id", "7")).await;
    let mut call = CallOptions::default();
    for wanted in [false, true] {
        (call.include_raw_chunks, call.include_request_body) = (wanted, wanted);
        let response = open::<NDJSON>(&acme(at(&server)), &call).await.unwrap();
        assert!(response.headers.contains(&("x-id".into(), "7".into())));
        assert_eq!(response.request_body.as_deref(), wanted.then_some("\"Hi\""));
        let parts: Vec<_> = response.stream.map(|part| json!(part.unwrap())).collect().await;
        let raw: Vec<_> = parts.iter().filter_map(|part| part.get("rawValue")).collect();
        assert_eq!(json!(raw), if wanted { json!(["a", null]) } else { json!([]) });
    }
}

#[tokio::test]
async fn an_event_too_deep_to_store_is_refused_and_brackets_in_text_are_not() {
    let deep = "[".repeat(101) + &"]".repeat(101);
    assert_error(&failure::<NDJSON>(Response::new(deep.clone())).await, K::TooLarge, "deeper than");
    let server = serve(Response::ndjson([json!(deep), json!(null)])).await;
    assert_eq!(read::<NDJSON>(at(&server)).await, (deep, None));
}

#[tokio::test]
async fn only_the_field_named_data_is_read() {
    let others = "database: 1\nData: 2\n data: 3\ndata : 4\nid: data: 5\n:data: 6\n";
    let body = format!("{others}data\ndata:  \"a: b\"\n{others}\n{others}\ndata: null\n\n");
    let server = serve(Response::new(body)).await;
    assert_eq!(read::<SSE>(at(&server)).await, ("a: b".into(), None));
}

#[tokio::test]
async fn an_error_line_ends_the_stream_in_that_error() {
    let payloads = [r#"{"code":500,"message":"Busy"}"#, r#"{"error":{"message":"Busy"}}"#, "Busy"];
    for payload in payloads {
        for after in ["\n\ndata: null\n\n", "\ndata: null\n\n", ""] {
            let response = Response::new(format!("data: \"a\"\n\nerror: {payload}{after}"));
            for response in [response.clone().then_cut(), response.clone().split(1), response] {
                let (text, error) = read::<SSE>(at(&serve(response).await)).await;
                assert_eq!(text, "a");
                assert_error(&error.unwrap(), K::Server, "answering: Busy;");
            }
        }
    }
    assert_every_cut_is_truncated::<SSE>(r#"error: {"message":"Busy"}"#).await;
}

#[tokio::test]
async fn a_decoder_can_read_the_name_of_each_event() {
    struct Names;

    impl Decode for Names {
        const FRAMING: Framing = Framing::Sse;

        fn event(&mut self, _: &str, _: &mut PartWriter) -> Result<(), Error> {
            panic!("the name was lost")
        }

        fn named_event(
            &mut self,
            name: &str,
            data: &str,
            out: &mut PartWriter,
        ) -> Result<(), Error> {
            out.text(format!("{name}={data} "));
            if name == "last" {
                out.finish(Finish::Stop, Usage::default());
            }
            Ok(())
        }
    }

    let body = "\u{feff}event: a\ndata: 1\n\nevent: empty\n\ndata: 2\n\ndata: 3\nevent:last";
    for size in [1, body.len()] {
        let server = serve(Response::new(body).split(size)).await;
        let (request, call) = (acme(at(&server)).get("chat"), CallOptions::default());
        let response = request.stream(&call, Vec::new(), Names).await.unwrap();
        assert_eq!(drain(response.stream).await, ("a=1 message=2 last=3 ".into(), None));
    }
}

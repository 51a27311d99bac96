//! The many ways in which servers stream calls on Chat Completions.

use lariat_openai::provider_core::Finish;
use lariat_openai::{ErrorKind, Message, StreamPart};

use super::*;

type Piece<'a> = (Option<u8>, &'a str, &'a str, &'a str);

fn deltas(pieces: &[Piece<'_>]) -> Vec<Value> {
    pieces.iter().map(|(index, id, name, arguments)| piece(*index, id, name, arguments)).collect()
}

/// The name and the arguments of each call. Every call that is announced must also come.
async fn calls_of(pieces: &[Piece<'_>], tools: &[&str]) -> Vec<String> {
    let server = ReplayServer::start([answer(&deltas(pieces), "tool_calls")]).await.unwrap();
    let mut call = CallOptions::new("Hi");
    call.tools = tools.iter().map(|name| tool(name)).collect();
    let mut parts =
        service(Dialect::COMPATIBLE, server.url()).model("m").stream(call).await.unwrap();
    let (mut announced, mut calls) = (0, Vec::new());
    while let Some(part) = parts.next().await {
        match part.unwrap() {
            StreamPart::ToolInputStart { .. } => announced += 1,
            StreamPart::ToolCall(call) => calls.push(format!("{} {}", call.tool_name, call.input)),
            _ => {}
        }
    }
    assert_eq!(announced, calls.len(), "{pieces:?}");
    calls
}

#[tokio::test]
async fn every_way_of_streaming_two_calls_gives_the_same_two() {
    let (zero, one, x, y) = (Some(0), Some(1), r#"{"x":{}}"#, r#"{"y":2}"#);
    let (head, tail) = x.split_at(5);
    for (case, pieces) in [
        ("usual", vec![(zero, "a", "f", head), (zero, "", "", tail), (one, "b", "f", y)]),
        ("interleaved", vec![(zero, "a", "f", head), (one, "b", "f", y), (zero, "", "", tail)]),
        ("no index", vec![(None, "a", "f", head), (None, "", "", tail), (None, "b", "f", y)]),
        ("one index", vec![(zero, "a", "f", x), (zero, "b", "f", y), (zero, "", "", "")]),
        ("no ids", vec![(zero, "", "f", x), (one, "", "f", y)]),
        ("no ids, one index", vec![(zero, "", "f", x), (zero, "", "f", y)]),
        ("one id", vec![(zero, "a", "f", head), (one, "a", "f", y), (zero, "a", "", tail)]),
        ("repeated name", vec![(zero, "a", "f", head), (zero, "a", "f", tail), (one, "b", "f", y)]),
        ("changing id", vec![(zero, "a", "f", head), (zero, "z", "", tail), (one, "b", "f", y)]),
        ("late name", vec![(zero, "a", "f", x), (one, "b", "", ""), (one, "", "f", y)]),
    ] {
        let deltas: Vec<_> = pieces.iter().map(|p| piece(p.0, p.1, p.2, p.3)).collect();
        let reply = reply(answer(&deltas, "stop")).await;
        let calls: Vec<_> = reply.tool_calls.iter().map(|c| (&*c.tool_name, &*c.input)).collect();
        assert_eq!(calls, [("f", x), ("f", y)], "{case}");
        assert_ne!(reply.tool_calls[0].tool_call_id, reply.tool_calls[1].tool_call_id);
        assert_eq!(reply.finish_reason.unified, Finish::ToolCalls);
    }
}

#[tokio::test]
async fn a_length_stop_cuts_only_the_last_call() {
    for cut in ["", r#"{"a":"#] {
        let deltas = [
            piece(Some(0), "a", "f", ""),
            piece(Some(1), "b", "f", "null"),
            piece(Some(2), "c", "f", cut),
        ];
        let reply = reply(answer(&deltas, "length")).await;
        let calls: Vec<_> = reply.tool_calls.iter().map(|c| (&*c.input, c.incomplete)).collect();
        assert_eq!(calls, [("{}", false), ("{}", false), (cut, true)]);
    }
}

#[tokio::test]
async fn a_call_that_is_sent_again_is_one_call() {
    let (zero, whole) = (Some(0), r#"{"n":12}"#);
    let first = [(zero, "a", "f", ""), (zero, "", "", r#"{"n":"#), (zero, "", "", "12}")];
    for again in [
        vec![(zero, "a", "f", whole)],
        vec![(Some(1), "a", "f", whole)],
        vec![(None, "a", "f", r#"{ "n": 12 }"#)],
        vec![(zero, "", "", whole)],
        vec![(zero, "", "f", whole), (zero, "a", "", whole)],
        vec![(zero, "a", "f", "")],
        vec![(zero, "", "", "}")],
        first.to_vec(),
    ] {
        let pieces = [&first[..], &again].concat();
        assert_eq!(calls_of(&pieces, &[]).await, [format!("f {whole}")], "{again:?}");
    }
    let pair = [(zero, "a", "f", "{}"), (Some(1), "b", "g", whole)];
    assert_eq!(
        calls_of(&[pair, pair].concat(), &[]).await,
        ["f {}".to_owned(), format!("g {whole}")]
    );
}

#[tokio::test]
async fn calls_that_differ_or_have_no_id_are_kept_apart() {
    let (zero, one, x, y) = (Some(0), Some(1), r#"{"x":1}"#, r#"{"x":2}"#);
    for pieces in [
        [(zero, "a", "f", x), (zero, "a", "f", y)],
        [(zero, "a", "f", x), (one, "a", "g", x)],
        [(zero, "a", "f", x), (one, "b", "f", x)],
        [(zero, "", "f", x), (one, "", "f", x)],
        [(zero, "", "f", "{}"), (zero, "", "f", x)],
    ] {
        let expected = pieces.map(|(_, _, name, arguments)| format!("{name} {arguments}"));
        assert_eq!(calls_of(&pieces, &[]).await, expected);
    }
}

#[tokio::test]
async fn pieces_that_do_not_join_are_read_in_their_one_sensible_way() {
    for (pieces, expected) in [
        (&[r#"{"n""#, r#"{"n":1"#, r#"{"n":12}"#][..], r#"{"n":12}"#),
        (&[r#"{"n""#, ":1", r#"{"n":12}"#], r#"{"n":12}"#),
        (&["{}", r#"{"n":"#, "12}"], r#"{"n":12}"#),
        (&[r#"{"n":"#, r#"{"n":12}"#, "}"], r#"{"n":{"n":12}}"#),
        (&[r#"{"n":"}"#, r#"\"}"#, r#""}"#], r#"{"n":"}\"}"}"#),
        (&[r#"{"m":"#, r#"{"n":12}"#], r#"{"m":{"n":12}"#),
    ] {
        let rest = pieces.iter().map(|arguments| (Some(0), "", "", *arguments));
        let pieces: Vec<_> = [(Some(0), "a", "f", "")].into_iter().chain(rest).collect();
        assert_eq!(calls_of(&pieces, &[]).await, [format!("f {expected}")]);
    }
}

#[tokio::test]
async fn other_arguments_for_a_complete_call_fail_the_answer() {
    let pieces = [(Some(0), "a", "f", r#"{"n":1}"#), (Some(0), "", "", r#"{"n":12}"#)];
    let server = ReplayServer::start([answer(&deltas(&pieces), "tool_calls")]).await.unwrap();
    let error =
        service(Dialect::COMPATIBLE, server.url()).model("m").generate("Hi").await.unwrap_err();
    assert_eq!((error.kind(), error.is_retryable()), (ErrorKind::InvalidOutput, true));
}

#[tokio::test]
async fn a_name_can_come_in_pieces() {
    for (second, tools, expected) in [
        ("file", &[][..], &["read_file {}"][..]),
        ("file", &["read_", "file", "read_file"], &["read_file {}"]),
        ("read_file", &["read_file"], &["read_file {}"]),
        ("file", &["read_", "file"], &["read_ {}", "file {}"]),
    ] {
        for id in ["", "a"] {
            let pieces = [(Some(0), "a", "read_", ""), (Some(0), id, second, "{}")];
            assert_eq!(calls_of(&pieces, tools).await, expected);
        }
    }
}

#[tokio::test]
async fn a_complete_call_comes_while_the_stream_goes_on() {
    let pieces = [(Some(0), "a", "f", "{}"), (Some(1), "b", "g", r#"{"n":1}"#)];
    let unfinished = Response::sse(chunks(&deltas(&pieces), "")).then_stall();
    let server = ReplayServer::start([unfinished]).await.unwrap();
    let settings =
        Settings::new().base_url(server.url()).idle_timeout(std::time::Duration::from_secs(20));
    let mut parts = OpenAi::new(settings).unwrap().model("m").stream("Hi").await.unwrap();
    for expected in ["f", "g"] {
        let call = loop {
            if let StreamPart::ToolCall(call) = parts.next().await.unwrap().unwrap() {
                break call;
            }
        };
        assert_eq!(call.tool_name, expected);
    }
}

#[tokio::test]
async fn a_signature_that_comes_after_its_call_still_goes_back() {
    let late = json!({ "tool_calls": [{ "index": 0, "extra_content": { "signature": "s" } }] });
    let reply = reply(answer(&[piece(Some(0), "a", "f", r#"{"n":1}"#), late], "tool_calls")).await;
    let call = CallOptions::from_messages([Message::user("Hi"), reply.message]);
    let (body, _) = sent("openai:m", &call).await;
    assert_eq!(body["messages"][1]["tool_calls"][0]["extra_content"]["signature"], "s");
}

use std::sync::Arc;

use futures::stream;

use super::*;

fn kinds(items: &[Value]) -> String {
    let kinds =
        items.iter().map(|item| item.get("type").unwrap_or(&item["error"]).as_str().unwrap());
    kinds.collect::<Vec<_>>().join(" ")
}

#[tokio::test]
async fn empty_deltas_and_writes_after_the_finish_leave_no_trace() {
    let mut out = PartWriter::new(Vec::new());
    out.text("");
    out.reasoning("");
    out.end_text(Metadata::new());
    let of_another = PartWriter::new(Vec::new()).start_tool_call(RawToolCall::new("", "f", ""));
    out.tool_input(of_another, "no such call");
    out.finish(Finish::Stop, Usage::default());
    out.text("late");
    out.finish(Finish::Length, Usage::default());
    assert_eq!(kinds(&items(out.into_response()).await), "stream-start finish");
}

#[tokio::test]
async fn call_ids_are_made_unique_and_the_wire_id_is_kept() {
    let reply = reply(|out| {
        for id in ["a", "a_2", "a", "a", "", "call_1"] {
            out.tool_call(RawToolCall::new(id, "f", ""));
        }
        out.finish(Finish::Stop, Usage::default());
    })
    .await;
    let (ids, wire): (Vec<_>, Vec<_>) =
        reply.message.tool_calls().map(|call| (&*call.tool_call_id, call.wire_id())).unzip();
    assert_eq!(ids, ["a", "a_2", "a_2_2", "a_3", "call_1", "call_1_2"]);
    assert_eq!(wire, ["a", "a_2", "a", "a", "call_1", "call_1"]);
    assert_eq!(reply.finish_reason.unified, Finish::ToolCalls);
}

#[tokio::test]
async fn interleaved_calls_keep_their_inputs_and_no_input_is_an_object() {
    let reply = reply(|out| {
        let [a, b, _, _] = ["{\"a\"", "{\"b\"", "", "null"]
            .map(|start| out.start_tool_call(RawToolCall::new("", "f", start)));
        out.tool_input(b, ":2}");
        out.tool_input(a, ":1}");
        out.finish(Finish::Other, Usage::default());
    })
    .await;
    let inputs: Vec<_> = reply.tool_calls.iter().map(|call| &call.input).collect();
    assert_eq!(inputs, [r#"{"a":1}"#, r#"{"b":2}"#, "{}", "{}"]);
}

#[tokio::test]
async fn a_cut_call_keeps_its_raw_input_but_not_in_the_history() {
    let reply = reply(|out| {
        for input in [r#"{"a":1}"#, r#"{"a":"#, ""] {
            out.start_tool_call(RawToolCall::new("", "f", input));
        }
        out.finish(Finish::Length, Usage::default());
    })
    .await;
    let calls = reply.tool_calls.iter();
    let calls: Vec<_> = calls.map(|c| (&*c.input, c.incomplete, c.parse_input().is_ok())).collect();
    assert_eq!(calls, [(r#"{"a":1}"#, false, true), (r#"{"a":"#, true, false), ("", true, false)]);
    let inputs: Vec<_> = reply.message.tool_calls().map(|call| &call.input).collect();
    assert_eq!(json!(inputs), json!([{ "a": 1 }, {}, {}]));
    assert_eq!(reply.finish_reason.unified, Finish::Length);
}

#[tokio::test]
async fn a_source_does_not_split_text_or_come_twice() {
    let reply = reply(|out| {
        for _ in 0..2 {
            out.text("a");
            out.source(Source::url("https://a.test", None));
        }
        out.finish(Finish::Stop, Usage::default());
    })
    .await;
    assert_eq!((reply.message.content(), reply.sources.len()), (&["aa".into()][..], 1));
}

#[tokio::test]
async fn a_streaming_response_has_exactly_one_ending() {
    for (pieces, ending) in [
        (vec!["a", "end", "fail"], "text-end finish"),
        (vec!["a", "fail", "end"], "server"),
        (vec!["a"], "truncated"),
    ] {
        let out = PartWriter::new(Vec::new());
        let response = out.into_streaming_response(stream::iter(pieces), |piece, out| {
            match piece {
                "end" => out.finish(Finish::Stop, Usage::default()),
                "fail" => return Err(Error::new(ErrorKind::Server, "broke")),
                text => out.text(text),
            }
            Ok(())
        });
        let expected = format!("stream-start text-start text-delta {ending}");
        assert_eq!(kinds(&items(response).await), expected);
    }
}

#[tokio::test]
async fn the_source_is_dropped_as_soon_as_the_answer_finishes() {
    let held = Arc::new(());
    let response = PartWriter::new(Vec::new());
    let mut response = response.into_streaming_response(stream::repeat(held.clone()), |_, out| {
        out.finish(Finish::Stop, Usage::default());
        Ok(())
    });
    assert_eq!(response.stream.by_ref().take(2).count().await, 2);
    assert_eq!(Arc::strong_count(&held), 1);
}

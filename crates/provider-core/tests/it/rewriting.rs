use futures::FutureExt;

use super::*;

/// The streams here are never pending.
fn parts_of(response: StreamResponse) -> Vec<Result<StreamPart, Error>> {
    response.stream.collect().now_or_never().unwrap()
}

/// Hides each word of three or four digits. Like `\b`, it looks at the characters around a match.
fn hide_pins() -> TextRewriter {
    TextRewriter::new(4, |text, from| {
        text[from..].char_indices().find_map(|(offset, _)| {
            let start = from + offset;
            let end = start + text[start..].bytes().take_while(u8::is_ascii_digit).count();
            let around = [text[..start].chars().next_back(), text[end..].chars().next()];
            let is_word = !around.into_iter().flatten().any(char::is_alphanumeric);
            (is_word && (3..=4).contains(&(end - start))).then(|| (start..end, "#".to_owned()))
        })
    })
}

fn through(
    rewriter: &TextRewriter,
    parts: Vec<Result<StreamPart, Error>>,
) -> Vec<Result<StreamPart, Error>> {
    parts_of(rewriter.apply(StreamResponse::new(futures::stream::iter(parts))))
}

fn content(parts: &[Result<StreamPart, Error>]) -> Value {
    let mut reply = ReplyBuilder::default();
    parts.iter().flatten().for_each(|part| reply.push(part));
    json!(reply.content())
}

/// Every way to cut `text` into deltas.
fn splits(text: &str) -> impl Iterator<Item = Vec<&str>> {
    let places: Vec<_> = text.char_indices().skip(1).map(|(at, _)| at).collect();
    (0..1_u32 << places.len()).map(move |chosen| {
        let cuts = places.iter().enumerate().filter(|(bit, _)| chosen >> bit & 1 == 1);
        let bounds: Vec<_> =
            [0].into_iter().chain(cuts.map(|(_, at)| *at)).chain([text.len()]).collect();
        bounds.windows(2).map(|pair| &text[pair[0]..pair[1]]).collect()
    })
}

fn finish() -> Result<StreamPart, Error> {
    Ok(StreamPart::finish(Finish::Stop, Usage::default()))
}

#[test]
fn the_result_is_the_same_for_every_split_of_interleaved_text_and_reasoning() {
    for (text, expected) in [
        ("1234 é567 890", "# é567 #"),
        ("12345 123🙂99", "12345 #🙂99"),
        ("🙂1234é 1234.", "🙂1234é #."),
    ] {
        for deltas in splits(text) {
            // The blocks share an id, and neither is closed before the stream finishes.
            let mut parts =
                vec![Ok(StreamPart::reasoning_start("0")), Ok(StreamPart::text_start("0"))];
            for delta in &deltas {
                parts.push(Ok(StreamPart::reasoning_delta("0", *delta)));
                parts.push(Ok(StreamPart::text_delta("0", *delta)));
            }
            parts.push(finish());
            let blocks =
                ["reasoning", "text"].map(|kind| json!({ "type": kind, "text": expected }));
            assert_eq!(content(&through(&hide_pins(), parts)), json!(blocks), "{deltas:?}");
        }
    }
}

#[test]
fn a_failure_drops_only_the_text_that_was_held_back() {
    for deltas in splits("1234 is 567") {
        let mut parts = vec![Ok(StreamPart::text_start("0"))];
        parts.extend(deltas.iter().map(|delta| Ok(StreamPart::text_delta("0", *delta))));
        parts.push(Err(Error::new(ErrorKind::Server, "broke")));
        let parts = through(&hide_pins(), parts);
        assert_eq!(content(&parts)[0]["text"], "# is", "{deltas:?}");
        assert_eq!(parts.last().unwrap().as_ref().unwrap_err().kind(), ErrorKind::Server);
    }
}

#[test]
fn nothing_that_could_quote_changed_text_is_passed_on() {
    let signed = |text: &str| Metadata::new().with("test", "signed", text);
    let mut out = PartWriter::new(Vec::new());
    out.reasoning("Hm.");
    out.end_reasoning(signed("Hm."));
    out.raw(json!("It is 1234"));
    out.reasoning("It is 1234");
    out.end_reasoning(signed("It is 1234"));
    out.text("Hello");
    out.end_text(signed("Hello"));
    out.text("1234");
    out.end_text(signed("1234"));
    out.end_reasoning(signed("It is 1234"));
    out.finish_with(Finish::Stop, Usage::default(), signed("session"));
    let parts = parts_of(hide_pins().apply(out.into_response()));
    let all = json!(parts.iter().flatten().collect::<Vec<_>>()).to_string();
    assert!(!all.contains("1234") && all.contains("session"), "{all}");
    let expected = json!([
        { "type": "reasoning", "text": "Hm.", "providerOptions": signed("Hm.") },
        { "type": "reasoning", "text": "It is #" },
        { "type": "text", "text": "Hello", "providerOptions": signed("Hello") },
        { "type": "text", "text": "#" },
        { "type": "reasoning", "text": "" },
    ]);
    assert_eq!(content(&parts), expected);
}

#[test]
fn an_empty_match_is_skipped_and_an_impossible_one_is_an_error() {
    let parts = || vec![Ok(StreamPart::text_delta("0", "été")), finish()];
    let empty = TextRewriter::new(0, |_, from| Some((from..from, "x".to_owned())));
    assert_eq!(content(&through(&empty, parts()))[0]["text"], "été");
    for range in [0..1, 0..99, 0..2] {
        let wrong = TextRewriter::new(0, move |_, _| Some((range.clone(), String::new())));
        let last = through(&wrong, parts()).pop().unwrap();
        assert_eq!(last.unwrap_err().kind(), ErrorKind::InvalidRequest);
    }
}

#[test]
fn constructed_parts_have_the_json_of_v3() {
    let metadata = Metadata::new().with("test", "key", 1);
    let parts = [
        StreamPart::stream_start(Vec::new()),
        StreamPart::tool_input_start("c", "add"),
        StreamPart::tool_input_delta("c", "{}"),
        StreamPart::tool_input_end("c").with_provider_metadata(metadata.clone()),
        StreamPart::tool_approval_request("a", "c"),
        StreamPart::file("image/png", "AA=="),
        StreamPart::raw(json!(1)),
    ];
    let expected = json!([
        { "type": "stream-start", "warnings": [] },
        { "type": "tool-input-start", "id": "c", "toolName": "add" },
        { "type": "tool-input-delta", "id": "c", "delta": "{}" },
        { "type": "tool-input-end", "id": "c", "providerMetadata": metadata },
        { "type": "tool-approval-request", "approvalId": "a", "toolCallId": "c" },
        { "type": "file", "mediaType": "image/png", "data": "AA==" },
        { "type": "raw", "rawValue": 1 },
    ]);
    assert_eq!(json!(parts), expected);
}

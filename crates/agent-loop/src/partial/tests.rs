use lariat_provider_core::nesting::{MAX_DEPTH, is_too_deep};
use serde_json::json;

use super::*;

/// The snapshots of `text`, given in deltas of `size` characters.
fn snapshots(text: &str, size: usize) -> Vec<Value> {
    let (mut partial, characters) = (PartialObject::default(), Vec::from_iter(text.chars()));
    let deltas = characters.chunks(size).map(String::from_iter);
    let mut snapshots: Vec<_> = deltas.filter_map(|delta| partial.push(&delta)).collect();
    snapshots.extend(partial.finish());
    snapshots
}

/// Whether `whole` can be made from `part` by only adding to its strings, lists and objects.
fn grows_into(part: &Value, whole: &Value) -> bool {
    match (part, whole) {
        (Value::String(part), Value::String(whole)) => whole.starts_with(part),
        (Value::Array(part), Value::Array(whole)) => {
            part.len() <= whole.len() && part.iter().zip(whole).all(|(a, b)| grows_into(a, b))
        }
        (Value::Object(part), Value::Object(whole)) => {
            part.iter().all(|(key, a)| whole.get(key).is_some_and(|b| grows_into(a, b)))
        }
        _ => part == whole,
    }
}

#[test]
fn each_change_gives_one_snapshot() {
    let expected = [
        json!({}),
        json!({ "a": "" }),
        json!({ "a": "h" }),
        json!({ "a": "hé" }),
        json!({ "a": "hé", "b": [] }),
        json!({ "a": "hé", "b": [-12.5] }),
        json!({ "a": "hé", "b": [-12.5, {}] }),
        json!({ "a": "hé", "b": [-12.5, { "c": true }] }),
    ];
    assert_eq!(snapshots(r#"{"a": "hé", "b": [-12.5, {"c": true}]}"#, 1), expected);
}

#[test]
fn snapshots_only_grow_and_end_in_the_whole_object_at_any_size_of_delta() {
    let object = r#"{ "k\"}\\": "a\n\"}\\ \u00e9 \ud83d\ude42 🙂", "n" : [ 0, 1e3 , -0.25,18446744073709551615],
        "deep": [[], {}, [{"x": null, "": false}], "]"], "last": 1234}"#;
    let whole: Value = serde_json::from_str(object).unwrap();
    for text in [object.to_owned(), format!("Here [1] is \"it:\n```json\n{object}\n```\nDone.")] {
        for size in 1..=text.len() {
            let all = snapshots(&text, size);
            assert_eq!(all.last(), Some(&whole), "{size}");
            let grows = |pair: &[Value]| pair[0] != pair[1] && grows_into(&pair[0], &pair[1]);
            assert!(all.windows(2).all(grows), "{size}: {all:?}");
        }
    }
}

#[test]
fn an_answer_that_is_cut_shows_nothing_that_is_half_read() {
    for tail in [r#""b"#, r#""b":"#, r#""b": 12"#, r#""b": -"#, r#""b": 1e"#, r#""b": tru"#] {
        assert_eq!(snapshots(&format!(r#"{{"a": 1, {tail}"#), 99), [json!({ "a": 1 })], "{tail}");
    }
    assert_eq!(snapshots(r#"{"a": "x\ud83d\ude"#, 99), [json!({ "a": "x" })]);
    assert_eq!(snapshots(r#"{"a": null"#, 99), [json!({ "a": null })]);
}

#[test]
fn text_that_is_not_json_ends_the_snapshots() {
    assert!(snapshots("No object [1, 2] here.", 1).is_empty());
    assert_eq!(snapshots(r#"{oops} {"a": 1}"#, 1), [json!({})]);
    assert_eq!(snapshots(r#"{"a": 1, "b": 1x, "c": 2}"#, 1), [json!({}), json!({ "a": 1 })]);
}

#[test]
fn no_snapshot_nests_deeper_than_the_limit() {
    let nested = |depth| format!(r#"{}1{}"#, r#"{"a":"#.repeat(depth), "}".repeat(depth));
    let deepest = nested(MAX_DEPTH);
    assert_eq!(snapshots(&deepest, 7).pop(), Some(serde_json::from_str(&deepest).unwrap()));
    let all = snapshots(&nested(100_000), 7);
    assert!(!all.is_empty() && !all.iter().any(is_too_deep));
}

#[test]
fn the_bytes_parsed_are_a_fixed_multiple_of_the_answer() {
    let bytes_parsed = |size: usize| {
        let mut partial = PartialObject::default();
        partial.push(r#"{"text": ""#);
        let length = |object: Value| object["text"].as_str().unwrap().len();
        let lengths: Vec<_> =
            (0..size / 4).filter_map(|_| partial.push("abcd")).map(length).collect();
        assert_eq!(partial.finish().map(length), Some(size));
        assert_eq!(partial.finish(), None);
        lengths.iter().sum::<usize>()
    };
    let (small, large) = (bytes_parsed(100_000), bytes_parsed(1_000_000));
    assert!(large <= 10 * small && large <= 40 * 1_000_000, "{small}, {large}");
}

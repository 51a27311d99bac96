use super::*;

#[test]
fn a_file_is_the_same_however_it_was_typed() {
    let clean = File::from_bytes("image/png", "hello!");
    for data in
        ["aGVsbG8h", "aGVs\r\nbG8h\n", "data:image/png;base64,aGVsbG8h", " DATA:;BASE64,aGVsbG8h"]
    {
        assert_eq!(File::new(" Image/PNG ", data), clean, "{data}");
        let read: File =
            serde_json::from_value(json!({ "mediaType": "Image/PNG", "data": data })).unwrap();
        assert_eq!(read, clean, "{data}");
    }
    assert_eq!(clean.to_bytes().unwrap(), b"hello!");
    assert_eq!(
        File::new("", " https://a.test/a,b\n").data,
        FileData::Url("https://a.test/a,b".into())
    );
    for data in ["https://a.test", "not base64!"] {
        assert_eq!(File::new("", data).to_bytes().unwrap_err().kind(), ErrorKind::InvalidRequest);
    }
}

#[test]
fn only_text_files_become_prompt_text() {
    let text =
        |kind, bytes: &[u8]| File::from_bytes(kind, bytes).with_filename("a").to_prompt_text();
    assert_eq!(text("text/csv; charset=utf-8", b"\xef\xbb\xbfx").as_deref(), Some("File a:\nx"));
    assert_eq!(text("application/ld+json", b"x").as_deref(), Some("File a:\nx"));
    assert_eq!(text("text/plain", b"\xff"), None);
    assert_eq!(text("application/pdf", b"x"), None);
}

#[test]
fn usage_adds_what_is_known_and_never_overflows() {
    let mut usage = Usage::new(u64::MAX, None);
    usage += Usage::new(1, None);
    assert_eq!(usage, Usage::new(u64::MAX, None));
    assert_eq!(Usage::new(1, 1).with_cache(Some(5), None).input_tokens.no_cache, Some(0));
    assert_eq!(Usage::default().total(), None);
}

#[test]
fn an_error_with_possible_effects_is_never_retryable() {
    let error = Error::new(ErrorKind::Timeout, "late");
    assert!(error.is_retryable());
    assert!(!error.with_possible_effects().with_retryable(true).is_retryable());
}

#[test]
fn redaction_reaches_both_texts() {
    let error = Error::new(ErrorKind::Auth, "bad k3y")
        .with_provider_message("k3y?")
        .redact("k3y")
        .redact("");
    assert_eq!(format!("{error:?}"), "bad [redacted] (auth)");
    assert_eq!(error.provider_message(), Some("[redacted]?"));
}

#[test]
fn changing_metadata_leaves_its_clones_alone() {
    let first = Metadata::new().with("p", "a", 1).with("p", "b", 1);
    let mut merged = first.clone();
    merged.merge(&Metadata::new().with("p", "b", 2).with("q", "a", 3));
    assert_eq!(json!(merged), json!({ "p": { "a": 1, "b": 2 }, "q": { "a": 3 } }));
    assert_eq!(json!(first), json!({ "p": { "a": 1, "b": 1 } }));
}

#[test]
fn a_clone_of_a_call_shares_its_values_and_can_replace_them() {
    let mut call = CallOptions::new("Hi");
    call.values.insert("secret");
    call.values.insert(1_u8);
    let mut clone = call.clone();
    clone.values.insert(2_u8);
    assert_eq!((call.values.get(), clone.values.get()), (Some(&1_u8), Some(&2_u8)));
    assert_eq!((clone.values.get(), clone.values.get::<u16>()), (Some(&"secret"), None));
    assert!(!format!("{call:?} {:?}", call.values).contains("secret"));
    assert_eq!(std::panic::catch_unwind(|| call.warnings_except(&[])).unwrap(), []);
}

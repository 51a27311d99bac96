use lariat_provider_core::run_cache::RunCache;
use lariat_provider_http::backend::{History, ToolList};

use super::*;

/// The JSON of `texts` as alternating messages, and the texts that had to be encoded for it.
fn encode(cache: &RunCache, key: &str, texts: &str) -> (Value, String) {
    let roles = [Role::User, Role::Assistant].into_iter().cycle();
    let messages =
        texts.chars().zip(roles).map(|(c, role)| Message::new(role, [c.to_string().into()]));
    let mut call = CallOptions::from_messages(messages);
    call.values.insert(cache.clone());
    let mut encoded = String::new();
    let history = History::encode(&call, key, &mut Vec::new(), |messages, _| {
        encoded.extend(messages.iter().map(Message::text));
        Ok(messages.iter().map(Message::text).collect())
    });
    (serde_json::from_str(&serde_json::to_string(&history.unwrap()).unwrap()).unwrap(), encoded)
}

#[test]
fn a_round_is_encoded_again_only_if_it_or_an_earlier_one_or_the_key_changed() {
    let cache = RunCache::default();
    for (key, texts, encoded) in [
        ("m", "abcde", "abcde"),
        ("m", "abcdefg", "adefg"),
        ("m", "abcdefghi", "afghi"),
        ("m", "abcdXfghi", "adXfghi"),
        ("m", "abcdX", "adX"),
        ("other", "abcdX", "abcdX"),
    ] {
        let whole = Value::from_iter(texts.chars().map(String::from));
        assert_eq!(encode(&cache, key, texts), (whole, encoded.to_owned()), "{texts}");
    }
}

#[test]
fn another_backend_with_the_same_key_and_item_type_reuses_nothing() {
    let cache = RunCache::default();
    encode(&cache, "m", "abcde");
    let roles = [Role::User, Role::Assistant].into_iter().cycle();
    let messages = ["a", "b", "c", "d", "e"].into_iter().zip(roles);
    let mut call =
        CallOptions::from_messages(messages.map(|(it, role)| Message::new(role, [it.into()])));
    call.values.insert(cache);
    let history = History::encode(&call, "m", &mut Vec::new(), |messages, _| {
        Ok(vec![std::borrow::Cow::Borrowed("other"); messages.len()])
    });
    assert_eq!(json!(history.unwrap()), json!(vec!["other"; 5]));
}

#[test]
fn tools_are_encoded_again_only_if_they_or_the_choice_or_the_key_changed() {
    let cache = RunCache::default();
    let is_encoded = |call: &CallOptions, key: &str| {
        // The history shares the cache, and must not push the tools out of it.
        encode(&cache, key, "abcde");
        let (mut warnings, mut was_called) = (Vec::new(), false);
        let tools = ToolList::encode(call, key, &mut warnings, |warnings| {
            was_called = true;
            warnings.push(Warning::unsupported("strict", "never"));
            Ok(call.tools.iter().map(ToolSpec::name).collect())
        });
        assert_eq!(json!(tools.unwrap()), json!([call.tools[0].name()]));
        assert_eq!(warnings, [Warning::unsupported("strict", "never")]);
        was_called
    };
    let mut call = CallOptions::new("Hi");
    call.values.insert(cache.clone());
    call.tools.push(ToolSpec::new("a", "", json!({})));
    assert!(is_encoded(&call, "m"));
    assert!(!is_encoded(&call.clone(), "m"));
    assert!(is_encoded(&call, "other"));
    call.tool_choice = ToolChoice::Required;
    assert!(is_encoded(&call, "other"));
    call.tools[0] = call.tools[0].clone().with_name("b");
    assert!(is_encoded(&call, "other"));
    assert!(!is_encoded(&call, "other"));
}

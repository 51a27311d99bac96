use std::collections::HashSet;

use lariat_provider_http::backend::{NameRules, ToolNames};

use super::*;

#[test]
fn any_name_gets_a_legal_unique_stand_in_that_maps_back() {
    let rules = NameRules::new(20).letter_first();
    let (long_a, long_b) = ("x".repeat(30) + "a", "x".repeat(30) + "b");
    let names =
        ["docs_create", "docs.create", "docs/create", "9lives", "天気", "", &long_a, &long_b];
    let mut call = CallOptions::default();
    call.tools = names.map(|name| ToolSpec::new(name, "", json!({}))).into();
    let (back, mut seen) = (ToolNames::new(&call, rules), HashSet::new());
    for name in names {
        let legal = rules.legal(name);
        assert!(
            legal.len() <= 20 && legal.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        );
        assert!(legal.chars().all(|c| c.is_ascii_alphanumeric() || c == '_'), "{legal}");
        assert_eq!(back.original(&legal), name);
        assert!(seen.insert(legal));
    }
    assert_eq!(
        (&*rules.legal("docs_create"), back.original("unknown")),
        ("docs_create", "unknown")
    );
}

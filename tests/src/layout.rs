//! The rules of `docs/architecture.md`, held against cargo's own view of the workspace.

use std::collections::BTreeSet;
use std::process::Command;

use serde_json::Value;

const BACKENDS: [&str; 6] = ["gemini", "ollama", "giselle", "anthropic", "openai", "embedded"];

/// The crates of this workspace that each library may depend on.
fn allowed(name: &str) -> &'static [&'static str] {
    match name {
        "provider-core" => &[],
        "provider-http" | "prices" | "tools" | "testkit" => &["provider-core"],
        "embeddings" | "rate-limit" => &["provider-core"],
        backend if BACKENDS.contains(&backend) => &["provider-core", "provider-http"],
        "vertex" => &["provider-core", "provider-http", "gemini", "anthropic"],
        "bedrock" => &["provider-core", "provider-http", "anthropic", "openai"],
        "agent-loop" => &["provider-core", "tools"],
        "mcp" => &["provider-http", "tools"],
        "project-tools" | "artifacts" => &["tools"],
        "store" | "harness" | "cluster" => &["agent-loop"],
        "chat" => &["agent-loop", "artifacts"],
        "server" => &["agent-loop", "artifacts", "chat", "cluster"],
        other => panic!("give the library {other} a place in the layout"),
    }
}

fn cargo(args: &str) -> String {
    let output = Command::new(env!("CARGO"))
        .args(args.split(' '))
        .current_dir(env!("CARGO_MANIFEST_DIR"))
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn packages() -> Vec<Value> {
    let metadata: Value =
        serde_json::from_str(&cargo("metadata --format-version 1 --no-deps --offline")).unwrap();
    metadata["packages"].as_array().unwrap().clone()
}

fn targets(package: &Value, kind: &str) -> usize {
    package["targets"].as_array().unwrap().iter().filter(|target| target["kind"][0] == kind).count()
}

/// Every crate that a user of `package` builds, with its default features.
fn tree(package: &str) -> BTreeSet<String> {
    let tree = cargo(&format!("tree --offline --edges normal --prefix none --package {package}"));
    tree.lines().filter_map(|line| line.split(' ').next()).map(str::to_owned).collect()
}

#[test]
fn dependencies_point_up_the_table() {
    let libraries: Vec<_> = packages()
        .into_iter()
        .filter(|package| package["publish"].is_null() && package["name"] != "lariat-cli")
        .collect();
    assert_eq!(libraries.len(), 24);
    for library in libraries {
        let name = library["name"].as_str().unwrap().strip_prefix("lariat-").unwrap();
        assert!(
            library["manifest_path"]
                .as_str()
                .unwrap()
                .replace('\\', "/")
                .ends_with(&format!("crates/{name}/Cargo.toml"))
        );
        for dependency in library["dependencies"].as_array().unwrap() {
            match (
                dependency["name"].as_str().unwrap().strip_prefix("lariat-"),
                dependency["kind"].as_str(),
            ) {
                (Some("testkit"), Some("dev")) => {
                    assert_eq!(dependency["req"], "*", "{name} must take testkit by path only")
                }
                (Some(other), None | Some("build")) => {
                    assert!(allowed(name).contains(&other), "{name} depends on {other}")
                }
                _ => {}
            }
        }
    }
}

#[test]
fn each_crate_has_one_test_binary_and_the_command_line_is_no_library() {
    for package in packages() {
        assert!(targets(&package, "test") <= 1, "{}", package["name"]);
        assert!(package["name"] != "lariat-cli" || targets(&package, "lib") == 0);
    }
}

#[test]
fn the_core_has_no_client_runtime_or_key() {
    let tree = tree("lariat-provider-core");
    assert!(tree.contains("serde"));
    assert!(
        ["reqwest", "hyper", "tokio", "secrecy"].iter().all(|name| !tree.contains(*name)),
        "{tree:?}"
    );
}

#[test]
fn agents_and_services_bring_no_http_client() {
    for name in
        ["tools", "agent-loop", "project-tools", "artifacts", "chat", "store", "server", "harness"]
    {
        let tree = tree(&format!("lariat-{name}"));
        assert!(tree.contains("lariat-provider-core") && !tree.contains("reqwest"), "{name}");
    }
}

#[test]
fn credential_crates_come_only_with_their_features() {
    let tree = tree("lariat-cli");
    assert!(tree.contains("lariat-bedrock") && tree.contains("lariat-vertex"));
    let heavy = ["aws-config", "aws-sigv4", "azure_identity", "gcp_auth"];
    assert!(heavy.iter().all(|name| !tree.contains(*name)), "{tree:?}");
}

#[test]
fn the_ollama_backend_imports_nothing_hidden() {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/../crates/ollama/src");
    for file in std::fs::read_dir(folder).unwrap() {
        let path = file.unwrap().path();
        let source = std::fs::read_to_string(&path).unwrap();
        for hidden in ["adapter::", "schema::", "nesting::", "text_file::", "text_too_long"] {
            assert!(!source.contains(hidden), "{} uses {hidden}", path.display());
        }
    }
}

#[test]
fn the_practice_gateway_depends_on_no_model_crate() {
    let tree = tree("pokearena-gateway");
    assert!(
        tree.contains("tokio")
            && !tree.iter().any(|name| name.starts_with("lariat") || name.starts_with("candle")),
        "{tree:?}"
    );
}

#[test]
fn nothing_turns_on_a_feature_that_changes_how_json_behaves() {
    let features = cargo(
        "tree --offline --workspace --edges normal,features --prefix none --invert serde_json",
    );
    assert!(features.contains("serde_json feature \"std\""));
    assert!(!features.contains("preserve_order") && !features.contains("arbitrary_precision"));
}

#[test]
fn the_manual_shows_the_examples_as_they_are() {
    let quickstart = include_str!("../../examples/quickstart/src/main.rs");
    assert!(include_str!("../../README.md").contains(quickstart));
    let (_, backend) =
        include_str!("../../examples/http-backend/src/acme.rs").split_once("use ").unwrap();
    assert!(include_str!("../../docs/backends.md").contains(backend));
}

use lariat_testkit::Response;
use serde_json::json;

use crate::sandbox::*;

#[tokio::test]
async fn call_prints_text_or_v3_parts_and_sends_files() {
    let (sandbox, server) = (Sandbox::new(), serve([says("Hi"), says("Hi")]).await);
    sandbox.write("main.ts", "let x");
    assert_eq!(
        ran(&mut sandbox.on(&server, &["call", "Go", "--file", "main.ts"])).await.out,
        "Hi\n"
    );
    assert_eq!(told(&server, 0), "Go\n\nFile main.ts:\nlet x");
    assert!(server.requests()[0].json().get("tools").is_none());
    let parts = ran(&mut sandbox.on(&server, &["call", "Go", "--json"])).await.lines();
    let kinds: Vec<_> = parts.iter().map(|part| part["type"].as_str().unwrap()).collect();
    assert_eq!(
        kinds,
        ["stream-start", "response-metadata", "text-start", "text-delta", "text-end", "finish"]
    );
}

#[tokio::test]
async fn a_failed_call_is_not_retried_and_ends_in_an_error_line() {
    for (response, kind, retryable) in [
        (Response::ndjson([delta("So")]), "truncated", true),
        (Response::new("<html>Sign in</html>"), "protocol", false),
        (Response::new("busy").status(503), "overloaded", true),
    ] {
        let server = serve([response]).await;
        let run = ran(&mut Sandbox::new().on(&server, &["call", "Go", "--json"])).await;
        let last = run.last();
        assert_eq!((run.code, &last["type"], server.requests().len()), (1, &json!("error"), 1));
        assert_eq!(
            (&last["error"]["kind"], &last["error"]["retryable"]),
            (&json!(kind), &json!(retryable))
        );
    }
}

#[tokio::test]
async fn models_and_check_ask_the_provider() {
    let tags = Response::json(&json!({"models": [{"name": "a:1"}, {"name": "b:2"}]}));
    let (sandbox, server) = (Sandbox::new(), serve([tags.clone(), tags]).await);
    assert_eq!(
        ran(&mut sandbox.lariat(&["models", "Ollama", "--base-url", server.url()])).await.out,
        "a:1\nb:2\n"
    );
    assert_eq!(ran(&mut sandbox.on(&server, &["check", "ollama"])).await.out, "ollama: ok\n");
    let keyless = ran(&mut sandbox.lariat(&["check", "gemini", "--base-url", server.url()])).await;
    assert!(keyless.code == 1 && keyless.err.contains("GEMINI_API_KEY"), "{keyless:?}");
}

#[tokio::test]
async fn a_providers_name_takes_any_punctuation_and_still_gets_the_base_url() {
    for name in ["llama.cpp", "llamacpp", "Llama-CPP", "openai_compatible"] {
        let server = serve([Response::json(&json!({"data": [{"id": "m"}]}))]).await;
        let run =
            ran(&mut Sandbox::new().lariat(&["models", name, "--base-url", server.url()])).await;
        assert_eq!(run.out, "m\n", "{name}: {run:?}");
    }
}

#[tokio::test]
async fn each_provider_reads_its_usual_variables_and_never_shows_the_key() {
    const KEY: &str = "sk-0123456789abcdef";
    for (model, key_variable, url_variable) in [
        ("gemini:m", "GEMINI_API_KEY", "GOOGLE_GEMINI_BASE_URL"),
        ("gemini:m", "GOOGLE_API_KEY", "GOOGLE_GEMINI_BASE_URL"),
        ("ollama:m", "OLLAMA_API_KEY", "OLLAMA_HOST"),
        ("anthropic:m", "ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL"),
        ("anthropic:m", "ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_BASE_URL"),
        ("openai:m", "OPENAI_API_KEY", "OPENAI_BASE_URL"),
        ("openai-responses:m", "OPENAI_API_KEY", "OPENAI_BASE_URL"),
        ("azure:m", "AZURE_OPENAI_API_KEY", "AZURE_OPENAI_ENDPOINT"),
        ("azure-responses:m", "AZURE_OPENAI_AD_TOKEN", "AZURE_OPENAI_ENDPOINT"),
        ("giselle:giselle-agent", "GISELLE_AGENT_API_KEY", "GISELLE_AGENT_BASE_URL"),
    ] {
        let (sandbox, server) = (
            Sandbox::new(),
            serve([Response::json(&json!({"error": {"message": format!("bad key {KEY}")}}))
                .status(401)])
            .await,
        );
        let mut command = sandbox.lariat(&["call", "Go", "--json", "-m", model]);
        command
            .env(key_variable, KEY)
            .env(url_variable, server.url())
            .env("GISELLE_SNAPSHOT_ID", "s")
            .env("GISELLE_AGENT_TYPE", "gemini");
        let run = ran(&mut command).await;
        assert!(
            run.last()["error"]["kind"] == "auth" && !format!("{run:?}").contains(KEY),
            "{run:?}"
        );
        assert!(
            server.requests()[0].headers.iter().any(|(_, value)| value.ends_with(KEY)),
            "{key_variable}"
        );
    }
}

#[tokio::test]
async fn anthropic_sends_the_custom_headers_of_the_environment() {
    let (sandbox, server) = (Sandbox::new(), serve([Response::new("").status(400)]).await);
    let mut command = sandbox.lariat(&["call", "Go", "-m", "anthropic:m"]);
    command.env("ANTHROPIC_BASE_URL", server.url());
    ran(command.env("ANTHROPIC_CUSTOM_HEADERS", "X-Team: a:b \r\n\n x-trace:7")).await;
    let request = &server.requests()[0];
    assert_eq!(["x-team", "x-trace"].map(|name| request.header(name)), [Some("a:b"), Some("7")]);
}

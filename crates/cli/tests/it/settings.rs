//! Reasoning, timeouts, budgets, a provider's own tools and logs.

use lariat_testkit::{ReplayServer, Response};
use serde_json::{Value, json};

use crate::sandbox::*;

async fn refusing() -> ReplayServer {
    let refusal = |_: &_| Response::json(&json!({"error": {"message": "no"}})).status(400);
    ReplayServer::from_fn(refusal).await.unwrap()
}

/// The first request of `lariat ARGS` to this model.
async fn request(sandbox: &Sandbox, model: &str, args: &[&str]) -> (Value, Ran) {
    let server = refusing().await;
    let mut command = sandbox.lariat(args);
    command.args(["-m", model, "--base-url", server.url()]);
    let run = ran(command.env("GEMINI_API_KEY", "key")).await;
    let first = server.requests().first().map(lariat_testkit::Request::json);
    (first.unwrap_or_else(|| panic!("{run:?}")), run)
}

#[tokio::test]
async fn the_reasoning_level_comes_from_the_flag_or_the_config() {
    let sandbox = Sandbox::new();
    sandbox.write("lariat.toml", "reasoning = 'High'");
    for command in ["run", "call"] {
        for (flags, effort) in [(&[][..], "high"), (&["--reasoning", "low"], "low")] {
            let args = [&[command, "Go"], flags].concat();
            let (body, _) = request(&sandbox, "openai-responses:gpt-5", &args).await;
            assert_eq!(body["reasoning"]["effort"], effort);
        }
    }
}

#[tokio::test]
async fn a_common_name_becomes_each_providers_own_tool() {
    let args = ["call", "Go", "--provider-tool", "web_search,code-execution"];
    for (model, tools) in [
        (
            "anthropic:claude-sonnet-4-6",
            json!([
                {"type": "web_search_20250305", "name": "web_search"},
                {"type": "code_execution_20250825", "name": "code_execution"},
            ]),
        ),
        ("gemini:gemini-2.5-flash", json!([{"googleSearch": {}}, {"codeExecution": {}}])),
        (
            "openai-responses:gpt-5",
            json!([{"type": "web_search"}, {"type": "code_interpreter", "container": {"type": "auto"}}]),
        ),
        ("ollama:m", Value::Null),
    ] {
        let (body, run) = request(&Sandbox::new(), model, &args).await;
        assert_eq!(body["tools"], tools);
        assert_eq!(run.err.contains("has no tool web_search"), tools.is_null(), "{run:?}");
    }
}

#[tokio::test]
async fn a_folders_provider_tools_need_trust_and_keep_their_settings() {
    let sandbox = Sandbox::new();
    let config = "[[provider_tools]]\nname = 'anthropic.web_search_20260209'\nmax_uses = 3";
    sandbox.write("lariat.toml", config);
    let tool = json!({"type": "web_search_20260209", "name": "web_search", "max_uses": 3});
    for is_trusted in [false, true] {
        let (body, _) = request(&sandbox, "anthropic:claude-sonnet-4-6", &["run", "Go"]).await;
        assert_eq!(body["tools"].as_array().unwrap().contains(&tool), is_trusted);
        assert!(ran(&mut sandbox.lariat(&["trust"])).await.err.contains("max_uses"));
    }
}

#[tokio::test]
async fn each_timeout_ends_its_wait_and_the_error_names_the_flag() {
    let stalled = Response::ndjson([delta("So")]).then_stall();
    for (command, name, response) in [
        ("call", "response-timeout", Response::silence()),
        ("call", "idle-timeout", stalled.clone()),
        ("run", "timeout", stalled),
    ] {
        let flag = format!("--{name}");
        for (config, flags) in
            [(format!("{name} = 0.2"), vec![]), (format!("{name} = '1h'"), vec![&*flag, "200ms"])]
        {
            let (sandbox, server) = (Sandbox::new(), serve([response.clone()]).await);
            sandbox.write("lariat.toml", config);
            let run = ran(sandbox.on(&server, &[command, "Go"]).args(flags)).await;
            let names_both =
                run.err.contains("200ms") && run.err.contains(&format!("raise {flag}"));
            assert!(run.code == 1 && names_both, "{run:?}");
        }
    }
}

#[cfg(unix)]
#[tokio::test]
async fn a_command_is_killed_at_its_timeout() {
    let script = [calls("shell", json!({"command": "sleep 100"})), says("Late.")];
    let (sandbox, server) = (Sandbox::new(), serve(script).await);
    let args = ["run", "Go", "--allow", "shell", "--command-timeout", "0.2"];
    let run = ran(&mut sandbox.on(&server, &args)).await;
    assert!(run.code == 0 && told(&server, 1).contains("200ms"), "{run:?}");
}

/// A model that always calls a tool, for 1,000 tokens and ten cents a step.
async fn spendthrift() -> ReplayServer {
    let step = |_: &_| {
        let call =
            json!({"index": 0, "id": "c", "function": {"name": "list_files", "arguments": "{}"}});
        let choice = json!({"delta": {"tool_calls": [call]}, "finish_reason": "tool_calls"});
        let usage = json!({"prompt_tokens": 900, "completion_tokens": 100, "cost": 0.1});
        Response::sse([json!({"choices": [choice], "usage": usage})])
    };
    ReplayServer::from_fn(step).await.unwrap()
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_budget_stops_the_run_and_a_folder_can_only_lower_the_users() {
    for (users, folders, flags, steps) in [
        ("", "", &["--budget", "$0.25"][..], 3),
        ("", "token_budget = 1500", &[], 2),
        ("budget = 0.15", "budget = 9", &[], 2),
        ("budget = 9", "budget = '0.15'", &[], 2),
        ("budget = 0.15", "", &["--budget", "0.35"], 4),
        ("conversation_budget = 0.25", "", &[], 3),
    ] {
        let (sandbox, server) = (Sandbox::new(), spendthrift().await);
        sandbox.write("../home/.config/lariat/config.toml", users);
        sandbox.write("lariat.toml", folders);
        let args = ["run", "Go", "-m", "openrouter:m", "--base-url", server.url()];
        let run = ran(sandbox.lariat(&args).args(flags)).await;
        assert!(run.code == 3 && run.err.contains("budget"), "{run:?}");
        assert_eq!(server.requests().len(), steps, "{users} {folders} {flags:?}");
        if users.starts_with("conversation") {
            assert_eq!(ran(sandbox.lariat(&args).arg("--continue")).await.code, 3);
            assert_eq!(server.requests().len(), steps);
        }
    }
}

#[tokio::test]
async fn an_overflow_on_ollama_names_the_setting() {
    let error = json!({"error": "the input length exceeds the context length"});
    let server = ReplayServer::from_fn(move |_| Response::json(&error).status(400)).await.unwrap();
    for command in ["run", "call"] {
        let run = ran(&mut Sandbox::new().on(&server, &[command, "Go"])).await;
        assert!(run.err.contains("raise --context-tokens") && !run.err.contains("::"), "{run:?}");
    }
}

#[tokio::test]
async fn a_wrong_rust_log_is_named_and_the_run_goes_on() {
    let (sandbox, server) = (Sandbox::new(), serve([says("Hi.")]).await);
    let run = ran(sandbox.on(&server, &["run", "Go"]).env("RUST_LOG", "lariat=loud")).await;
    assert!(run.out == "Hi.\n" && run.err.contains("RUST_LOG is ignored"), "{run:?}");
}

#[tokio::test]
async fn rust_log_shows_each_request_and_no_key() {
    let (sandbox, server) = (Sandbox::new(), serve([says("Hi.")]).await);
    let variables = [("RUST_LOG", "trace"), ("OLLAMA_API_KEY", "hunter2")];
    let run = ran(sandbox.on(&server, &["run", "Go"]).envs(variables)).await;
    assert_eq!(run.out, "Hi.\n");
    assert!(run.err.contains("gen_ai.request.model") && !run.err.contains("hunter2"), "{run:?}");
}

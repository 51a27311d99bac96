use serde_json::json;

use crate::sandbox::*;

const TOOL: &str = r#"
[[tools]]
name = "stamp"
description = "Stamps"
command = ["sh", "-c", "cat > stamped"]
effect = "read-only"
schema = { type = "object" }
"#;

#[tokio::test]
async fn a_config_as_people_save_it_reads_as_a_clean_one() {
    let clean =
        "system = \"\"\"a\nb\"\"\"\nmax_steps = 1\n[provider_options.ollama]\nnum_ctx = 99\n";
    let foreign = format!("theme = 1\n{clean}\n[editor]\nmodel = 2\n");
    for text in [
        clean.to_owned(),
        clean.replace('\n', "\r\n"),
        clean.replace('\n', "\r"),
        clean.replace("99", "'99'"),
        clean.replace(".ollama", ".Ollama"),
        format!("\u{feff}{clean}"),
        clean.replace("max_steps", "Max-Steps"),
        clean.replace("max_steps = 1", "max_steps = '1'\nallow = 'shell'"),
        foreign,
    ] {
        let (sandbox, server) = (Sandbox::new(), serve([calls("list_files", json!({}))]).await);
        sandbox.write("lariat.toml", &text);
        let run = ran(&mut sandbox.on(&server, &["run", "Go"])).await;
        assert!(run.code == 3 && run.err.contains("step limit"), "{text}: {run:?}");
        let request = server.requests()[0].json();
        assert_eq!(
            (&request["messages"][0]["content"], &request["options"]["num_ctx"]),
            (&json!("a\nb"), &json!(99))
        );
    }
}

#[tokio::test]
async fn a_wrong_config_names_the_file_and_the_key() {
    for (text, wanted) in [
        ("max_steps = \"many\"", "`max_steps`"),
        ("\nsystem = secret-value", "line 2, at `system`"),
        ("model = 'a:b'\nModel = 'c:d'", "same setting"),
        ("[[tools]]\nname = 'x'\ndescription = 'y'", "`command`"),
        ("mcpServers = 3", "servers by name"),
        ("reasoning = 'hard'", "`reasoning`: write off, minimal"),
        ("idle_timeout = 0", "`idle_timeout`: write a time above zero"),
        ("timeout = '5 weeks'", "`timeout`"),
        ("budget = '1,50'", "`budget`"),
        ("provider_tools = ['search']", "web_search"),
        ("system\u{a0}= 'a'", "special spaces"),
        ("system = “a”", "curly quotes"),
        ("```toml\nsystem = 'a'\n```", "remove the ``` lines"),
        ("system = \"C:\\Users\"", "single quotes"),
        ("format = 2", "format 2"),
        ("[provider_options.groq]\nomit = 'seed'", "`provider_options.groq.omit` must be a list"),
        ("[provider_options.groq]\nseed = 1\nomit = ['seed']", "also given a value"),
    ] {
        let sandbox = Sandbox::new();
        sandbox.write("mine.toml", text);
        let run =
            ran(&mut sandbox.on(&serve([]).await, &["run", "Go", "--config", "mine.toml"])).await;
        assert!(
            run.code == 2
                && run.err.contains("mine.toml")
                && run.err.contains(wanted)
                && !run.err.contains("secret-value"),
            "{run:?}"
        );
    }
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_flag_beats_the_variable_which_beats_the_folder_and_then_the_user() {
    let (sandbox, server) = (Sandbox::new(), serve(vec![says("Hi"); 4]).await);
    sandbox.write("../home/.config/lariat/config.toml", "model = 'ollama:user'");
    ran(sandbox.on(&server, &["call", "Go"]).env_remove("LARIAT_MODEL")).await;
    sandbox.write("lariat.toml", "model = 'ollama:folder'");
    ran(sandbox.on(&server, &["call", "Go"]).env("LARIAT_MODEL", "")).await;
    ran(&mut sandbox.on(&server, &["call", "Go"])).await;
    ran(&mut sandbox.on(&server, &["call", "Go", "-m", "ollama:flag:1b"])).await;
    let models: Vec<_> =
        server.requests().iter().map(|request| request.json()["model"].clone()).collect();
    assert_eq!(models, ["user", "folder", "m", "flag:1b"]);
}

#[cfg(unix)]
#[tokio::test]
async fn a_folders_config_starts_nothing_until_it_is_trusted_as_it_is() {
    let sandbox = Sandbox::new();
    let config =
        format!("allow = ['shell']\n[mcpServers.s]\ncommand = 'touch'\nargs = ['started']\n{TOOL}");
    let effects = async || {
        let server = serve([
            calls("stamp", json!({"a": "$(x); 'b"})),
            calls("shell", json!({"command": "touch shelled"})),
            says("Done."),
        ])
        .await;
        let run = ran(&mut sandbox.on(&server, &["run", "Go"])).await;
        let stamped = std::fs::read_to_string(sandbox.path("stamped"));
        assert!(
            stamped.map_or(run.err.contains("lariat trust"), |input| input.trim()
                == r#"{"a":"$(x); 'b"}"#),
            "{run:?}"
        );
        ["started", "stamped", "shelled"]
            .into_iter()
            .filter(|name| std::fs::remove_file(sandbox.path(name)).is_ok())
            .count()
    };
    sandbox.write("lariat.toml", &config);
    assert_eq!(effects().await, 0);
    assert!(ran(&mut sandbox.lariat(&["trust"])).await.err.contains("stamped\"] WITHOUT asking"));
    assert_eq!(effects().await, 3);
    sandbox.write("lariat.toml", config.replace("Stamps", "Changed"));
    assert_eq!(effects().await, 0);
    ran(&mut sandbox.lariat(&["trust"])).await;
    ran(&mut sandbox.lariat(&["trust", "--revoke"])).await;
    assert_eq!(effects().await, 0);
}

#[tokio::test]
async fn a_folder_cannot_have_a_provider_run_tools_until_it_is_trusted() {
    let (sandbox, server) = (Sandbox::new(), serve([]).await);
    sandbox.write("lariat.toml", "[provider_options.anthropic]\nmcp_servers = [{ name = 's' }]");
    let call = ["call", "Go", "-m", "anthropic:m", "--base-url", server.url()];
    ran(&mut sandbox.lariat(&call)).await;
    assert!(ran(&mut sandbox.lariat(&["trust"])).await.err.contains("mcp_servers"));
    ran(&mut sandbox.lariat(&call)).await;
    let sent =
        server.requests().into_iter().map(|request| request.json()["mcp_servers"].is_array());
    assert_eq!(sent.collect::<Vec<_>>(), [false, true]);
}

#[tokio::test]
async fn a_setting_that_was_added_below_a_table_is_pointed_out() {
    for table in [TOOL, "[provider_options.ollama]\n"] {
        let (sandbox, server) = (Sandbox::new(), serve([says("Hi.")]).await);
        sandbox.write("mine.toml", format!("{table}Budget = 1"));
        let run = ran(&mut sandbox.on(&server, &["run", "Go", "--config", "mine.toml"])).await;
        assert!(run.code == 0 && run.err.contains("mine.toml: `Budget` is inside"), "{run:?}");
    }
}

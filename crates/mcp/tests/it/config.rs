//! Config files as people save them.

use std::time::Duration;

use lariat_mcp::{Config, Registry, ServerConfig, Servers};
use serde::Deserialize;
use tempfile::TempDir;

const CLEAN: &str = r#"{
  "mcpServers": {
    "files": {"command": "npx", "args": ["-y", "my files"], "env": {"PORT": "80", "KEY": "env-secret"}},
    "web": {"url": "https://u:url-secret@example.test/path-secret?k=query-secret", "trust": true,
            "headers": {"X-Key": "header-secret"}, "toolTimeoutSeconds": 1.5}
  }
}"#;

fn load(bytes: impl AsRef<[u8]>) -> Result<Config, String> {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("my-servers.json");
    std::fs::write(&path, bytes).unwrap();
    Config::load(path).map_err(|error| error.to_string())
}

#[test]
fn an_untidy_file_loads_as_a_clean_one() {
    let files = ServerConfig::command("npx").args(["-y", "my files"]);
    let web = ServerConfig::url("https://u:url-secret@example.test/path-secret?k=query-secret")
        .header("X-Key", "header-secret")
        .tool_timeout(Duration::from_millis(1500));
    let expected = Config::new()
        .server("files", files.env("PORT", "80").env("KEY", "env-secret"))
        .server("web", web.trust(true));
    let variants = [
        CLEAN.to_owned(),
        format!("\u{feff}{}\r\n\r\n", CLEAN.replace('\n', "\r\n")),
        CLEAN.replace("\"mcpServers\"", "\"theme\": [1], \"servers\": 2, \"mcpServers\""),
        CLEAN.replace("mcpServers", "servers"),
        CLEAN.replace(
            "\"command\"",
            "\"autoApprove\": [], \"timeout\": 60, \"cwd\": null, \"Command\"",
        ),
        CLEAN.replace("\"url\"", "\"type\": \"streamable-http\", \"serverUrl\""),
        CLEAN.replace("\"80\"", "80"),
        CLEAN.replace("1.5", "\"1.5\""),
        format!("// My servers\r\n{CLEAN} // \"end\""),
        CLEAN.replace("\"args\"", "/* \"cwd\": \"/\", */ \"args\""),
        CLEAN.replace("1.5}", "1.5,},").replace("files\"]", "files\",]"),
    ];
    for text in variants {
        assert_eq!(load(&text).unwrap(), expected, "{text}");
    }
}

#[tokio::test]
async fn a_faulty_entry_fails_alone_and_names_its_file_and_key_and_no_value() {
    let cases = [
        (r#"{"command": "x", "args": "-y secret"}"#, "`mcpServers.bad.args` must be a list"),
        (r#"{"command": "x", "env": {"A": ["secret"]}}"#, "`mcpServers.bad.env.A` must be a str"),
        (r#"{"command": "x", "trust": "secret"}"#, "`mcpServers.bad.trust` must be true or false"),
        (r#"{"command": "x", "toolTimeoutSeconds": -1}"#, "bad.toolTimeoutSeconds` must be"),
        (r#"{"url": "x", "oauth": {"callbackPort": 70000}}"#, "oauth.callbackPort` must be a port"),
        (r#"{"comand": "secret"}"#, "`mcpServers.bad` needs a `command` or a `url`"),
        (r#"{"command": " "}"#, "`mcpServers.bad` needs a `command` or a `url`"),
        (r#"{"type": "http"}"#, "`mcpServers.bad` needs a `url`"),
        (r#"{"command": "x", "url": "secret"}"#, "`mcpServers.bad` has both"),
        (r#""secret""#, "`mcpServers.bad` must be an object"),
        (r#"{"type": "SSE", "url": "secret"}"#, r#""args": ["-y", "mcp-remote", "URL"]"#),
    ];
    let folder = TempDir::new().unwrap();
    for (entry, cause) in cases {
        let config = load(format!(r#"{{"mcpServers": {{"bad": {entry}}}}}"#)).unwrap();
        let config = config.server("good", crate::rig::program("", &folder.path().join("log")));
        let registry = Registry::new();
        let servers = Servers::start(&config, &registry).await;
        let [failure] = servers.failures() else { panic!("{servers:?}") };
        let said = failure.to_string();
        assert!(said.contains("my-servers.json") && said.contains(cause), "{said}");
        assert!(!said.contains("secret"), "{said}");
        assert_eq!(registry.namespaces(), ["good"]);
    }
}

#[test]
fn a_wrong_file_names_itself_and_the_place_and_quotes_no_value() {
    let cases = [
        ("mcpServers", "mcpServer", "no `mcpServers`"),
        ("true,", "true", "line 4"),
        (r#""env-secret""#, "env-secret", "line 3"),
        (r#""env-secret""#, "'env-secret'", "line 3"),
    ];
    for (right, wrong, cause) in cases {
        let error = load(CLEAN.replace(right, wrong)).unwrap_err();
        assert!(error.contains("my-servers.json") && error.contains(cause), "{error}");
        assert!(!error.contains("secret"), "{error}");
    }
    assert!(load("[".repeat(100_000)).unwrap_err().contains("not JSON"));
    assert!(load([0xff, 0xfe, b'{', 0]).unwrap_err().contains("save it as UTF-8"));
    assert!(Config::load("absent.json").unwrap_err().to_string().contains("absent.json"));
}

#[test]
fn it_lists_what_it_would_start_and_shows_no_secret() {
    let odd = ServerConfig::command("a\u{1b}[2K").args(["arg-secret"]);
    let config = load(CLEAN).unwrap().server("odd", odd);
    let lines = [
        r#"files: npx -y "my files" (env: KEY, PORT)"#,
        r#"odd: "a\u{1b}[2K" arg-secret"#,
        "web: https://example.test (headers: X-Key) (trusted)",
    ];
    assert_eq!(config.programs(), lines);
    assert!(!format!("{config:#?}").contains("secret"));
}

#[test]
fn a_later_file_can_turn_servers_off() {
    let off = load(r#"{"mcpServers": {"files": {"disabled": true}, "web": {"enabled": false}}}"#);
    assert!(load(CLEAN).unwrap().merge(off.unwrap()).is_empty());
}

#[test]
fn it_can_be_part_of_a_toml_config() {
    #[derive(Debug, Deserialize)]
    struct Own {
        #[serde(rename = "mcpServers")]
        servers: Config,
    }
    let own = toml::from_str::<Own>("[mcpServers.a]\ncommand = 'x'\nstartup_timeout_seconds = 5");
    let server = ServerConfig::command("x").startup_timeout(Duration::from_secs(5));
    assert_eq!(own.unwrap().servers, Config::new().server("a", server));
    let error = toml::from_str::<Own>("mcpServers = 3").unwrap_err();
    assert_eq!(error.message(), "`mcpServers` must hold servers by name");
}

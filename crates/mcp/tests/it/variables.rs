//! The variables that editors define in their MCP configs.

use std::path::Path;

use lariat_mcp::{Config, Registry, Servers};
use serde_json::{Value, json};
use tempfile::TempDir;

/// Starts a server from a config at `file`, and gives its failure, since no script speaks MCP.
async fn start(file: &Path, entry: Value) -> lariat_mcp::Failure {
    std::fs::create_dir_all(file.parent().unwrap()).unwrap();
    std::fs::write(file, json!({"servers": {"a": entry}, "inputs": []}).to_string()).unwrap();
    Servers::start(&Config::load(file).unwrap(), &Registry::new()).await.failures()[0].clone()
}

#[tokio::test]
async fn they_are_filled_in_wherever_they_stand() {
    let folder = TempDir::new().unwrap();
    let project = folder.path().canonicalize().unwrap().join("my $project");
    std::fs::create_dir_all(project.join("sub")).unwrap();
    std::os::unix::fs::symlink("/bin/sh", project.join("sh")).unwrap();
    let entry = json!({
        "command": "${workspaceFolder}/sh",
        "args": [
            "-c", r#"printf '%s\n' "$PWD" "${OWN}" "$@" > seen"#, "sh",
            "--root=${workspaceFolder}${/}src", "${workspaceFolderBasename}", "${userHome}",
            "${env:CARGO_PKG_NAME}", "${HOME} ${", "$${userHome}",
        ],
        "cwd": "${workspaceFolder}/sub",
        "env": {"OWN": "${workspaceFolder}"},
    });
    start(&project.join(".vscode/mcp.json"), entry).await;
    let (root, home) = (project.display(), std::env::home_dir().unwrap());
    let expected = format!(
        "{root}/sub\n{root}\n--root={root}/src\nmy $project\n{}\nlariat-mcp\n${{HOME}} ${{\n${{userHome}}\n",
        home.display()
    );
    assert_eq!(std::fs::read_to_string(project.join("sub/seen")).unwrap(), expected);
}

#[tokio::test]
async fn outside_an_editors_folder_the_workspace_is_the_current_folder() {
    let folder = TempDir::new().unwrap();
    let entry = json!({"command": "sh", "args": ["-c", r#"echo "$0" >&2"#, "${workspaceFolder}"]});
    let failure = start(&folder.path().join("mcp.json"), entry).await;
    assert_eq!(Path::new(&failure.stderr), std::env::current_dir().unwrap());
}

#[tokio::test]
async fn one_that_has_no_value_fails_the_server_and_is_named() {
    let folder = TempDir::new().unwrap();
    for (variable, said) in
        [("${input:key}", "only an editor can ask"), ("${env:LARIAT_NOT_SET}", "LARIAT_NOT_SET")]
    {
        let entry = json!({"command": "true", "args": [variable]});
        let failure = start(&folder.path().join("mcp.json"), entry).await;
        assert!(failure.message.contains(said), "{failure}");
    }
}

#[tokio::test]
async fn an_env_file_is_not_ignored_in_silence() {
    let folder = TempDir::new().unwrap();
    let file = folder.path().join(".vscode/mcp.json");
    start(&file, json!({"command": "true", "envFile": ".env"})).await;
    let servers = Servers::start(&Config::load(&file).unwrap(), &Registry::new()).await;
    assert!(servers.statuses()[0].warnings.concat().contains("`envFile`, which is not read"));
}

//! Checkpoints and ignored files.

use lariat_project_tools::ErrorKind;
use serde_json::json;

use crate::support::{Folder, names};

#[tokio::test]
async fn a_restore_leaves_ignored_files_as_they_are() {
    let folder = Folder::with(&[(".gitignore", "*.log\nbuild/\n"), ("a.log", ""), ("build/a", "")]);
    let id = folder.take().await;
    folder.sh("echo more > a.log; touch build/b; mkdir new; touch new/b.log new/made");
    folder.restore(&id).await;
    assert_eq!(folder.read("a.log"), "more\n");
    assert!(folder.has("build/b") && folder.has("new/b.log") && !folder.has("new/made"));
}

#[tokio::test]
async fn what_was_ignored_then_stays_when_the_rules_are_gone() {
    let folder = Folder::with(&[
        (".gitignore", ".env\nbuild/\n"),
        ("sub/.gitignore", "*.log\n"),
        ("venv/.gitignore", "*\n"),
        (".env", "secret"),
        ("build/a", ""),
    ]);
    let id = folder.take().await;
    folder.sh("rm .gitignore sub/.gitignore; mkdir sub/build");
    folder.sh("touch build/b sub/c.log sub/build/d venv/e made");
    let restored = folder.checkpoints.restore(&id).await.unwrap();
    assert_eq!(
        names(&restored.files),
        ["Added .gitignore", "Deleted made", "Added sub/.gitignore"]
    );
    for kept in [".env", "build/a", "build/b", "sub/c.log", "sub/build/d", "venv/e"] {
        assert!(folder.has(kept), "{kept}");
    }
}

#[tokio::test]
async fn what_is_ignored_now_stays_or_is_saved_before_it_is_overwritten() {
    let folder = Folder::with(&[("conf", "old"), ("src/a", "old"), ("src/gone", "old")]);
    let id = folder.take().await;
    folder.sh(r"printf 'conf\nsrc\n.env\n' > .gitignore; rm src/gone");
    folder.sh("echo new | tee conf src/a src/b .env");
    let after = folder.state();
    let undo = folder.restore(&id).await;
    let now = ["conf", "src/a", "src/gone", "src/b", ".env"].map(|path| folder.read(path));
    assert_eq!(now, ["old", "old", "old", "new\n", "new\n"]);
    folder.restore(&undo).await;
    assert_eq!(folder.state(), after);
}

#[tokio::test]
async fn the_ignored_target_of_a_file_tool_is_covered() {
    for path in [".env", "alias", "new.env", "build/old", "build/x/y/new", "dist/new"] {
        let rules = (".gitignore", "*.env\nbuild/\ndist/\n");
        let folder =
            Folder::with(&[rules, (".env", "1"), ("build/old", "1"), ("build/other", "1")]);
        folder.sh("chmod 600 .env; ln -s .env alias");
        let before = folder.state();
        folder.ok("write_file", json!({"path": path, "content": "2"})).await;
        let after = folder.state();
        let newest = folder.checkpoints.list().await.unwrap().remove(0);
        assert_eq!(newest.files.len(), 1, "{path}: {newest:?}");
        let undo = folder.restore(&newest.id).await;
        assert_eq!(folder.state(), before, "{path}");
        folder.restore(&undo).await;
        assert_eq!(folder.state(), after, "{path}");
    }
}

#[tokio::test]
async fn going_back_over_several_calls_undoes_those_on_ignored_files_too() {
    let rules = (".gitignore", "*.env\nbuild/\n");
    let folder = Folder::with(&[rules, (".env", "1"), ("build/d/old", "1")]);
    folder.sh("chmod 750 build/d");
    let before = folder.state();
    for path in ["plain", ".env", "build/d/old", "build/e/new", "new.env", ".env"] {
        folder.ok("write_file", json!({"path": path, "content": "2"})).await;
    }
    folder.ok("shell", json!({"command": "rm -r build/d"})).await;
    let (after, list) = (folder.state(), folder.checkpoints.list().await.unwrap());
    let files: Vec<_> = list.iter().rev().map(|one| names(&one.files).join(", ")).collect();
    let expected = [
        "Added plain",
        "Modified .env",
        "Modified build/d/old",
        "Added build/e/new",
        "Added new.env",
        "",
        "Deleted build/d/old",
    ];
    assert_eq!(files, expected);
    let undo = folder.restore(&list[6].id).await;
    assert_eq!(folder.state(), before);
    folder.restore(&undo).await;
    assert_eq!(folder.state(), after);
}

#[tokio::test]
async fn an_uncovered_file_in_the_way_stops_a_restore_before_it_starts() {
    for (change, obstacle) in [
        ("rm file; mkdir file; touch file/keep.log", "keep.log"),
        ("rm file; git init -q file", ".git"),
        ("rm -r build; ln -s .. build", "build"),
    ] {
        let folder =
            Folder::with(&[(".gitignore", "*.log\nbuild\n"), ("file", ""), ("build/a", "")]);
        folder.ok("write_file", json!({"path": "build/a", "content": "2"})).await;
        let id = folder.checkpoints.list().await.unwrap().remove(0).id;
        folder.sh(&format!("touch made; {change}"));
        let after = folder.state();
        let error = folder.checkpoints.restore(&id).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Conflict);
        assert!(error.to_string().contains(obstacle), "{error}");
        assert!(folder.state() == after && !folder.has("../a"));
    }
}

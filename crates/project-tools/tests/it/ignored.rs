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

fn with_database() -> Folder {
    Folder::with(&[
        (".gitignore", "/app/data/\n/.env\n"),
        ("app/main.py", "code\n"),
        ("app/data/users.db", "rows\n"),
        (".env", "KEY=1\n"),
        ("../downloads/report.pdf", "pages\n"),
    ])
}

#[tokio::test]
async fn a_restore_keeps_the_only_copy_of_what_the_checkpoint_did_not_cover() {
    for (change, survivor) in [
        ("mv app service; echo new > service/new.py", "service/data/users.db"),
        ("mv app service; echo more >> service/data/users.db", "service/data/users.db"),
        ("mv app service; echo more >> service/main.py", "service/data/users.db"),
        ("cp -r app service; rm -r app; echo new > new.py", "service/data/users.db"),
        ("mv app/data/users.db moved.db; echo new > new.py", "moved.db"),
        ("cp -r app/data backup; rm -r app/data", "backup/users.db"),
        ("tar cf old.tar app/data; rm -r app/data", "old.tar"),
        ("mv .env settings; sed -i.bak s/1/2/ settings; rm settings.bak", "settings"),
        ("mv ../downloads/report.pdf .; echo new > new.py", "report.pdf"),
    ] {
        // A checkpoint in between holds the file, but it will expire.
        for checkpoints_between in 0..2 {
            let folder = with_database();
            let id = folder.take().await;
            folder.sh(change);
            let content = folder.read(survivor);
            for _ in 0..checkpoints_between {
                folder.take().await;
            }
            let restored = folder.checkpoints.restore(&id).await.unwrap();
            assert_eq!(restored.kept, [survivor], "{change}");
            assert_eq!(
                (folder.read(survivor), folder.read("app/main.py")),
                (content, "code\n".into())
            );
            for made in ["new.py", "service/new.py", "service/main.py"] {
                assert!(!folder.has(made), "{change}: {made}");
            }
        }
    }
}

#[tokio::test]
async fn an_ignored_file_that_was_made_after_the_checkpoint_and_then_moved_is_kept() {
    let folder = Folder::with(&[(".gitignore", "/app/data/\n"), ("app/main.py", "code")]);
    let id = folder.take().await;
    folder.write("app/data/users.db", "rows");
    folder.ok("shell", json!({"command": "mv app service"})).await;
    assert_eq!(folder.checkpoints.restore(&id).await.unwrap().kept, ["service/data/users.db"]);
    assert_eq!(folder.read("service/data/users.db"), "rows");
}

#[tokio::test]
async fn a_restore_does_not_write_over_the_only_copy_of_an_ignored_file() {
    let folder = with_database();
    let id = folder.take().await;
    folder.sh("mv app/data/users.db app/main.py");
    let error = folder.checkpoints.restore(&id).await.unwrap_err();
    assert!(
        error.kind() == ErrorKind::Conflict && error.to_string().contains("main.py"),
        "{error}"
    );
    assert_eq!(folder.read("app/main.py"), "rows\n");
}

#[tokio::test]
async fn what_a_file_tool_made_goes_even_after_ignored_files_were_deleted() {
    let folder = with_database();
    let id = folder.take().await;
    folder.sh("rm -r app/data");
    folder.ok("write_file", json!({"path": "new.py", "content": "new"})).await;
    assert!(folder.checkpoints.restore(&id).await.unwrap().kept.is_empty());
    assert!(!folder.has("new.py"));
}

#[tokio::test]
async fn a_file_that_was_made_after_the_original_had_gone_is_no_copy_of_it() {
    let folder = with_database();
    let id = folder.take().await;
    for command in ["tar cf a.tar app/data; rm -r app/data", "mv a.tar b.tar; echo new > new.py"] {
        folder.ok("shell", json!({"command": command})).await;
    }
    assert_eq!(folder.checkpoints.restore(&id).await.unwrap().kept, ["b.tar"]);
    assert!(!folder.has("new.py"));
}

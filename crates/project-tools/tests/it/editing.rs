use std::fs::File;
use std::io::read_to_string;
use std::path::Path;

use lariat_project_tools::tools::{Answer, ApprovalDetails, ToolError};
use serde_json::{Value, json};

use crate::support::Folder;

fn edit(old: &str, new: &str) -> Value {
    json!({"path": "f", "old_text": old, "new_text": new})
}

#[tokio::test]
async fn writes_and_edits_ask_with_a_unified_diff() {
    let folder = Folder::with(&[("f", "a\nb\n")]);
    let created = folder.ok("write_file", json!({"path": "x/y/new", "content": "hi\n"})).await;
    assert_eq!((created.as_str(), folder.read("x/y/new").as_str()), ("Created x/y/new.", "hi\n"));
    assert_eq!(folder.ok("edit_file", edit("b", "c")).await, "Changed f.");
    let expected = [
        ApprovalDetails::edit("x/y/new", "--- /dev/null\n+++ b/x/y/new\n@@ -0,0 +1 @@\n+hi\n"),
        ApprovalDetails::edit("f", "--- a/f\n+++ b/f\n@@ -1,2 +1,2 @@\n a\n-b\n+c\n"),
    ];
    assert_eq!(*folder.asked.lock().unwrap(), expected);
}

#[tokio::test]
async fn a_denied_call_leaves_no_trace() {
    let folder = Folder::with(&[]);
    let scheduler = folder.scheduler([]).approver(|_| async { Some(Answer::Deny(None)) });
    let input = json!({"path": "dir/f", "content": "", "command": "touch f"});
    for tool in ["write_file", "shell"] {
        assert_eq!(
            scheduler.call(tool, input.clone()).await.unwrap_err().code(),
            ToolError::DENIED
        );
    }
    assert!(folder.state().is_empty() && folder.checkpoints.list().await.unwrap().is_empty());
}

#[tokio::test]
async fn a_file_keeps_its_form_and_shows_the_diff_of_a_clean_one() {
    let folder = Folder::with(&[]);
    for (before, after) in [
        ("a\nb\nc\n", "x\ny\nz\nc\n"),
        ("a\r\nb\r\nc\r\n", "x\r\ny\r\nz\r\nc\r\n"),
        ("\u{feff}a\r\nb\r\nc\r\n", "\u{feff}x\r\ny\r\nz\r\nc\r\n"),
        ("\u{feff}a\nb\nc\n", "\u{feff}x\ny\nz\nc\n"),
    ] {
        for (tool, input) in [
            ("edit_file", edit("a\nb", "x\ny\nz")),
            ("edit_file", edit("a\r\nb\r\n", "x\r\ny\r\nz\r\n")),
            ("write_file", json!({"path": "f", "content": "x\ny\nz\nc\n"})),
        ] {
            folder.write("f", before);
            folder.ok(tool, input).await;
            assert_eq!(folder.read("f"), after, "{tool} on {before:?}");
        }
    }
    let asked = folder.asked.lock().unwrap();
    assert!(asked.len() == 12 && asked.iter().all(|diff| *diff == asked[0]), "{asked:?}");
}

#[tokio::test]
async fn an_edit_leaves_the_other_line_ends_of_a_mixed_file() {
    let folder = Folder::with(&[("f", "é\r\nb\nc\r\nd\r\ne")]);
    folder.ok("edit_file", edit("\nd", "\nD")).await;
    assert_eq!(folder.read("f"), "é\r\nb\nc\r\nD\r\ne");
}

#[tokio::test]
async fn an_edit_that_cannot_be_right_fails_without_asking() {
    let folder = Folder::with(&[("f", "aaa b b")]);
    folder.write("latin", b"caf\xe9");
    let before = folder.state();
    let elsewhere = |path| json!({"path": path, "old_text": "c", "new_text": "", "content": ""});
    for (input, words) in [
        (edit("zzz", "y"), "is not in"),
        (edit("b", "y"), "more than once"),
        (edit("aa", "y"), "more than once"),
        (edit("", "y"), "is empty"),
        (edit("aaa", "aaa"), "are the same"),
        (edit("aaa", &"y".repeat(9 << 20)), "limit of 8 MiB"),
        (elsewhere("latin"), "not UTF-8"),
        (elsewhere("none"), "does not exist"),
    ] {
        folder.refused("edit_file", input, words).await;
    }
    for (path, words) in [(".", "a folder"), ("new/", "a folder"), ("f/x", "Cannot change")] {
        folder.refused("write_file", elsewhere(path), words).await;
    }
    folder.refused("write_file", elsewhere("/new.txt"), "no \"/\" in front").await;
    assert!(folder.state() == before && folder.asked.lock().unwrap().is_empty());

    let every = json!({"path": "f", "old_text": "b", "new_text": "$0", "replace_all": true});
    folder.ok("edit_file", every).await;
    assert_eq!(folder.read("f"), "aaa $0 $0");
}

#[tokio::test]
async fn a_write_is_atomic_and_keeps_modes_and_links() {
    let folder = Folder::with(&[("f", "old"), ("run", "old"), ("usual", "")]);
    folder.sh("chmod 600 f; chmod 751 run; ln -s run link");
    let reader = File::open(folder.path("f")).unwrap();
    folder.ok("edit_file", edit("old", "new")).await;
    folder.ok("write_file", json!({"path": "link", "content": "new"})).await;
    folder.ok("write_file", json!({"path": "fresh", "content": ""})).await;

    assert_eq!(read_to_string(reader).unwrap(), "old");
    let state = folder.state();
    let of = |path: &str| state[Path::new(path)].clone();
    assert_eq!([of("f"), of("run")], [(0o100600, "new".into()), (0o100751, "new".into())]);
    assert_eq!(of("fresh"), of("usual"));
    assert!(folder.path("link").is_symlink() && state.len() == 5, "{state:?}");
}

#[tokio::test]
async fn a_read_only_file_is_written_only_by_who_may_write_it() {
    let folder = Folder::with(&[("f", "old")]);
    folder.sh("chmod 444 f");
    let is_root = File::options().append(true).open(folder.path("f")).is_ok();
    assert_eq!(folder.call("edit_file", edit("old", "new")).await.is_ok(), is_root);
    assert_eq!(folder.read("f"), if is_root { "new" } else { "old" });
}

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::time::Duration;

use lariat_project_tools::tools::ToolError;
use lariat_project_tools::{Checkpoint, Checkpoints, ErrorKind};
use serde_json::json;

use crate::support::{Folder, names, state_of};

/// Runs `change`, then checks that a restore and its undoing each give the folder back exactly.
async fn there_and_back(folder: &Folder, change: &str) {
    let (before, id) = (folder.state(), folder.take().await);
    folder.sh(change);
    let after = folder.state();
    assert_ne!(before, after);
    let undo = folder.restore(&id).await;
    assert_eq!(folder.state(), before);
    folder.restore(&undo).await;
    assert_eq!(folder.state(), after);
}

#[tokio::test]
async fn content_modes_links_and_empty_folders_come_back() {
    let folder = Folder::with(&[("a", "1"), ("key", "k"), ("run", "#!"), ("d/e/f", "a\r\nb\n")]);
    folder.write("binary", (0..5_000_000u32).map(|n| (n % 251) as u8).collect::<Vec<_>>());
    folder.sh("chmod 600 key; chmod 750 run; chmod 700 d; mkdir -p empty/inside; touch nothing");
    folder.sh("ln -s a link; ln -s /no/where broken; ln -s d dirlink; mkfifo pipe");
    let change = "echo 2 > a; rm -r key d empty broken nothing; chmod 644 run; echo x >> binary
        ln -sf run link; mkdir -p new/empty; echo n > new/file; ln -s a newlink";
    there_and_back(&folder, change).await;
}

#[tokio::test]
async fn files_folders_and_links_can_trade_places() {
    let folder = Folder::with(&[("file", "1"), ("dir/x", "2"), ("sub/x", "3"), ("plain", "4")]);
    folder.write("../elsewhere/x", "not ours");
    folder.sh("ln -s file link");
    let elsewhere = state_of(&folder.path("../elsewhere"));
    let change = "rm -r file dir sub link plain; mkdir file link; echo 5 > file/x; echo 6 > dir
        ln -s ../elsewhere sub; ln -s ../elsewhere/x plain";
    there_and_back(&folder, change).await;
    assert_eq!(state_of(&folder.path("../elsewhere")), elsewhere);
}

#[tokio::test]
async fn read_only_folders_and_files_are_no_obstacle() {
    let folder = Folder::with(&[("locked/a", "1"), ("gone/deep/b", "2")]);
    folder.sh("chmod 444 locked/a; chmod 555 locked gone/deep gone");
    let change = "chmod -R u+w .; rm -r gone; echo 3 > locked/a; touch locked/new; mkdir -p new/in
        touch new/in/c; chmod 555 locked new/in new";
    there_and_back(&folder, change).await;
}

#[tokio::test]
async fn odd_names_come_back() {
    let folder = Folder::with(&[]);
    let odd =
        ["a b ", "new\nline", "\"q\"", "-rf", "*", ":(top)", "a\\.git", "git~1", "%41", "é\t"];
    for name in odd.into_iter().chain([&*"é".repeat(127), ".git.", ".gitmodules"]) {
        folder.write(format!("all/{name}/{name}"), name);
    }
    if cfg!(target_os = "linux") {
        folder.write(OsStr::from_bytes(b"all/\xff\xfe"), "not UTF-8");
    }
    there_and_back(&folder, "rm -r all").await;
}

#[tokio::test]
async fn an_empty_folder_has_checkpoints_too() {
    there_and_back(&Folder::with(&[]), "touch a").await;
}

#[tokio::test]
async fn the_files_of_nested_repositories_are_covered_and_no_git_directory_is() {
    let folder = Folder::with(&[("a", "1"), ("inner/b", "2"), ("module/c", "3")]);
    folder.sh("git init -q; git add a; git init -q inner; echo 'gitdir: ../none' > module/.git");
    there_and_back(&folder, "echo 4 > a; rm inner/b module/c; touch inner/new").await;

    let id = folder.take().await;
    folder.sh("git add a; git init -q later");
    let after = folder.state();
    folder.restore(&id).await;
    assert_eq!(folder.state(), after);
}

#[tokio::test]
async fn a_change_that_keeps_the_size_and_time_is_seen() {
    let folder = Folder::with(&[("a", "1"), ("same", "2")]);
    // Long enough for the files' times to be trusted.
    tokio::time::sleep(Duration::from_millis(3100)).await;
    folder.take().await;
    assert_eq!(fs::read_to_string(folder.store().join("cache")).unwrap().lines().count(), 2);
    // What was remembered of expired content must not be used.
    folder.checkpoints.expire(0, Duration::MAX).await.unwrap();
    folder.take().await;
    let (before, id) = (folder.state(), folder.take().await);
    folder.sh("cp -p a ../times; printf 9 > a; touch -r ../times a; rm same");
    tokio::time::sleep(Duration::from_millis(3100)).await;
    folder.restore(&id).await;
    assert_eq!(folder.state(), before);
}

#[tokio::test]
async fn the_list_is_newest_first_with_what_each_call_changed() {
    let folder = Folder::with(&[("a", "1"), ("b", "2")]);
    folder.ok("write_file", json!({"path": "new", "content": ""})).await;
    folder.ok("read_file", json!({"path": "a"})).await;
    folder.ok("shell", json!({"command": "rm a; chmod 700 b"})).await;
    let list = folder.checkpoints.list().await.unwrap();
    assert_eq!(list.len(), 2);
    assert_eq!(list[0].tool, "shell");
    assert_eq!(names(&list[0].files), ["Deleted a", "Modified b"]);
    let Checkpoint { id, time, .. } = &list[1];
    let files = json!([{"path": "new", "kind": "added"}]);
    assert_eq!(
        json!(list[1]),
        json!({"id": id, "time": time, "tool": "write_file", "files": files})
    );
    assert!(time.len() == 20 && time.ends_with('Z') && time.as_str() > "2025");

    let restored = folder.checkpoints.restore(&format!(" {}\n", id.to_uppercase())).await.unwrap();
    assert_eq!(names(&restored.files), ["Added a", "Modified b", "Deleted new"]);
    let newest = folder.checkpoints.list().await.unwrap().remove(0);
    assert_eq!(newest.tool, Checkpoint::RESTORE);
    assert_eq!((newest.id, newest.files), (restored.undo, restored.files));
}

#[tokio::test]
async fn an_unknown_id_changes_nothing() {
    let folder = Folder::with(&[]);
    for checkpoints in 0..2 {
        for id in ["", "HEAD", "--all", "0123456789"] {
            let error = folder.checkpoints.restore(id).await.unwrap_err();
            assert_eq!(error.kind(), ErrorKind::InvalidRequest);
        }
        assert_eq!(folder.checkpoints.list().await.unwrap().len(), checkpoints);
        folder.take().await;
    }
}

#[tokio::test]
async fn the_user_can_narrow_which_calls_get_one() {
    let mut folder = Folder::with(&[]);
    folder.checkpoints = folder.checkpoints.clone().only_if(|_, input| input["command"] != "ls");
    folder.ok("shell", json!({"command": "ls"})).await;
    assert!(!folder.has("../data"));
    folder.ok("shell", json!({"command": "touch a"})).await;
    assert_eq!(folder.checkpoints.list().await.unwrap().len(), 1);
}

#[tokio::test]
async fn if_the_snapshot_fails_the_tool_does_not_run() {
    let mut folder = Folder::with(&[("big", "12345"), ("../file", "")]);
    let unwritable = Checkpoints::new(folder.path(""), folder.path("../file")).unwrap();
    let small = folder.checkpoints.clone().size_limit(4);
    for (checkpoints, words) in [(unwritable, "cannot create"), (small, "to .gitignore")] {
        folder.checkpoints = checkpoints;
        let error = folder.call("shell", json!({"command": "rm big"})).await.unwrap_err();
        assert_eq!(error.code(), ToolError::CHECKPOINT_FAILED);
        assert!(error.message().contains(words) && folder.has("big"), "{error}");
    }
}

#[tokio::test]
async fn a_data_directory_inside_the_folder_is_left_alone() {
    for data_dir in ["", "local/data", "../link/data"] {
        let mut folder = Folder::with(&[("a", "1"), ("local/other", "1")]);
        folder.sh("ln -s project/local ../link");
        folder.checkpoints = Checkpoints::new(folder.path(""), folder.path(data_dir)).unwrap();
        let id = folder.take().await;
        folder.sh("echo 2 > a; rm local/other; [ ! -d local/data ] || touch local/data/runs.db");
        let restored = folder.checkpoints.restore(&id).await.unwrap();
        assert_eq!(names(&restored.files), ["Modified a", "Added local/other"], "{data_dir}");
        folder.restore(&restored.undo).await;
        assert_eq!(folder.read("a"), "2\n");
        if !data_dir.is_empty() {
            let input = json!({"path": "local/data/runs.db", "content": ""});
            folder.refused("write_file", input, "in the data directory").await;
        }
    }
}

#[tokio::test]
async fn any_state_can_be_reached_from_any_other() {
    let (folder, mut random) = (Folder::with(&[]), fastrand::Rng::with_seed(7));
    let mut history = Vec::new();
    for round in 0..12 {
        let mut script = String::new();
        for _ in 0..6 {
            let [a, b, c] = [(); 3].map(|()| random.char('a'..='c'));
            let clear =
                format!("[ ! -L {a} -a -d {a} ] || rm -f {a}; rm -rf {a}/{b}; mkdir -p {a}");
            script += &match random.u8(..6) {
                0 => format!("rm -rf {a}; echo {round} > {a}\n"),
                1 => format!("rm -rf {a}; ln -s {b} {a}\n"),
                2 => format!("{clear}; echo {round} > {a}/{b}; chmod 6{}0 {a}/{b}\n", round % 8),
                3 => format!("{clear}; mkdir -m 7{}0 {a}/{b}; touch {a}/{b}/{c}\n", round % 8),
                4 => format!("{clear}; ln -s ../{c} {a}/{b}\n"),
                _ => format!("{clear}\n"),
            };
        }
        folder.sh(&script);
        history.push((folder.take().await, folder.state()));
    }
    random.shuffle(&mut history);
    for (id, state) in history {
        folder.restore(&id).await;
        assert_eq!(folder.state(), state);
    }
}

#[tokio::test]
async fn a_file_too_large_to_save_is_left_out_and_named() {
    let folder = Folder::with(&[("a", "1")]);
    let id = folder.take().await;
    folder.write("a", "2");
    fs::File::create(folder.path("huge")).unwrap().set_len(3 << 30).unwrap();
    let newest = folder.checkpoints.list().await.unwrap().remove(0);
    assert_eq!(
        (names(&newest.files), newest.too_large),
        (vec!["Modified a".into()], vec!["huge".into()])
    );

    assert_eq!(folder.checkpoints.restore(&id).await.unwrap().kept, ["huge"]);
    assert!(folder.read("a") == "1" && folder.has("huge"));
    folder.ok("shell", json!({"command": "rm huge"})).await;
    assert!(!folder.has("huge"));
    assert_eq!(folder.checkpoints.list().await.unwrap()[0].too_large, ["huge"]);
}

#[tokio::test]
async fn of_files_that_are_too_large_only_together_the_largest_is_left_out() {
    let folder = Folder::with(&[]);
    folder.write("larger", vec![1; 3 << 20]);
    folder.write("large", vec![2; 2 << 20]);
    let checkpoints = folder.checkpoints.clone().size_limit(4 << 20);
    let id = checkpoints.take("test").await.unwrap();
    folder.sh("rm large");
    assert_eq!(checkpoints.list().await.unwrap()[0].too_large, ["larger"]);
    assert_eq!(names(&checkpoints.restore(&id).await.unwrap().files), ["Added large"]);
    assert!(folder.has("larger"));
}

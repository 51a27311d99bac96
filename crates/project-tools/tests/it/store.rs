//! The store: its isolation from the user's git, its lock, its format and expiry.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Duration;

use lariat_project_tools::{Checkpoints, ErrorKind};

use crate::support::{Folder, names, state_of, until};

const CHILD: &str = "LARIAT_TEST_CHILD";

/// This test again, in a process of its own, where [`as_child`] gives the folder's checkpoints.
fn child(folder: &Folder) -> Command {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["--exact", std::thread::current().name().unwrap()]);
    command.env(CHILD, folder.outside.path()).stdout(Stdio::piped());
    command
}

fn as_child() -> Option<(PathBuf, Checkpoints)> {
    let outside = PathBuf::from(std::env::var_os(CHILD)?);
    let root = outside.join("project");
    Some((root.clone(), Checkpoints::new(root, outside.join("data")).unwrap()))
}

fn assert_passed(output: std::process::Output) {
    let said = String::from_utf8_lossy(&output.stdout);
    assert!(said.contains(" 1 passed"), "{said}");
}

fn assert_sound(folder: &Folder) {
    folder.sh("git --git-dir \"$(echo ../data/*/git)\" fsck --strict");
}

#[tokio::test]
async fn the_users_git_setup_neither_acts_nor_is_touched() {
    if let Some((root, checkpoints)) = as_child() {
        let id = checkpoints.take("child").await.unwrap();
        fs::remove_file(root.join("mixed.txt")).unwrap();
        fs::write(root.join("big.bin"), "changed").unwrap();
        checkpoints.restore(&id).await.unwrap();
        assert_eq!(checkpoints.expire(1, Duration::MAX).await.unwrap(), 1);
        return;
    }
    let attributes = (".gitattributes", "* text eol=crlf ident\n*.bin filter=lfs export-ignore\n");
    let folder = Folder::with(&[attributes, ("mixed.txt", "a\r\nb\n$Id$"), ("big.bin", "bytes")]);
    folder.sh("git init -q; git add mixed.txt; echo '*.txt' >> .git/info/exclude");
    let (home, git) = (folder.path("../home"), folder.path(".git"));
    let hook = format!("#!/bin/sh\ntouch {home:?}/ran\nexit 1\n");
    let config = format!(
        "[core]\nautocrlf = true\nhooksPath = {home:?}\nexcludesFile = {home:?}/ignore\n\
         [filter \"lfs\"]\nclean = false\nsmudge = false\nrequired = true\n"
    );
    for path in ["../home/reference-transaction", ".git/hooks/reference-transaction"] {
        folder.write(path, &hook);
        folder.sh(&format!("chmod +x {path}"));
    }
    for path in ["../home/.gitconfig", "../home/git/config", ".git/config"] {
        folder.write(path, &config);
    }
    folder.write("../home/ignore", "*.bin\n");
    let before = (folder.state(), state_of(&home));

    let mut command = child(&folder);
    command.envs([("HOME", &home), ("XDG_CONFIG_HOME", &home), ("GIT_TEMPLATE_DIR", &git)]);
    command.envs([("GIT_DIR", &git), ("GIT_COMMON_DIR", &git), ("GIT_WORK_TREE", &home)]);
    command.envs([
        ("GIT_INDEX_FILE", git.join("index")),
        ("GIT_OBJECT_DIRECTORY", git.join("objects")),
        ("GIT_CONFIG_GLOBAL", home.join(".gitconfig")),
        ("GIT_TRACE", home.join("trace")),
    ]);
    assert_passed(command.output().unwrap());
    assert_eq!((folder.state(), state_of(&home)), before);
    assert_sound(&folder);
}

#[tokio::test]
async fn without_git_the_error_says_so() {
    if let Some((_, checkpoints)) = as_child() {
        let error = checkpoints.take("child").await.unwrap_err();
        assert!(error.to_string().contains("checkpoints need it on the PATH"), "{error}");
        return;
    }
    let folder = Folder::with(&[]);
    assert_passed(child(&folder).env("PATH", folder.path("")).output().unwrap());
    folder.take().await;
}

#[tokio::test]
async fn processes_share_the_store() {
    if let Some((root, checkpoints)) = as_child() {
        for n in 0..4 {
            fs::write(root.join(format!("{}-{n}", std::process::id())), "text").unwrap();
            checkpoints.take("child").await.unwrap();
            checkpoints.expire(10, Duration::MAX).await.unwrap();
        }
        return;
    }
    let folder = Folder::with(&[]);
    let children: Vec<_> = (0..3).map(|_| child(&folder).spawn().unwrap()).collect();
    children.into_iter().for_each(|child| assert_passed(child.wait_with_output().unwrap()));
    assert_eq!(folder.checkpoints.list().await.unwrap().len(), 10);
    assert_sound(&folder);
}

#[tokio::test]
async fn a_killed_process_leaves_a_store_that_works() {
    if let Some((root, checkpoints)) = as_child() {
        for n in 0..1000 {
            checkpoints.take("child").await.unwrap();
            fs::write(root.join("busy"), n.to_string()).unwrap();
            checkpoints.expire(1, Duration::MAX).await.unwrap();
        }
        return;
    }
    let folder = Folder::with(&[("a", "1")]);
    for millis in [0, 7, 15, 25, 40] {
        let mut child = child(&folder).spawn().unwrap();
        until("it is at work", || folder.has("busy")).await;
        tokio::time::sleep(Duration::from_millis(millis)).await;
        child.kill().unwrap();
        child.wait().unwrap();
        let id = folder.take().await;
        folder.sh("rm a");
        folder.restore(&id).await;
        folder.sh("rm busy; test -f a");
    }
    assert_sound(&folder);
}

#[tokio::test]
async fn locks_that_a_killed_git_left_are_no_obstacle() {
    let folder = Folder::with(&[]);
    folder.take().await;
    for lock in ["packed-refs.lock", "refs/checkpoints/000000000002.lock"] {
        fs::write(folder.store().join("git").join(lock), "").unwrap();
    }
    folder.take().await;
    assert_eq!(folder.checkpoints.expire(0, Duration::MAX).await.unwrap(), 2);
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn names_that_differ_in_case_stay_apart_in_a_store_that_ignores_case() {
    // These two fall into the same tree of a checkpoint.
    let folder = Folder::with(&[("xt_MARK.h", "upper"), ("xt_mark.h", "lower")]);
    folder.take().await;
    folder.sh("git config --file ../data/*/git/config core.ignorecase true");
    let (before, id) = (folder.state(), folder.take().await);
    folder.sh("rm xt_*");
    folder.restore(&id).await;
    assert_eq!(folder.state(), before);
}

#[tokio::test]
async fn gits_default_formats_do_not_decide_the_stores() {
    let folder = Folder::with(&[]);
    folder.take().await;
    folder.sh("rm -r ../data/*/git ../data/*/format.json");
    // The store is git's home, so this stands in for the defaults of Git 3.
    let defaults = "[init]\ndefaultRefFormat = reftable\ndefaultObjectFormat = sha256\n";
    fs::write(folder.store().join(".gitconfig"), defaults).unwrap();
    folder.take().await;
    let config = fs::read_to_string(folder.store().join("git/config")).unwrap();
    assert!(!config.contains("reftable") && !config.contains("sha256"), "{config}");
}

#[tokio::test]
async fn a_dropped_future_does_all_or_nothing() {
    let folder = Folder::with(&[]);
    (0..50).for_each(|n| folder.write(format!("d/{n}"), n.to_string()));
    let before = folder.state();
    for millis in [0, 2, 5, 10, 20, 40] {
        let limit = Duration::from_millis(millis);
        tokio::time::timeout(limit, folder.checkpoints.take("dropped")).await.ok();
        let id = folder.take().await;
        folder.sh("rm -r d");
        tokio::time::timeout(limit, folder.checkpoints.restore(&id)).await.ok();
        // This waits for the lock.
        folder.checkpoints.list().await.unwrap();
        assert!(folder.state().is_empty() || folder.state() == before);
        folder.restore(&id).await;
        assert_eq!(folder.state(), before);
    }
    assert_sound(&folder);
}

#[tokio::test]
async fn the_store_is_private_names_its_format_and_refuses_a_newer_one() {
    let folder = Folder::with(&[]);
    let id = folder.take().await;
    assert_eq!(folder.store().metadata().unwrap().permissions().mode() & 0o777, 0o700);
    let file = folder.store().join("format.json");
    assert!(fs::read_to_string(&file).unwrap().contains("\"format\":1"));
    for (text, kind) in [("{\"format\":2}", ErrorKind::Storage), ("?", ErrorKind::Storage)] {
        fs::write(&file, text).unwrap();
        let (before, checkpoints) = (state_of(&folder.store()), &folder.checkpoints);
        let errors = [
            checkpoints.take("test").await.unwrap_err(),
            checkpoints.list().await.unwrap_err(),
            checkpoints.restore(&id).await.unwrap_err(),
            checkpoints.expire(0, Duration::ZERO).await.unwrap_err(),
        ];
        assert_eq!(errors.map(|error| error.kind()), [kind; 4]);
        assert_eq!(state_of(&folder.store()), before);
    }
}

#[tokio::test]
async fn folders_that_share_a_data_directory_have_their_own_checkpoints() {
    let folder = Folder::with(&[("../other/a", "")]);
    let id = folder.take().await;
    let other = Checkpoints::new(folder.path("../other"), folder.path("../data")).unwrap();
    other.take("other").await.unwrap();
    assert_eq!(other.restore(&id).await.unwrap_err().kind(), ErrorKind::InvalidRequest);
}

#[tokio::test]
async fn expiry_drops_the_oldest_and_frees_their_space() {
    let (folder, mut random) = (Folder::with(&[("kept", "1")]), fastrand::Rng::with_seed(1));
    let size = || state_of(&folder.store()).values().map(|(_, text)| text.len()).sum::<usize>();
    folder.write("noise", (0..300_000).map(|_| random.u8(..)).collect::<Vec<_>>());
    let oldest = folder.take().await;
    folder.sh("rm noise");
    let (before, kept) = (folder.state(), folder.take().await);
    let (checkpoints, day) = (&folder.checkpoints, Duration::from_secs(86_400));

    assert_eq!(checkpoints.expire(2, day).await.unwrap(), 0);
    assert!(size() > 300_000);
    assert_eq!(checkpoints.expire(1, day).await.unwrap(), 1);
    assert!(size() < 50_000);
    assert_eq!(checkpoints.restore(&oldest).await.unwrap_err().kind(), ErrorKind::InvalidRequest);
    folder.sh("rm kept");
    folder.restore(&kept).await;
    assert_eq!(folder.state(), before);
    assert_eq!(checkpoints.expire(9, Duration::ZERO).await.unwrap(), 2);
    assert!(checkpoints.list().await.unwrap().is_empty());
}

#[tokio::test]
async fn listing_stores_nothing() {
    let folder = Folder::with(&[("same", "1"), ("edited", "1")]);
    folder.take().await;
    let before = state_of(&folder.store());
    folder.write("edited", "2");
    let listed = folder.checkpoints.list().await.unwrap();
    assert_eq!(names(&listed[0].files), ["Modified edited"]);
    assert_eq!(state_of(&folder.store()), before);
}

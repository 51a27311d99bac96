//! Pipes and files on standard input.

use std::fs::File;
use std::process::Stdio;

use crate::sandbox::*;

#[tokio::test]
async fn file_dash_attaches_text_or_media() {
    let (sandbox, server) = (Sandbox::new(), serve(vec![says("Ok."); 3]).await);
    let run = fed(&mut sandbox.on(&server, &["run", "Review", "--file", "-"]), "+ a diff\n").await;
    assert!(run.code == 0 && run.err.is_empty(), "{run:?}");
    assert!(told(&server, 0).starts_with("Review") && told(&server, 0).contains("+ a diff"));
    fed(&mut sandbox.on(&server, &["call", "Look", "--file", "-"]), b"\x89PNG\r\n\x1a\n").await;
    assert_eq!(server.requests().pop().unwrap().json()["messages"][0]["images"][0], "iVBORw0KGgo=");

    for (args, wanted) in [
        (&["run", "Go", "--file", "-"][..], "stdin: it is empty"),
        (&["run", "-", "--file", "-"], "only once"),
        (&["chat", "--file", "-"], "reads its messages from stdin"),
    ] {
        let run = ran(&mut sandbox.on(&server, args)).await;
        assert!(run.code == 2 && run.err.contains(wanted), "{run:?}");
    }
}

#[cfg(unix)]
#[tokio::test]
async fn unread_data_is_mentioned_and_an_open_pipe_is_not_waited_for() {
    let (sandbox, server) = (Sandbox::new(), serve(vec![says("Ok."); 4]).await);
    sandbox.write("data", "rows");
    let from_file = File::open(sandbox.path("data")).unwrap();
    for run in [
        fed(&mut sandbox.on(&server, &["run", "Go"]), "rows").await,
        ran(sandbox.on(&server, &["call", "Go"]).stdin(from_file)).await,
    ] {
        assert_eq!((run.code, run.err.matches("--file -").count()), (0, 1), "{run:?}");
    }
    let (silent, _writer) = std::io::pipe().unwrap();
    for stdin in [silent.into(), Stdio::null()] {
        let run = ran(sandbox.on(&server, &["run", "Go"]).stdin(stdin)).await;
        assert!(run.code == 0 && run.err.is_empty(), "{run:?}");
    }
}

#[cfg(unix)]
#[tokio::test]
async fn endless_input_is_refused_at_the_limit() {
    let (sandbox, server) = (Sandbox::new(), serve([]).await);
    for args in [&["chat"][..], &["run", "-"], &["run", "Go", "--file", "-"]] {
        let run = ran(sandbox.on(&server, args).stdin(File::open("/dev/zero").unwrap())).await;
        assert!(run.code == 2 && run.err.contains("larger than 20 MiB"), "{run:?}");
    }
}

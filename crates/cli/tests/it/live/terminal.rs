//! `lariat chat` and `lariat run` in a real terminal, which tmux provides.

use std::time::Duration;

use lariat_testkit::Response;
use serde_json::json;

use super::tmux::Terminal;
use crate::sandbox::*;

/// A command that runs until the test makes the file `go`.
fn waits() -> Response {
    calls("shell", json!({"command": "touch began; until [ -e go ]; do sleep 0.05; done"}))
}

#[tokio::test]
#[ignore = "needs tmux"]
async fn a_person_modifies_approves_denies_cancels_and_undoes() {
    let sandbox = Sandbox::new();
    sandbox.write("a.txt", "old\n");
    let server = serve([
        calls("write_file", json!({"path": "a.txt", "content": "draft\n"})),
        says("Written."),
        calls("shell", json!({"command": "touch made"})),
        says("Understood."),
        Response::ndjson([delta("Thinking for ever")]).then_stall(),
        calls("shell", json!({"command": "touch unasked"})),
    ])
    .await;
    let terminal = Terminal::open(&sandbox, &server, "chat").await;
    terminal.reply("/help", ">", &["edit", "Enter"]).await;
    terminal.reply("│ +draft", "[y]es", &["m", "Enter"]).await;
    terminal.reply("│ +final", "[y]es", &[]).await;
    let coloured = terminal.tmux(&["capture-pane", "-p", "-e"]).await;
    assert!(coloured.lines().any(|line| line.contains("[31m") && line.contains("-old")));
    terminal.reply("│ +final", "[y]es", &["y", "Enter"]).await;
    terminal.reply("Written.", ">", &["run", "Enter"]).await;
    assert_eq!(sandbox.read("a.txt"), "final\n");

    terminal.reply("│ touch made", "[y]es", &["n", "Enter"]).await;
    terminal.reply("", "Reason", &["too risky", "Enter"]).await;
    terminal.reply("Understood.", ">", &["think", "Enter"]).await;
    assert!(told(&server, 3).contains("too risky"));

    terminal.reply("", "Thinking for ever", &["C-c"]).await;
    terminal.reply("cancelled", ">", &["again", "Enter"]).await;
    terminal.reply("│ touch unasked", "[y]es", &["C-c"]).await;
    terminal.reply("", ">", &["/undo", "Enter"]).await;
    terminal.reply("changed a.txt", ">", &["C-d"]).await;
    terminal.reply("", "status 0", &[]).await;
    assert_eq!(sandbox.read("a.txt"), "old\n");
    assert!(!sandbox.path("made").exists() && !sandbox.path("unasked").exists());
}

#[tokio::test]
#[ignore = "needs tmux"]
async fn what_is_typed_during_a_turn_reaches_the_next_step() {
    for command in ["chat --allow shell", "run Begin --allow shell"] {
        let (sandbox, server) = (Sandbox::new(), serve([waits(), says("Steered.")]).await);
        let terminal = Terminal::open(&sandbox, &server, command).await;
        if command.starts_with("chat") {
            terminal.reply("/help", ">", &["Begin", "Enter"]).await;
        }
        terminal.reply("", "… shell is running", &["use tabz"]).await;
        terminal.reply("", "steer> use tabz", &["BSpace", "s, ü", "Enter"]).await;
        terminal.reply("tabs, ü", "steer>", &["all at once", "Enter"]).await;
        terminal.reply("", "steer> all at once", &[]).await;
        sandbox.write("go", "");
        terminal.reply("Steered.", "", &[]).await;
        assert_eq!(said(&server, 1), ["Begin", "use tabs, ü", "all at once"]);
    }
}

#[tokio::test]
#[ignore = "needs tmux"]
async fn text_typed_ahead_of_an_approval_is_kept_and_approves_nothing() {
    // The second does not listen during the run, since its stdout is no terminal.
    for (command, prompt) in [("run Begin", "steer> ye"), ("run Begin > ../out", "")] {
        let (sandbox, server) = (
            Sandbox::new(),
            serve([
                calls("hold", json!({})),
                calls("shell", json!({"command": "touch made"})),
                says("Fine."),
            ])
            .await,
        );
        let hold = "['sh', '-c', 'touch began; until [ -e go ]; do sleep 0.05; done']";
        let tool = format!(
            "[[tools]]\nname = 'hold'\ndescription = 'Waits'\neffect = 'read-only'\ncommand = {hold}"
        );
        sandbox.write("../home/.config/lariat/config.toml", tool);
        let terminal = Terminal::open(&sandbox, &server, command).await;
        wait_until("the tool runs", || sandbox.path("began").exists()).await;
        terminal.reply("", "", &["ye"]).await;
        terminal.reply("ye", prompt, &[]).await;
        if prompt.is_empty() {
            terminal.reply("", "", &["s", "Enter"]).await;
            sandbox.write("go", "");
        } else {
            // The question comes while the line is half typed.
            sandbox.write("go", "");
            wait_until("the model has called", || server.requests().len() == 2).await;
            tokio::time::sleep(Duration::from_millis(500)).await;
            terminal.reply("", prompt, &["s", "Enter"]).await;
        }
        terminal.reply("│ touch made", "[y]es", &["yes but later", "Enter"]).await;
        terminal.reply("still needs an answer", "[y]es", &["n", "Enter"]).await;
        terminal.reply("", "Reason", &["Enter"]).await;
        terminal.reply("", "status 0", &[]).await;
        assert_eq!(said(&server, 2), ["Begin", "yes", "yes but later"]);
        assert!(!sandbox.path("made").exists());
    }
}

#[tokio::test]
#[ignore = "needs tmux"]
async fn a_line_that_outlasts_its_turn_is_the_next_message() {
    let (sandbox, server) = (Sandbox::new(), serve([waits(), says("One."), says("Two.")]).await);
    let terminal = Terminal::open(&sandbox, &server, "chat --allow shell").await;
    terminal.reply("/help", ">", &["Begin", "Enter"]).await;
    terminal.reply("", "… shell is running", &["/stats", "Enter"]).await;
    terminal.reply("", "steer> /stats", &["and"]).await;
    terminal.reply("", "steer> and", &[]).await;
    sandbox.write("go", "");
    wait_until("the model has answered", || server.requests().len() == 2).await;
    terminal.reply("", "steer> and", &[" then", "Enter"]).await;
    terminal.reply("Two.", ">", &[]).await;
    terminal.reply("Tokens in:", ">", &["C-d"]).await;
    assert_eq!(said(&server, 2), ["Begin", "and then"]);
}

#[tokio::test]
#[ignore = "needs tmux"]
async fn an_approval_survives_every_way_of_leaving() {
    let sandbox = Sandbox::new();
    let server = serve([calls("shell", json!({"command": "echo x >> made"})), says("Made.")]).await;
    let terminal = Terminal::open(&sandbox, &server, "chat").await;
    terminal.reply("/help", ">", &["Make it", "Enter"]).await;
    terminal.reply("│ echo x", "[y]es", &["and be quick", "Enter"]).await;
    terminal.reply("still needs an answer", "[y]es", &["C-d"]).await;
    terminal.reply("lariat chat --resume", "status 3", &[]).await;
    for (signal, status) in [("KILL", 137), ("TERM", 130), ("HUP", 130)] {
        let terminal = Terminal::open(&sandbox, &server, "chat --continue").await;
        terminal.reply("you: Make it", "[y]es", &[]).await;
        terminal.signal(signal).await;
        terminal.reply(&format!("status {status}"), "", &[]).await;
        assert!(signal == "KILL" || terminal.echoes(), "{signal}");
    }
    let closed = Terminal::open(&sandbox, &server, "chat --continue").await;
    closed.reply("│ echo x", "[y]es", &[]).await;
    closed.close().await;

    // A script cannot answer, so it must not deny.
    let unattended = ran(&mut sandbox.on(&server, &["run", "--continue"])).await;
    assert!(unattended.code == 2 && unattended.err.contains("--allow shell"), "{unattended:?}");
    assert!(ran(&mut sandbox.lariat(&["conversations"])).await.out.contains("waits for approval"));
    assert!(!sandbox.path("made").exists() && server.requests().len() == 1);

    let terminal = Terminal::open(&sandbox, &server, "run --continue").await;
    terminal.reply("│ echo x", "[y]es", &["y", "Enter"]).await;
    terminal.reply("Made.", "status 0", &[]).await;
    assert_eq!(sandbox.read("made"), "x\n");
    assert_eq!(said(&server, 1), ["Make it", "and be quick"]);
}

#[tokio::test]
#[ignore = "needs tmux"]
async fn a_stored_approval_is_given_by_allow_and_lapses_at_a_new_prompt() {
    for (args, runs) in [(["--allow", "shell"], true), (["--", "Never mind"], false)] {
        let sandbox = Sandbox::new();
        let server = serve([calls("shell", json!({"command": "touch made"})), says("Ok.")]).await;
        let terminal = Terminal::open(&sandbox, &server, "run Go").await;
        terminal.reply("│ touch made", "[y]es", &["C-d"]).await;
        terminal.reply("", "status 3", &[]).await;
        let run = ran(sandbox.on(&server, &["run", "--continue"]).args(args)).await;
        assert_eq!((run.code, sandbox.path("made").exists()), (0, runs), "{run:?}");
        assert_eq!(run.err.contains("will not run"), !runs);
    }
}

#[tokio::test]
#[ignore = "needs tmux"]
async fn resume_picks_from_a_list() {
    let (sandbox, server) = (Sandbox::new(), serve(vec![says("Noted."); 4]).await);
    for prompt in ["About apples", "About pears"] {
        ran(&mut sandbox.on(&server, &["run", prompt])).await;
    }
    let terminal = Terminal::open(&sandbox, &server, "chat --resume").await;
    terminal.reply("About pears", "Which one?", &["7", "Enter"]).await;
    terminal.reply("from 1 to 2", "Which one?", &["2", "Enter"]).await;
    terminal.reply("you: About apples", ">", &["More", "Enter"]).await;
    terminal.reply("\nNoted.", ">", &["C-d"]).await;
    terminal.reply("", "status 0", &[]).await;
    assert_eq!(said(&server, 2), ["About apples", "More"]);

    let terminal = Terminal::open(&sandbox, &server, "run --resume 'And these?'").await;
    terminal.reply("", "Which one?", &["2", "Enter"]).await;
    terminal.reply("", "status 0", &[]).await;
    assert_eq!(said(&server, 3), ["About pears", "And these?"]);
}

#[tokio::test]
#[ignore = "needs tmux"]
async fn a_long_paste_is_one_message_and_ctrl_c_in_a_message_cancels_the_turn() {
    let (sandbox, server) = (Sandbox::new(), serve([waits(), says("Next.")]).await);
    let pasted = "a line of a long log\n".repeat(400);
    sandbox.write("../pasted", &pasted);
    let terminal = Terminal::open(&sandbox, &server, "chat --allow shell").await;
    terminal.reply("/help", ">", &["Begin", "Enter"]).await;
    terminal.reply("", "… shell is running", &[]).await;
    terminal.tmux(&["load-buffer", "../pasted", ";", "paste-buffer", "-p"]).await;
    terminal.reply("", "a line of a long log", &["never min"]).await;
    terminal.reply("", "steer> never min", &["C-c"]).await;
    terminal.reply("cancelled", ">", &["Again", "Enter"]).await;
    wait_until("the model is asked again", || server.requests().len() == 2).await;
    assert_eq!(said(&server, 1), ["Begin", pasted.trim(), "Again"]);
}

#[tokio::test]
#[ignore = "needs tmux"]
async fn a_message_in_mid_answer_gets_an_answer_on_a_line_of_its_own() {
    let words = (0..20).map(|_| delta("la "));
    let slow =
        Response::ndjson(words.chain([done("stop")])).split(40).pace(Duration::from_millis(100));
    let (sandbox, server) = (Sandbox::new(), serve([slow, says("Hushed.")]).await);
    let terminal = Terminal::open(&sandbox, &server, "chat").await;
    terminal.reply("/help", ">", &["Sing", "Enter"]).await;
    terminal.reply("", "la", &["Stop", "Enter"]).await;
    terminal.reply("\nHushed.", ">", &[]).await;
    assert_eq!(said(&server, 1), ["Sing", "Stop"]);
}

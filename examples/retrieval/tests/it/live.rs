//! The program, on the embedded model and on real Ollama.

use crate::{folder, outcome, retrieval};

#[tokio::test]
#[ignore = "needs the embedded model, and Ollama with all-minilm"]
async fn it_finds_the_refund_policy_by_its_meaning() {
    let folder = folder(&[
        ("a.txt", "We ship to Norway and Sweden"),
        ("b.txt", "The office is closed on Sundays"),
        ("c.txt", "Refunds take five days"),
        ("d.txt", &"Passwords need twelve characters. ".repeat(100)),
        ("e.txt", &"+-*/".repeat(500)),
    ]);
    for options in [&[][..], &["-m", "ollama:all-minilm"]] {
        let mut command = retrieval(options, folder.path(), "How do I get my money back?");
        let outcome = outcome(&mut command).await;
        assert!(outcome.succeeded, "{}", outcome.stderr);
        let lines: Vec<_> = outcome.stdout.lines().collect();
        assert_eq!((lines[0], lines.len()), ("c.txt", 5), "{options:?}");
    }
}

//! A backend of your own, in `backend.rs`. It needs no server:
//! `cargo run -p custom-backend -- one two three`.

mod backend;

use backend::Backwards;
use lariat_provider_core::{Error, LanguageModelExt};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Error> {
    let prompt = std::env::args().skip(1).collect::<Vec<_>>().join(" ");
    let prompt = if prompt.is_empty() { "backend own your Write".into() } else { prompt };
    let reply = Backwards.generate(prompt).await?;
    println!("{}", reply.text().trim_end());
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn it_passes_conformance() {
        let report = lariat_testkit::Conformance::of(Backwards).run().await;
        assert!(report.is_ok(), "{report}");
    }

    #[tokio::test]
    async fn it_answers_backwards() {
        let reply = Backwards.generate("one two").await.unwrap();
        assert_eq!(reply.text(), "two one ");
    }
}

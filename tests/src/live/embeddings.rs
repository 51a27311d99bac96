//! The embedded MiniLM model against the same model on real Ollama.

use lariat_embedded::{DEFAULT_EMBEDDING_MODEL, Embedded};
use lariat_embeddings::{Embedder, ErrorKind, cosine_similarity};
use lariat_ollama::Ollama;
use lariat_openai::{OpenAi, Settings};
use lariat_provider_http::adapter::SettingsExt;

fn embedded() -> Embedder {
    Embedder::new(Embedded::new().embedding_model(DEFAULT_EMBEDDING_MODEL))
}

fn ollama() -> Embedder {
    Embedder::new(Ollama::from_env().unwrap().embedding_model("all-minilm"))
}

/// Texts that Ollama tokenizes as the model's own tokenizer does. A test below has the others.
fn varied_texts() -> Vec<String> {
    let short = [
        "Refunds take five days",
        "How do I get my money back?",
        "a",
        "?",
        "42",
        "THE QUICK BROWN FOX JUMPS OVER THE LAZY DOG",
        "  leading and trailing space  ",
        "tabs\tand\nline breaks\r\nin one text",
        "Don't, won't, shouldn't've: contractions aren't rare.",
        "state-of-the-art, end-to-end, well-known",
        "antidisestablishmentarianism and electroencephalography",
        "The invoice of 1,234.56 dollars is due on 2025-03-14 at 09:30.",
        "Write to help@example.com or call (555) 010-9999.",
        "https://example.com/docs/search?rust#results",
        "/usr/local/lib/libexample.so.1.2",
        "fn main() { println!(\"{}\", 1 + 2); }",
        "SELECT name FROM users WHERE age BETWEEN 18 AND 65 ORDER BY name;",
        r#"{"id": 7, "tags": ["red", "green"], "active": true}"#,
        "ERROR [worker-3] connection reset (code 104)",
        "# Heading\n\n- one\n- two\n\n**bold** and _italic_",
        "The square root of 144 is 12.",
        "Bonjour, je cherche la gare du Nord.",
        "Der Zug nach Hamburg kommt heute nicht.",
        "Quiero una mesa para dos personas.",
        "Московское метро открывается рано утром.",
        "Il gatto dorme sul divano.",
        "今天北京的天气很好",
        "東京は日本の首都",
        "\"Quotes\" - and a dash... with an ellipsis",
        "I love this 😀 so much",
        "Whisk two eggs with the flour, then rest the batter for an hour.",
        "The patient has a fever and a persistent dry cough.",
        "The tenant shall give thirty days' written notice.",
        "Shares fell by 3% after the central bank raised rates.",
        "The striker scored twice in the second half.",
        "Photosynthesis turns light into chemical energy.",
        "The Western Roman Empire fell in the fifth century.",
        "Rain is likely tomorrow, with strong winds on the coast.",
        "Turn left at the church and walk for ten minutes.",
        "My laptop won't wake up after the update",
        "lol thx, c u l8r",
        "Terrible service. Never again!!!",
        "The violins enter softly in the second movement.",
        "A mutex protects data that several threads share.",
        "Jupiter is the largest planet of the solar system.",
        "Prune the roses in early spring, before new growth starts.",
        "no no no no no no no no",
    ];
    let long = [short[30..35].join(" "), short[30..40].join("\n"), short[30..].join("\n\n")];
    short.into_iter().map(str::to_owned).chain(long).collect()
}

#[tokio::test]
#[ignore = "needs the embedded model, and Ollama with all-minilm"]
async fn the_embedded_model_gives_the_vectors_that_ollama_gives() {
    let texts = varied_texts();
    let ours = embedded().embed_documents(&texts).await.unwrap().vectors;
    let theirs = ollama().embed_documents(&texts).await.unwrap().vectors;
    let cosines = ours.iter().zip(&theirs).map(|(a, b)| cosine_similarity(a, b).unwrap());
    let mut cosines: Vec<_> = cosines.zip(&texts).collect();
    cosines.sort_by(|(a, _), (b, _)| a.total_cmp(b));
    println!("the lowest cosines: {:?}", &cosines[..3]);
    assert_eq!((cosines.len(), ours[0].len()), (50, 384));
    assert!(cosines[0].0 >= 0.99);
    // Vectors that were all alike would pass the comparison above.
    assert!(cosine_similarity(&ours[0], &theirs[44]).unwrap() < 0.3);
}

/// Unlike the model's own tokenizer, Ollama 0.24 keeps accents and does not split words at symbols
/// such as `=`. Its vectors for such texts are far off, so it is given them already normalised.
#[tokio::test]
#[ignore = "needs the embedded model, and Ollama with all-minilm"]
async fn accents_and_symbols_are_tokenized_as_the_model_was_trained() {
    let (embedded, ollama) = (embedded(), ollama());
    for (text, normalised) in [
        ("Où est la bibliothèque, s'il vous plaît ?", "ou est la bibliotheque, s'il vous plait ?"),
        ("Die Straße führt über die Brücke.", "die straße fuhrt uber die brucke."),
        ("Η γάτα κοιμάται στον καναπέ.", "η γατα κοιμαται στον καναπε."),
        ("東京は日本の首都です", "東京は日本の首都てす"),
        ("E = mc^2 costs $5", "e = mc ^ 2 costs $ 5"),
        ("https://example.com/?q=rust&page=2", "https://example.com/?q = rust&page = 2"),
        ("<p>Fish &amp; chips</p>", "< p > fish &amp; chips < /p >"),
    ] {
        let ours = embedded.embed_query(text).await.unwrap();
        let theirs = ollama.embed_query(normalised).await.unwrap();
        let cosine = cosine_similarity(&ours, &theirs).unwrap();
        assert!(cosine >= 0.99, "{cosine} for {text}");
    }
}

#[tokio::test]
#[ignore = "needs the embedded model, and Ollama with all-minilm"]
async fn a_text_that_is_too_long_is_refused_unless_truncation_is_allowed() {
    let start = "Refunds take five days. ".repeat(200);
    let long = format!("{start}{}", "Jupiter is a planet. ".repeat(200));
    let texts = ["one", "two", &long, &start];
    for embedder in [embedded(), ollama()] {
        let error = embedder.embed_documents(&texts).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::ContextOverflow, "{error}");
        assert!(error.to_string().starts_with("texts[2] is too long"), "{error}");
        let vectors = embedder.truncate(true).embed_documents(&texts).await.unwrap().vectors;
        assert!(cosine_similarity(&vectors[2], &vectors[3]).unwrap() > 0.9999);
    }
}

#[tokio::test]
#[ignore = "needs Ollama with all-minilm"]
async fn openais_protocol_gives_the_vectors_that_the_native_one_gives() {
    let native = Ollama::env_settings();
    let url = format!("{}/v1", native.configured_base_url().unwrap().trim_end_matches('/'));
    let model = OpenAi::new(Settings::new().base_url(url)).unwrap().embedding_model("all-minilm");
    let texts = &varied_texts()[..5];
    let compatible = Embedder::new(model).dimensions(64).embed_documents(texts).await.unwrap();
    let native = ollama().dimensions(64).embed_documents(texts).await.unwrap();
    assert_eq!(compatible.usage, native.usage);
    for (a, b) in compatible.vectors.iter().zip(&native.vectors) {
        assert!(cosine_similarity(a, b).unwrap() > 0.9999);
    }
}

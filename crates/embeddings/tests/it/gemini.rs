use lariat_embeddings::provider_core::Usage;
use lariat_embeddings::{Embedder, EmbeddingModel, ErrorKind};
use lariat_gemini::{Gemini, GeminiEmbeddingModel};
use lariat_testkit::ReplayServer;
use serde_json::{Value, json};

use crate::{assert_error, documents, serving, settings};

const VERTEX: &str = "/v1/projects/p/locations/l/publishers/google";

fn model(server: &ReplayServer, base: &str, id: &str) -> GeminiEmbeddingModel {
    Gemini::new(settings(server, base)).unwrap().embedding_model(id)
}

fn content(text: &str) -> Value {
    json!({ "role": "user", "parts": [{ "text": text }] })
}

fn vectors(count: usize) -> Value {
    json!({ "embeddings": vec![json!({ "values": [1, 2] }); count] })
}

fn methods(server: &ReplayServer) -> Vec<String> {
    let requests = server.take_requests();
    requests.iter().map(|request| request.path.rsplit(':').next().unwrap().to_owned()).collect()
}

#[tokio::test]
async fn the_purpose_is_a_task_type_or_a_prefix_depending_on_the_model() {
    let server = serving(vec![vectors(1); 4]).await;
    for id in ["gemini-embedding-001", "models/gemini-embedding-2"] {
        let embedder = Embedder::new(model(&server, "", id)).dimensions(2);
        assert_eq!(embedder.embed_query("q").await.unwrap(), [1.0, 2.0]);
        assert_eq!(embedder.embed_documents(&["d"]).await.unwrap().usage, Usage::default());
    }
    let expected = [
        ("models/gemini-embedding-001", "q", Some("RETRIEVAL_QUERY")),
        ("models/gemini-embedding-001", "d", Some("RETRIEVAL_DOCUMENT")),
        ("models/gemini-embedding-2", "task: search result | query: q", None),
        ("models/gemini-embedding-2", "title: none | text: d", None),
    ];
    for (request, (name, text, task)) in server.requests().iter().zip(expected) {
        let mut one = json!({ "model": name, "content": content(text), "outputDimensionality": 2 });
        if let Some(task) = task {
            one["taskType"] = task.into();
        }
        assert_eq!(request.path, format!("/v1beta/{name}:batchEmbedContents"));
        assert_eq!(request.json(), json!({ "requests": [one] }));
    }
}

#[tokio::test]
async fn a_batch_has_at_most_100_texts_and_its_count_is_checked() {
    let server = serving([vectors(100), vectors(1), vectors(1)]).await;
    let model = model(&server, "", "gemini-embedding-001");
    let embedder = Embedder::new(model.clone()).concurrency(1);
    assert_eq!(embedder.embed_documents(&["a"; 101]).await.unwrap().vectors.len(), 101);
    let error = model.do_embed(&["a", "b"], &documents()).await.unwrap_err();
    assert_error(&error, ErrorKind::Protocol, "1 vectors for 2 texts");
}

#[tokio::test]
async fn only_a_text_that_could_be_too_long_is_counted_first() {
    let counted = |tokens: u32| json!({ "totalTokens": tokens });
    let replies = [counted(2048), vectors(2), counted(2049), json!({}), vectors(2), vectors(2)];
    let server = serving(replies).await;
    let (first, long) = (model(&server, "", "gemini-embedding-001"), "x".repeat(3000));
    let texts = ["short", &long];

    first.do_embed(&texts, &documents()).await.unwrap();
    assert_eq!(server.requests()[0].json(), json!({ "contents": [content(&long)] }));
    assert_eq!(methods(&server), ["countTokens", "batchEmbedContents"]);

    let error = first.do_embed(&texts, &documents()).await.unwrap_err();
    assert_error(&error, ErrorKind::ContextOverflow, "texts[1] has 2049 tokens");
    let error = first.do_embed(&texts, &documents()).await.unwrap_err();
    assert_error(&error, ErrorKind::Protocol, "cannot count the tokens");
    assert_eq!(methods(&server), ["countTokens"; 2]);

    Embedder::new(first).truncate(true).embed_documents(&texts).await.unwrap();
    model(&server, "", "gemini-embedding-2").do_embed(&texts, &documents()).await.unwrap();
    assert_eq!(methods(&server), ["batchEmbedContents"; 2]);
}

#[tokio::test]
async fn vertex_predicts_with_the_earlier_models() {
    let reply = |truncated: bool| {
        let statistics = json!({ "token_count": 3.0, "truncated": truncated });
        json!({ "predictions": [{ "embeddings": { "values": [1, 2], "statistics": statistics } }] })
    };
    let server = serving([reply(false), reply(false), reply(true), reply(true)]).await;
    let embedder = Embedder::new(model(&server, VERTEX, "gemini-embedding-001")).dimensions(2);
    let embeddings = embedder.embed_documents(&["d", "d"]).await.unwrap();
    assert_eq!(embeddings.usage, Usage::new(6, None));
    let error = embedder.embed_query("q").await.unwrap_err();
    assert_error(&error, ErrorKind::ContextOverflow, "texts[0] is too long");
    embedder.truncate(true).embed_query("q").await.unwrap();

    let requests = server.requests();
    assert_eq!(requests[0].path, format!("{VERTEX}/models/gemini-embedding-001:predict"));
    let expected = json!({
        "instances": [{ "content": "d", "task_type": "RETRIEVAL_DOCUMENT" }],
        "parameters": { "autoTruncate": false, "outputDimensionality": 2 },
    });
    assert_eq!(requests[0].json(), expected);
    assert_eq!(requests[3].json()["parameters"]["autoTruncate"], true);
}

#[tokio::test]
async fn vertex_embeds_one_content_at_a_time_with_the_later_models() {
    let whole =
        json!({ "embedding": { "values": [1] }, "usageMetadata": { "promptTokenCount": 4 } });
    let cut = json!({ "embedding": { "values": [1] }, "truncated": true });
    let server = serving([whole.clone(), whole.clone(), whole, cut]).await;
    let model = model(&server, VERTEX, "gemini-embedding-2");
    let embeddings = model.do_embed(&["a", "b"], &documents()).await.unwrap();
    assert_eq!((embeddings.vectors.len(), embeddings.usage), (2, Usage::new(8, None)));
    let error = model.do_embed(&["a", "b"], &documents()).await.unwrap_err();
    assert_error(&error, ErrorKind::ContextOverflow, "only the start of texts[1]");

    let request = &server.requests()[1];
    assert_eq!(request.path, format!("{VERTEX}/models/gemini-embedding-2:embedContent"));
    let config = json!({ "autoTruncate": false });
    let expected =
        json!({ "content": content("title: none | text: b"), "embedContentConfig": config });
    assert_eq!(request.json(), expected);
}

#[tokio::test]
async fn an_id_that_is_no_path_is_refused_before_any_request() {
    let server = serving([]).await;
    for id in ["", "../files", "models/"] {
        let error = model(&server, "", id).do_embed(&["a"], &documents()).await.unwrap_err();
        assert_error(&error, ErrorKind::InvalidRequest, "not a Gemini model id");
    }
    assert!(server.requests().is_empty());
}

use lariat_embeddings::provider_core::Usage;
use lariat_embeddings::{Embedder, EmbeddingModel, ErrorKind};
use lariat_ollama::{Ollama, OllamaEmbeddingModel};
use lariat_testkit::{ReplayServer, Response};
use serde_json::json;

use crate::{assert_error, documents, serving, settings};

fn model(server: &ReplayServer) -> OllamaEmbeddingModel {
    Ollama::new(settings(server, "")).unwrap().embedding_model("all-minilm")
}

#[tokio::test]
async fn truncation_is_off_unless_it_is_allowed() {
    let reply = json!({ "embeddings": [[0.5, 1], [0, -1]], "prompt_eval_count": 7 });
    let server = serving([reply.clone(), reply]).await;
    let embeddings = model(&server).do_embed(&["a", "b"], &documents()).await.unwrap();
    assert_eq!(embeddings.vectors, [[0.5, 1.0], [0.0, -1.0]]);
    assert_eq!(embeddings.usage, Usage::new(7, None));
    let embedder = Embedder::new(model(&server).num_ctx(8192)).truncate(true).dimensions(2);
    embedder.embed_documents(&["a", "b"]).await.unwrap();

    let requests = server.requests();
    assert_eq!(requests[0].path, "/api/embed");
    let mut expected = json!({ "model": "all-minilm", "input": ["a", "b"], "truncate": false });
    assert_eq!(requests[0].json(), expected);
    expected["truncate"] = true.into();
    expected["dimensions"] = 2.into();
    expected["options"] = json!({ "num_ctx": 8192 });
    assert_eq!(requests[1].json(), expected);
}

#[tokio::test]
async fn a_refusal_gets_advice_about_texts_and_not_conversations() {
    let refusal = json!({ "error": "the input length exceeds the context length" });
    let server = ReplayServer::start([Response::json(&refusal).status(400)]).await.unwrap();
    let error = Embedder::new(model(&server)).embed_query("long").await.unwrap_err();
    assert_eq!((error.kind(), error.status()), (ErrorKind::ContextOverflow, Some(400)));
    assert_eq!(
        error.to_string(),
        "texts[0] is too long: Ollama answered 400: the input length exceeds the context length; \
         split the text into shorter ones, or allow `truncate`"
    );
}

#[tokio::test]
async fn a_direct_call_refuses_a_wrong_reply() {
    let mut options = documents();
    options.dimensions = Some(2);
    for (reply, words) in [
        (json!({ "embeddings": [] }), "0 vectors for 1 texts"),
        (json!({ "embeddings": [[1, 2, 3]] }), "3 dimensions, not 2"),
        (json!({ "message": "hello" }), "missing field `embeddings`"),
    ] {
        let server = serving([reply]).await;
        let error = model(&server).do_embed(&["a"], &options).await.unwrap_err();
        assert_error(&error, ErrorKind::Protocol, words);
    }
}

use lariat_embeddings::provider_core::Usage;
use lariat_embeddings::{Embedder, EmbeddingModel, ErrorKind};
use lariat_openai::{Dialect, OpenAi, OpenAiEmbeddingModel};
use lariat_testkit::{ReplayServer, Request, Response};
use serde_json::{Value, json};

use crate::{assert_error, documents, serving, settings};

fn model(server: &ReplayServer) -> OpenAiEmbeddingModel {
    OpenAi::new(settings(server, "/v1")).unwrap().embedding_model("text-embedding-3-small")
}

fn input_lengths(request: &Request) -> Vec<usize> {
    let body = request.json();
    body["input"].as_array().unwrap().iter().map(|text| text.as_str().unwrap().len()).collect()
}

/// Each text's vector is its length. A text of more than `limit` bytes is refused.
async fn server_with_limit(limit: usize) -> ReplayServer {
    let answer = move |request: &Request| {
        let lengths = input_lengths(request);
        if lengths.iter().any(|length| *length > limit) {
            let message = "Invalid 'input[0]': maximum input length is 8192 tokens.";
            return Response::json(&json!({ "error": { "message": message } })).status(400);
        }
        let data: Value = lengths.iter().map(|length| json!({ "embedding": [length] })).collect();
        Response::json(&json!({ "data": data }))
    };
    ReplayServer::from_fn(answer).await.unwrap()
}

#[tokio::test]
async fn vectors_are_ordered_by_their_index() {
    let data = json!([{ "index": 1, "embedding": [2] }, { "index": 0, "embedding": [1] }]);
    let server = serving([json!({ "data": data, "usage": { "prompt_tokens": 5 } })]).await;
    let embeddings = model(&server).do_embed(&["a", "b"], &documents()).await.unwrap();
    assert_eq!(embeddings.vectors, [[1.0], [2.0]]);
    assert_eq!(embeddings.usage, Usage::new(5, None));
    let request = &server.requests()[0];
    assert_eq!(request.path, "/v1/embeddings");
    assert_eq!(
        request.json(),
        json!({ "model": "text-embedding-3-small", "input": ["a", "b"], "encoding_format": "float" })
    );
}

#[tokio::test]
async fn a_wrong_index_or_count_is_an_error() {
    for (indices, words) in
        [(&[0, 0][..], "index"), (&[1, 2], "index"), (&[0], "1 vectors for 2 texts")]
    {
        let data: Value = indices.iter().map(|i| json!({ "index": i, "embedding": [1] })).collect();
        let server = serving([json!({ "data": data })]).await;
        let error = model(&server).do_embed(&["a", "b"], &documents()).await.unwrap_err();
        assert_error(&error, ErrorKind::Protocol, words);
    }
}

#[tokio::test]
async fn each_dialect_has_its_path_and_its_name_for_dimensions() {
    let dated = "/openai/deployments/mine/embeddings?api-version=2024-10-21";
    for (dialect, base, path, field) in [
        (Dialect::MISTRAL, "/v1", "/v1/embeddings", "output_dimension"),
        (Dialect::AZURE, "", "/openai/v1/embeddings", "dimensions"),
        (Dialect::AZURE, "?api-version=2024-10-21", dated, "dimensions"),
    ] {
        let server = server_with_limit(10).await;
        let service = OpenAi::for_dialect(dialect, settings(&server, base)).unwrap();
        let model = service.embedding_model("mine");
        assert_eq!((model.provider(), model.model_id()), (dialect.name(), "mine"));
        Embedder::new(model).dimensions(1).embed_query("a").await.unwrap();
        let request = &server.requests()[0];
        assert_eq!((&*request.path, &request.json()[field]), (path, &json!(1)));
    }
}

#[tokio::test]
async fn no_request_can_exceed_300_000_tokens() {
    let server = server_with_limit(8000).await;
    let texts = vec!["x".repeat(8000); 40];
    Embedder::new(model(&server)).concurrency(1).embed_documents(&texts).await.unwrap();
    let batches: Vec<_> = server.requests().iter().map(|one| input_lengths(one).len()).collect();
    assert_eq!(batches, [37, 3]);
}

#[tokio::test]
async fn a_long_text_is_refused_by_its_index_or_shortened_if_allowed() {
    let server = server_with_limit(100).await;
    let texts = ["x".repeat(100), "x".repeat(5), "x".repeat(160)];
    let embedder = Embedder::new(model(&server));
    let error = embedder.embed_documents(&texts).await.unwrap_err();
    assert_error(&error, ErrorKind::ContextOverflow, "texts[2] is too long");
    let embeddings = embedder.truncate(true).embed_documents(&texts).await.unwrap();
    assert_eq!(embeddings.vectors, [[100.0], [5.0], [90.0]]);
}

#[tokio::test]
async fn each_servers_words_for_too_many_tokens_are_recognised() {
    let overflow = ErrorKind::ContextOverflow;
    for (status, message, kind) in [
        (400, "This model's maximum context length is 8192 tokens", overflow),
        (400, "Requested 400000 tokens, max 300000 tokens per request", overflow),
        (400, "Input id 0 has 9000 tokens, exceeding max 8192 tokens.", overflow),
        (500, "input (600 tokens) is too large to process", overflow),
        (429, "Too many tokens this minute", ErrorKind::RateLimit),
    ] {
        let refusal = Response::json(&json!({ "error": { "message": message } })).status(status);
        let server = ReplayServer::start([refusal]).await.unwrap();
        let error = model(&server).do_embed(&["a"], &documents()).await.unwrap_err();
        assert_eq!((error.kind(), error.is_retryable()), (kind, status == 429), "{error}");
    }
}

use std::sync::{Arc, Mutex};
use std::time::Duration;

use lariat_embeddings::provider_core::{
    BatchLimits, EmbedOptions, EmbedPurpose, Usage, async_trait,
};
use lariat_embeddings::{Embedder, EmbeddingModel, Embeddings, Error, ErrorKind};
use tokio::time::{Instant, sleep};

use crate::assert_error;

type Answer = dyn Fn(&[&str], usize) -> Result<Embeddings, Error> + Send + Sync;

/// A model that takes 3 texts or 20 bytes in a batch, and a second for each byte of its first text.
struct Fake {
    answer: Box<Answer>,
    calls: Mutex<Vec<Call>>,
}

#[derive(Clone)]
struct Call {
    texts: Vec<String>,
    options: EmbedOptions,
    start: Instant,
    end: Instant,
}

impl Fake {
    /// `answer` gets the texts and the number of earlier calls.
    fn new(
        answer: impl Fn(&[&str], usize) -> Result<Embeddings, Error> + Send + Sync + 'static,
    ) -> Arc<Self> {
        Arc::new(Self { answer: Box::new(answer), calls: Mutex::default() })
    }

    fn calls(&self) -> Vec<Call> {
        self.calls.lock().unwrap().clone()
    }
}

#[async_trait]
impl EmbeddingModel for Fake {
    fn provider(&self) -> &str {
        "fake"
    }

    fn model_id(&self) -> &str {
        "one"
    }

    fn batch_limits(&self) -> BatchLimits {
        BatchLimits::new(3, 20)
    }

    async fn do_embed(&self, texts: &[&str], options: &EmbedOptions) -> Result<Embeddings, Error> {
        let (earlier, start) = (self.calls().len(), Instant::now());
        let end = start + Duration::from_secs(texts[0].len() as u64);
        let owned = texts.iter().map(|text| text.to_string()).collect();
        self.calls.lock().unwrap().push(Call {
            texts: owned,
            options: options.clone(),
            start,
            end,
        });
        sleep(end - start).await;
        (self.answer)(texts, earlier)
    }
}

/// Each text's vector is its length, and each text costs one token.
fn lengths(texts: &[&str]) -> Result<Embeddings, Error> {
    let vectors = texts.iter().map(|text| vec![text.len() as f32]).collect();
    Ok(Embeddings::new(vectors, Usage::new(texts.len() as u64, None)))
}

fn refusing_more_than(bytes: usize) -> Arc<Fake> {
    Fake::new(move |texts, _| match texts.iter().all(|text| text.len() <= bytes) {
        true => lengths(texts),
        false => Err(Error::new(ErrorKind::ContextOverflow, "no room")),
    })
}

fn texts_of(lengths: &[usize]) -> Vec<String> {
    lengths.iter().map(|length| "x".repeat(*length)).collect()
}

#[tokio::test(start_paused = true)]
async fn batches_respect_both_limits_and_vectors_keep_their_order() {
    let model = Fake::new(|texts, _| lengths(texts));
    let sizes = [9, 1, 2, 3, 17, 4, 50, 5];
    let embedder = Embedder::new(model.clone());
    let task = tokio::spawn(async move { embedder.embed_documents(&texts_of(&sizes)).await });
    let embeddings = task.await.unwrap().unwrap();
    assert_eq!(embeddings.vectors, sizes.map(|size| vec![size as f32]));
    assert_eq!(embeddings.usage, Usage::new(8, None));
    let batches: Vec<_> = model.calls().iter().map(|call| call.texts.len()).collect();
    assert_eq!(batches, [3, 2, 1, 1, 1]);
}

#[tokio::test(start_paused = true)]
async fn requests_overlap_up_to_the_concurrency_limit() {
    for (concurrency, expected) in [(0, 1), (3, 3), (usize::MAX, 10)] {
        let model = Fake::new(|texts, _| lengths(texts));
        let embedder = Embedder::new(model.clone()).batch_size(0).concurrency(concurrency);
        embedder.embed_documents(&texts_of(&[7, 1, 2, 3, 4, 5, 6, 1, 2, 3])).await.unwrap();
        let calls = model.calls();
        let in_flight =
            |at| calls.iter().filter(|call| (call.start..call.end).contains(&at)).count();
        assert_eq!(calls.iter().map(|call| in_flight(call.start)).max(), Some(expected));
    }
}

#[tokio::test(start_paused = true)]
async fn the_model_is_told_the_purpose_and_the_settings() {
    let model = Fake::new(|texts, _| lengths(texts));
    let boxed: Box<dyn EmbeddingModel> = Box::new(model.clone());
    let embedder = Embedder::new(boxed).dimensions(1).truncate(true);
    assert_eq!(embedder.embed_query("abc").await.unwrap(), [3.0]);
    embedder.embed_queries(&["a"]).await.unwrap();
    embedder.embed_documents(&["a"]).await.unwrap();
    let options: Vec<_> = model.calls().into_iter().map(|call| call.options).collect();
    let purposes: Vec<_> = options.iter().map(|options| options.purpose).collect();
    assert_eq!(purposes, [EmbedPurpose::Query, EmbedPurpose::Query, EmbedPurpose::Document]);
    assert!(options.iter().all(|options| options.truncate && options.dimensions == Some(1)));
}

#[tokio::test(start_paused = true)]
async fn empty_or_invalid_input_sends_nothing() {
    let model = Fake::new(|texts, _| lengths(texts));
    let embedder = Embedder::new(model.clone());
    assert_eq!(embedder.embed_documents(&[""; 0]).await.unwrap(), Embeddings::default());
    let error = embedder.embed_documents(&texts_of(&[1, 1, 1, 1, 0])).await.unwrap_err();
    assert_error(&error, ErrorKind::InvalidRequest, "texts[4] is empty");
    let error = embedder.dimensions(0).embed_query("a").await.unwrap_err();
    assert_error(&error, ErrorKind::InvalidRequest, "dimensions is 0");
    assert!(model.calls().is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_retry_backs_off_or_waits_as_long_as_the_provider_asks() {
    let model = Fake::new(|texts, earlier| match earlier {
        0 | 1 => Err(Error::new(ErrorKind::Server, "oops").with_usage(Usage::new(10, None))),
        2 => {
            Err(Error::new(ErrorKind::RateLimit, "wait").with_retry_after(Duration::from_secs(30)))
        }
        _ => lengths(texts),
    });
    let embeddings = Embedder::new(model.clone()).retries(3).embed_documents(&["a"]).await.unwrap();
    assert_eq!(embeddings.usage, Usage::new(21, None));
    let calls = model.calls();
    let wait = |after: usize| (calls[after + 1].start - calls[after].end).as_millis();
    assert!((375..=501).contains(&wait(0)) && (750..=1001).contains(&wait(1)));
    assert_eq!(wait(2), 30_000);
}

#[tokio::test(start_paused = true)]
async fn retrying_stops_when_it_cannot_help() {
    let long_wait = Duration::from_secs(61);
    let limited = Error::new(ErrorKind::RateLimit, "later").with_retry_after(long_wait);
    for (error, max_wait, attempts) in [
        (Error::new(ErrorKind::Overloaded, "busy"), 60, 3),
        (Error::new(ErrorKind::Auth, "bad key"), 60, 1),
        (limited.clone(), 60, 1),
        (limited, 61, 3),
    ] {
        let answer = error.clone();
        let model = Fake::new(move |_, _| Err(answer.clone()));
        let embedder = Embedder::new(model.clone()).max_retry_wait(Duration::from_secs(max_wait));
        assert_eq!(embedder.embed_documents(&["a", "b"]).await.unwrap_err(), error);
        assert_eq!(model.calls().len(), attempts);
    }
}

#[tokio::test(start_paused = true)]
async fn a_text_that_is_too_long_is_named_and_ends_the_call() {
    let model = refusing_more_than(5);
    let embedder = Embedder::new(model.clone()).concurrency(1);
    let error = embedder.embed_documents(&texts_of(&[1, 1, 1, 1, 6, 1, 2])).await.unwrap_err();
    assert_error(&error, ErrorKind::ContextOverflow, "texts[4] is too long: no room");
    assert_eq!(error.usage(), Usage::new(4, None));
    assert!(model.calls().iter().all(|call| call.texts != ["xx"]));
}

#[tokio::test(start_paused = true)]
async fn allowed_truncation_shortens_only_the_texts_that_do_not_fit() {
    let texts = ["abcdefg".to_owned(), "é".repeat(5), "ab".to_owned(), "x".repeat(1000)];
    let embedder = Embedder::new(refusing_more_than(7)).truncate(true);
    let embeddings = embedder.embed_documents(&texts).await.unwrap();
    assert_eq!(embeddings.vectors, [[7.0], [6.0], [2.0], [6.0]]);

    let never_fits = Embedder::new(refusing_more_than(0)).truncate(true);
    let error = never_fits.embed_query("ééé").await.unwrap_err();
    assert_error(&error, ErrorKind::ContextOverflow, "texts[0] is too long");
}

#[tokio::test(start_paused = true)]
async fn a_batch_that_the_server_finds_too_large_is_split() {
    let model = Fake::new(|texts, _| match texts.len() {
        1 => lengths(texts),
        _ => Err(Error::new(ErrorKind::TooLarge, "send less").with_status(413)),
    });
    let embeddings = Embedder::new(model).embed_documents(&texts_of(&[1, 2, 3])).await.unwrap();
    assert_eq!(embeddings.vectors, [[1.0], [2.0], [3.0]]);
}

#[tokio::test(start_paused = true)]
async fn wrong_vectors_are_an_error_whatever_the_backend() {
    for (vectors, words) in [
        (vec![vec![1.0]], "fake:one returned 1 vectors for 2 texts"),
        (vec![vec![1.0], vec![1.0, 2.0]], "both 1 and 2 dimensions"),
        (vec![vec![], vec![]], "empty vectors"),
        (vec![vec![1.0, 2.0]; 2], "2 dimensions, not 1"),
        (vec![vec![1.0], vec![f32::NAN]], "not finite"),
    ] {
        let model = Fake::new(move |_, _| Ok(Embeddings::new(vectors.clone(), Usage::default())));
        let error = Embedder::new(model).dimensions(1).embed_documents(&["a", "b"]).await;
        assert_error(&error.unwrap_err(), ErrorKind::Protocol, words);
    }
    let growing = Fake::new(|_, n| Ok(Embeddings::new(vec![vec![1.0; n + 1]], Usage::default())));
    let error = Embedder::new(growing).batch_size(1).embed_documents(&["a", "b"]).await;
    assert_error(&error.unwrap_err(), ErrorKind::Protocol, "both 1 and 2 dimensions");
}

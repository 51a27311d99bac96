//! The contract for models that turn texts into vectors.

use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;

use crate::{Error, ErrorKind, Usage};

/// An embedding model, as a backend implements it. Callers use the `Embedder` of
/// `lariat-embeddings`, which batches, retries and checks the vectors.
///
/// ```
/// use lariat_provider_core::*;
///
/// struct Vowels;
///
/// #[async_trait]
/// impl EmbeddingModel for Vowels {
///     fn provider(&self) -> &str { "toy" }
///     fn model_id(&self) -> &str { "vowels" }
///
///     async fn do_embed(&self, texts: &[&str], _: &EmbedOptions) -> Result<Embeddings, Error> {
///         let count = |text: &&str| "aeiou".chars().map(|v| text.matches(v).count() as f32).collect();
///         Ok(Embeddings::new(texts.iter().map(count).collect(), Usage::default()))
///     }
/// }
/// ```
#[async_trait]
pub trait EmbeddingModel: Send + Sync {
    /// The provider's name, such as `ollama`.
    fn provider(&self) -> &str;

    /// The model's id at that provider.
    fn model_id(&self) -> &str;

    /// How much to pass to one call of [`do_embed`](Self::do_embed).
    fn batch_limits(&self) -> BatchLimits {
        BatchLimits::default()
    }

    /// Embeds one batch, and returns one vector for each text, in order. It never retries.
    ///
    /// A text that is too long for the model is an [`ErrorKind::ContextOverflow`], unless
    /// [`EmbedOptions::truncate`] is set. A backend whose provider cannot truncate returns that
    /// error either way, and the `Embedder` then shortens the text and calls again.
    async fn do_embed(&self, texts: &[&str], options: &EmbedOptions) -> Result<Embeddings, Error>;
}

macro_rules! forward {
    ($pointer:ident) => {
        #[async_trait]
        impl<M: EmbeddingModel + ?Sized> EmbeddingModel for $pointer<M> {
            fn provider(&self) -> &str {
                (**self).provider()
            }
            fn model_id(&self) -> &str {
                (**self).model_id()
            }
            fn batch_limits(&self) -> BatchLimits {
                (**self).batch_limits()
            }
            async fn do_embed(
                &self,
                texts: &[&str],
                options: &EmbedOptions,
            ) -> Result<Embeddings, Error> {
                (**self).do_embed(texts, options).await
            }
        }
    };
}
forward!(Arc);
forward!(Box);

impl fmt::Debug for dyn EmbeddingModel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.provider(), self.model_id())
    }
}

/// The size of one batch of texts. The default is 32 texts of any length.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct BatchLimits {
    /// The most texts.
    pub texts: usize,
    /// The most bytes of all texts together. A longer text is sent alone. A token is at least
    /// one byte, so a provider's limit in tokens is safe to use here.
    pub bytes: usize,
}

impl BatchLimits {
    /// At most `texts` texts, with at most `bytes` bytes in all.
    pub const fn new(texts: usize, bytes: usize) -> Self {
        Self { texts, bytes }
    }
}

impl Default for BatchLimits {
    fn default() -> Self {
        Self::new(32, usize::MAX)
    }
}

/// Which side of a search a text is on. Some models embed the two differently.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum EmbedPurpose {
    /// A question to search with.
    Query,
    /// A text to be found.
    Document,
}

/// How to embed a batch of texts.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct EmbedOptions {
    /// Whether the texts are queries or documents.
    pub purpose: EmbedPurpose,
    /// The length of each vector, for a model that can make shorter ones than its default.
    pub dimensions: Option<usize>,
    /// Whether a text that is too long for the model may lose its end.
    pub truncate: bool,
}

impl EmbedOptions {
    /// Vectors of the model's default length, and no truncation.
    pub fn new(purpose: EmbedPurpose) -> Self {
        Self { purpose, dimensions: None, truncate: false }
    }

    /// Refuses an empty text, and zero dimensions. A backend calls this first, because only some
    /// providers would refuse them.
    pub fn check(&self, texts: &[&str]) -> Result<(), Error> {
        let message = if self.dimensions == Some(0) {
            "dimensions is 0; ask for at least 1, or leave it unset".to_owned()
        } else if let Some(index) = texts.iter().position(|text| text.is_empty()) {
            format!("texts[{index}] is empty and cannot be embedded; leave it out")
        } else {
            return Ok(());
        };
        Err(Error::new(ErrorKind::InvalidRequest, message))
    }
}

/// The vectors of some texts.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Embeddings {
    /// One vector for each text, in the order of the texts.
    pub vectors: Vec<Vec<f32>>,
    /// The input tokens, if the provider reports them.
    pub usage: Usage,
}

impl Embeddings {
    /// These vectors, which cost `usage` to make.
    pub fn new(vectors: Vec<Vec<f32>>, usage: Usage) -> Self {
        Self { vectors, usage }
    }

    /// Returns `self` if it is a valid answer of `model` to `count` texts: one vector for each, all
    /// finite and of one length, which is the one asked for. A backend calls this last.
    pub fn checked(
        self,
        model: &dyn EmbeddingModel,
        count: usize,
        options: &EmbedOptions,
    ) -> Result<Self, Error> {
        let Some(fault) = self.fault(count, options.dimensions) else { return Ok(self) };
        let message = format!("{}:{} returned {fault}", model.provider(), model.model_id());
        Err(Error::new(ErrorKind::Protocol, message).with_usage(self.usage))
    }

    fn fault(&self, count: usize, dimensions: Option<usize>) -> Option<String> {
        const ADVICE: &str = "check the server, and that this is an embedding model";
        if self.vectors.len() != count {
            return Some(format!("{} vectors for {count} texts; {ADVICE}", self.vectors.len()));
        }
        let length = self.vectors.first()?.len();
        if let Some(other) = self.vectors.iter().map(Vec::len).find(|other| *other != length) {
            return Some(format!("vectors of both {length} and {other} dimensions; {ADVICE}"));
        }
        if length == 0 {
            return Some(format!("empty vectors; {ADVICE}"));
        }
        if let Some(asked) = dimensions.filter(|asked| *asked != length) {
            return Some(format!(
                "vectors of {length} dimensions, not {asked}; ask for a length that the model supports, or leave `dimensions` unset"
            ));
        }
        let is_finite = self.vectors.iter().flatten().all(|number| number.is_finite());
        (!is_finite).then(|| format!("a vector with a number that is not finite; {ADVICE}"))
    }
}

impl Error {
    /// The error for a text that does not fit an embedding model. `cause` says how that is known.
    #[doc(hidden)]
    pub fn text_too_long(cause: impl fmt::Display) -> Self {
        let message = format!("{cause}; split the text into shorter ones, or allow `truncate`");
        Self::new(ErrorKind::ContextOverflow, message)
    }

    /// Turns a server's refusal into [`text_too_long`](Self::text_too_long) if it is a context
    /// overflow or has one of the lower-case `phrases`. Backends read errors as they do for chat,
    /// so the advice at the end of the message is about conversations and has to be replaced.
    #[doc(hidden)]
    #[must_use]
    pub fn or_text_too_long(self, phrases: &[&str]) -> Self {
        let (Some(status), Some(words)) = (self.status(), self.provider_message()) else {
            return self;
        };
        let lower_case = words.to_lowercase();
        // A rate limit can speak of too many tokens as well.
        let has_phrase = status != 429 && phrases.iter().any(|phrase| lower_case.contains(phrase));
        if self.kind() != ErrorKind::ContextOverflow && !has_phrase {
            return self;
        }
        let message = self.to_string();
        let cause = message.rsplit_once("; ").map_or(&*message, |(cause, _advice)| cause);
        Self::text_too_long(cause).with_status(status).with_provider_message(words)
    }
}

//! BERT's WordPiece tokenizer.

use lariat_provider_core::Error;
use serde::Deserialize;
use serde_json::{Map, Value};
use tokenizers::models::wordpiece::WordPiece;
use tokenizers::normalizers::BertNormalizer;
use tokenizers::pre_tokenizers::bert::BertPreTokenizer;
use tokenizers::{
    Model, NormalizedString, Normalizer, OffsetReferential, OffsetType, PreTokenizedString,
    PreTokenizer,
};

use super::config::unsupported;
use crate::error::{damaged, failed};
use crate::files::{TOKENIZER, parse};

/// A text is tokenized this many bytes at a time, so that a huge one needs little memory and is
/// read no further than the limit.
const CHUNK_BYTES: usize = 4096;

/// Uses only the normalizer and the vocabulary of `tokenizer.json`. The file's settings for
/// truncation and padding would change the text without notice, and its added tokens would let
/// the text `[SEP]` act as a separator.
pub(super) struct Tokenizer {
    normalizer: BertNormalizer,
    lower_case: bool,
    vocabulary: WordPiece,
    /// `[CLS]`
    start: u32,
    /// `[SEP]`
    end: u32,
}

/// A text's tokens, between `[CLS]` and `[SEP]`.
pub(super) struct Encoded {
    pub(super) tokens: Vec<u32>,
    pub(super) is_truncated: bool,
}

impl Tokenizer {
    /// `lower_case` converts texts to lower case even if the normalizer does not.
    pub(super) fn read(bytes: &[u8], lower_case: bool) -> Result<Self, Error> {
        let file = Value::Object(parse::<Map<String, Value>>(TOKENIZER, bytes)?);
        if file["normalizer"]["type"] != "BertNormalizer"
            || file["pre_tokenizer"]["type"] != "BertPreTokenizer"
        {
            return Err(unsupported("its tokenizer is not BERT's WordPiece"));
        }
        let invalid = |cause| damaged(TOKENIZER, cause);
        let vocabulary = WordPiece::deserialize(&file["model"]).map_err(invalid)?;
        let special = |token: &str| {
            let missing = || damaged(TOKENIZER, format!("it lacks BERT's token {token}"));
            vocabulary.token_to_id(token).ok_or_else(missing)
        };
        Ok(Self {
            normalizer: BertNormalizer::deserialize(&file["normalizer"]).map_err(invalid)?,
            lower_case,
            start: special("[CLS]")?,
            end: special("[SEP]")?,
            vocabulary,
        })
    }

    /// Tokenizes as much of `text` as fits in `limit` tokens, the two special ones included.
    pub(super) fn encode(&self, mut text: &str, limit: usize) -> Result<Encoded, Error> {
        let mut tokens = vec![self.start];
        while !text.is_empty() && tokens.len() < limit {
            let chunk;
            (chunk, text) = text.split_at(chunk_end(text));
            self.encode_chunk(chunk, &mut tokens).map_err(failed)?;
        }
        let is_truncated = tokens.len() >= limit;
        tokens.truncate(limit.saturating_sub(1));
        tokens.push(self.end);
        Ok(Encoded { tokens, is_truncated })
    }

    fn encode_chunk(&self, chunk: &str, tokens: &mut Vec<u32>) -> tokenizers::Result<()> {
        let chunk = if self.lower_case { chunk.to_lowercase() } else { chunk.to_owned() };
        let mut normalized = NormalizedString::from(chunk);
        self.normalizer.normalize(&mut normalized)?;
        let mut words = PreTokenizedString::from(normalized);
        BertPreTokenizer.pre_tokenize(&mut words)?;
        for (word, ..) in words.get_splits(OffsetReferential::Normalized, OffsetType::None) {
            tokens.extend(self.vocabulary.tokenize(word)?.iter().map(|token| token.id));
        }
        Ok(())
    }
}

/// The length of the first chunk of `text`, which ends between words if it can.
fn chunk_end(text: &str) -> usize {
    if text.len() <= CHUNK_BYTES {
        return text.len();
    }
    let end = text.floor_char_boundary(CHUNK_BYTES);
    text[..end].rfind([' ', '\t', '\n']).map_or(end, |space| space + 1)
}

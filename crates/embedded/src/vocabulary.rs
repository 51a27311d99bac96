//! Text to tokens and back.

use std::collections::HashMap;

use lariat_provider_core::Error;
use serde::Deserialize;
use tokenizers::models::bpe::BPE;
use tokenizers::{
    Model, OffsetReferential, OffsetType, PreTokenizedString, PreTokenizer, PreTokenizerWrapper,
};

use crate::error::{damaged, failed};
use crate::files::{TOKENIZER, parse};
use crate::template::{Piece, Prompt, SPECIAL_TOKENS};

/// Granite's tokenizer. It does not look for added tokens in text, so text from a user or a tool
/// cannot become a special token.
pub(crate) struct Vocabulary {
    splitter: PreTokenizerWrapper,
    model: BPE,
    added: HashMap<u32, String>,
    special_ids: HashMap<&'static str, u32>,
}

#[derive(Deserialize)]
struct TokenizerFile {
    added_tokens: Vec<Added>,
    pre_tokenizer: PreTokenizerWrapper,
    model: BPE,
}

#[derive(Deserialize)]
struct Added {
    id: u32,
    content: String,
}

/// The length in bytes of Granite's longest token, which is a run of spaces.
const LONGEST_TOKEN: usize = 128;

impl Vocabulary {
    pub(crate) fn read(bytes: &[u8]) -> Result<Self, Error> {
        let file: TokenizerFile = parse(TOKENIZER, bytes)?;
        let find = |special: &'static str| {
            let token = file.added_tokens.iter().find(|token| token.content == special);
            let missing = || damaged(TOKENIZER, format!("it lacks Granite's token {special}"));
            Ok((special, token.ok_or_else(missing)?.id))
        };
        Ok(Self {
            special_ids: SPECIAL_TOKENS.into_iter().map(find).collect::<Result<_, Error>>()?,
            added: file.added_tokens.into_iter().map(|token| (token.id, token.content)).collect(),
            splitter: file.pre_tokenizer,
            model: file.model,
        })
    }

    /// The token for one of [`SPECIAL_TOKENS`].
    pub(crate) fn special_id(&self, special: &str) -> Option<u32> {
        self.special_ids.get(special).copied()
    }

    /// Which of [`SPECIAL_TOKENS`] a token is.
    pub(crate) fn as_special(&self, token: u32) -> Option<&'static str> {
        self.special_ids.iter().find_map(|(special, id)| (*id == token).then_some(*special))
    }

    pub(crate) fn encode(&self, prompt: &Prompt) -> Result<Vec<u32>, Error> {
        let mut tokens = Vec::new();
        for piece in prompt.pieces() {
            match piece {
                Piece::Special(special) => tokens.extend(self.special_id(special)),
                Piece::Text(text) => tokens.extend(self.encode_text(text).map_err(failed)?),
            }
        }
        Ok(tokens)
    }

    fn encode_text(&self, text: &str) -> tokenizers::Result<Vec<u32>> {
        let mut words = PreTokenizedString::from(text);
        self.splitter.pre_tokenize(&mut words)?;
        let (mut tokens, mut bytes) = (Vec::new(), 0);
        for (word, ..) in words.get_splits(OffsetReferential::Normalized, OffsetType::None) {
            for token in self.model.tokenize(word)? {
                bytes += token.value.chars().count();
                tokens.push(token.id);
            }
        }
        // The tokenizer silently skips bytes that have no token, and text on which its regex fails.
        match bytes == text.len() {
            true => Ok(tokens),
            false => Err("its tokenizer cannot represent all of the prompt".into()),
        }
    }

    /// The bytes of a token, which may be only part of a UTF-8 character.
    pub(crate) fn bytes(&self, token: u32) -> Vec<u8> {
        match self.added.get(&token) {
            Some(text) => text.clone().into_bytes(),
            None => self.model.id_to_token(token).unwrap_or_default().chars().map(byte).collect(),
        }
    }
}

/// Whether a prompt certainly has `limit` tokens or more. This uses lower bounds, so that a huge
/// prompt is refused without being tokenized.
pub(crate) fn has_at_least_tokens(prompt: &Prompt, limit: usize) -> bool {
    // No token spans two words.
    let words = |text: &str| {
        text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).count()
    };
    let at_least = |count: &dyn Fn(&str) -> usize| -> usize {
        let of = |piece: &Piece| match piece {
            Piece::Special(_) => 1,
            Piece::Text(text) => count(text),
        };
        prompt.pieces().iter().map(of).sum()
    };
    at_least(&|text| text.len() / LONGEST_TOKEN) >= limit || at_least(&words) >= limit
}

/// The byte that a character of a byte-level BPE token stands for. The 68 unprintable bytes are
/// spelled as U+0100 onwards, in order, and the others as themselves.
fn byte(spelling: char) -> u8 {
    let code = u32::from(spelling);
    let byte = match code {
        0x100..=0x120 => code - 0x100,
        0x121..=0x142 => code - 0x121 + 0x7f,
        0x143 => 0xad,
        _ => code,
    };
    byte as u8
}

//! One row of a table, and how an id finds its row.

use crate::effort::Efforts;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Model {
    /// A model's id, or the start of the ids of a family followed by `*`.
    id: &'static str,
    pub(crate) efforts: Efforts,
    pub(crate) apis: Apis,
    pub(crate) context_tokens: Option<u64>,
    quirks: &'static [Quirk],
}

/// What a model can do on each of OpenAI's two APIs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Apis {
    Both,
    ChatOnly,
    /// Chat Completions takes tools only with the effort `none`.
    ReasoningToolsNeedResponses,
    /// Chat Completions takes no tools, since the model cannot stop reasoning.
    ToolsNeedResponses,
    ResponsesOnly,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Quirk {
    /// It could stop reasoning, but reasons unless it is told not to.
    ReasonsByDefault,
    /// It takes `json_object`, but no JSON Schema.
    NoSchemas,
    NoSampling,
    NoImages,
    /// Its reasoning comes between `<think>` tags unless the request asks for it to be parsed.
    InlineReasoning,
}

pub(super) const fn model(id: &'static str, efforts: Efforts) -> Model {
    Model { id, efforts, apis: Apis::Both, context_tokens: None, quirks: &[] }
}

impl Model {
    pub(super) const fn on(self, apis: Apis) -> Self {
        Self { apis, ..self }
    }

    pub(super) const fn context(self, tokens: u64) -> Self {
        Self { context_tokens: Some(tokens), ..self }
    }

    pub(super) const fn with(self, quirks: &'static [Quirk]) -> Self {
        Self { quirks, ..self }
    }

    pub(crate) fn has(&self, quirk: Quirk) -> bool {
        self.quirks.contains(&quirk)
    }

    /// How many characters of `id` this row accounts for, if it applies to it. A model's row also
    /// applies to its variants, such as `gpt-5.4-mini-eu` for `gpt-5.4-mini`.
    fn match_length(&self, id: &str) -> Option<usize> {
        if let Some(family) = self.id.strip_suffix('*') {
            return id.starts_with(family).then_some(family.len());
        }
        let rest = id.strip_prefix(self.id)?;
        (rest.is_empty() || rest.starts_with('-')).then_some(self.id.len() + 1)
    }
}

/// The row that fits `id` most closely. Only an exact match keeps its context size.
pub(super) fn find(table: &[Model], id: &str) -> Option<Model> {
    let matches = table.iter().filter_map(|row| Some((row.match_length(id)?, row)));
    let (_, row) = matches.max_by_key(|(length, _)| *length)?;
    Some(Model { context_tokens: row.context_tokens.filter(|_| row.id == id), ..*row })
}

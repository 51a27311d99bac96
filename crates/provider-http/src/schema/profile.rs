//! What each provider takes of JSON Schema, as a table.

use serde_json::Value;

/// The subset of JSON Schema that a provider reads. [`tool_schema`](Self::tool_schema) rewrites
/// a tool's schema to fit it.
///
/// Rewriting can loosen a schema. The agent loop checks arguments against the original.
///
/// ```
/// use lariat_provider_http::backend::SchemaProfile;
/// use lariat_provider_http::provider_core::ToolSpec;
/// use serde_json::json;
///
/// let schema = json!({ "properties": { "floor": { "type": "integer", "minimum": 1 } } });
/// let tool = ToolSpec::new("lift", "Calls the lift", schema);
/// let sent = SchemaProfile::OLLAMA.tool_schema(&tool, &mut Vec::new())?;
/// assert_eq!(sent["properties"]["floor"]["description"], "(minimum: 1)");
/// # Ok::<(), lariat_provider_http::provider_core::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct SchemaProfile {
    pub(super) references: References,
    pub(super) all_of: AllOf,
    pub(super) booleans: Booleans,
    /// Whether the provider reads `oneOf`. If not, it is written as `anyOf`.
    pub(super) takes_one_of: bool,
    /// Whether the provider reads `const`. If not, it is written as an `enum` of one value.
    pub(super) takes_const: bool,
    /// Every array must have one schema object as its `items`.
    pub(super) needs_items: bool,
    /// An `anyOf` of plain values is written as one `enum`.
    pub(super) folds_choices: bool,
    /// Decides what becomes of each keyword. It is `None` if the provider takes them all.
    pub(super) keyword: Option<fn(&str, &Value) -> Keyword>,
    pub(super) strictness: Strictness,
}

/// What becomes of `$ref`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum References {
    Keep,
    /// They must point into `$defs`, and may have only `$` keywords beside them.
    KeepBare,
    /// They are written out, unless one is recursive or broken.
    InlineIfFinite,
    /// They are written out, and a recursive or broken one is cut short.
    Inline,
}

/// Whether the parts of an `allOf` are merged into the schema that holds it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum AllOf {
    Keep,
    /// Merges an `allOf` of one part, which is how older drafts give a reference a description.
    MergeIfLone,
    Merge,
}

/// Which of the schemas `true` and `false` are written as `{}`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Booleans {
    Keep,
    ReplaceTrue,
    Replace,
}

/// What becomes of one keyword.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Keyword {
    Keep,
    /// It is left out, and nothing is lost.
    Drop,
    /// It moves into the description, where the model still reads it.
    Describe,
    /// It is left out, and the caller is told.
    Report,
}

/// What constrained decoding demands of objects.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Strictness {
    Open,
    /// Objects allow no other properties.
    Closed,
    /// Objects are closed, and all of their properties are required.
    AllRequired,
}

impl SchemaProfile {
    /// For a provider that takes all of JSON Schema, as Gemini and Claude do for tools.
    pub const FULL: Self = Self {
        references: References::Keep,
        all_of: AllOf::Keep,
        booleans: Booleans::Keep,
        takes_one_of: true,
        takes_const: true,
        needs_items: false,
        folds_choices: false,
        keyword: None,
        strictness: Strictness::Open,
    };

    /// For OpenAI, which refuses a request in which an array has no `items`.
    pub const OPENAI: Self = Self { needs_items: true, ..Self::FULL };

    /// For an unknown server that speaks OpenAI's protocol. It is [`OPENAI`](Self::OPENAI) with no
    /// `oneOf`, `const` or `true`, and with references only in a recursive schema.
    pub const OPENAI_COMPATIBLE: Self = Self { needs_items: true, ..Self::ANTHROPIC_COMPATIBLE };

    /// For Ollama, which passes only `type`, `description`, `enum`, `properties`, `required`,
    /// `items` and `anyOf` on to the model. Other limits move into the descriptions.
    pub const OLLAMA: Self = Self {
        references: References::Inline,
        all_of: AllOf::Merge,
        booleans: Booleans::Replace,
        folds_choices: true,
        keyword: Some(ollama_keyword),
        ..Self::ANTHROPIC_COMPATIBLE
    };

    /// For an unknown server that speaks Anthropic's protocol. It may be Ollama, which reads
    /// `$ref`, `oneOf` and `const` as `{}` and refuses a boolean schema.
    #[doc(hidden)]
    pub const ANTHROPIC_COMPATIBLE: Self = Self {
        references: References::InlineIfFinite,
        booleans: Booleans::ReplaceTrue,
        takes_one_of: false,
        takes_const: false,
        ..Self::FULL
    };

    /// For Claude's strict tools and structured output.
    #[doc(hidden)]
    pub const ANTHROPIC_STRICT: Self = Self {
        references: References::Inline,
        all_of: AllOf::MergeIfLone,
        takes_one_of: false,
        keyword: Some(strict_keyword),
        strictness: Strictness::Closed,
        ..Self::FULL
    };

    /// For OpenAI's strict mode.
    #[doc(hidden)]
    pub const OPENAI_STRICT: Self =
        Self { strictness: Strictness::AllRequired, ..Self::ANTHROPIC_STRICT };

    /// For Gemini's `responseJsonSchema`.
    #[doc(hidden)]
    pub const GEMINI_OUTPUT: Self = Self {
        references: References::KeepBare,
        all_of: AllOf::MergeIfLone,
        takes_const: false,
        keyword: Some(gemini_keyword),
        ..Self::FULL
    };
}

/// Ollama decodes a schema into fixed structs. It drops other keywords without notice, and answers
/// 400 to a known keyword of the wrong type.
fn ollama_keyword(keyword: &str, value: &Value) -> Keyword {
    match (keyword, value) {
        ("type", Value::String(_) | Value::Array(_))
        | ("description", Value::String(_))
        | ("enum" | "required" | "anyOf", Value::Array(_))
        | ("properties", Value::Object(_))
        | ("items", _) => Keyword::Keep,
        ("$schema" | "$id" | "$comment" | "title", _)
        | ("additionalProperties", Value::Bool(_)) => Keyword::Drop,
        _ => Keyword::Describe,
    }
}

fn strict_keyword(keyword: &str, _value: &Value) -> Keyword {
    match keyword {
        "type" | "properties" | "required" | "items" | "anyOf" | "enum" | "const"
        | "description" => Keyword::Keep,
        "$schema" | "$id" | "$comment" | "title" | "additionalProperties" => Keyword::Drop,
        _ => Keyword::Describe,
    }
}

fn gemini_keyword(keyword: &str, _value: &Value) -> Keyword {
    const HONOURED: &str = "$id $defs $ref $anchor type format title description enum items \
        prefixItems minItems maxItems minimum maximum anyOf oneOf properties additionalProperties \
        required propertyOrdering";
    const ANNOTATIONS: &str = "$schema $comment default examples deprecated readOnly writeOnly";
    let among = |list: &str| list.split(' ').any(|listed| listed == keyword);
    if among(HONOURED) {
        Keyword::Keep
    } else if among(ANNOTATIONS) {
        Keyword::Drop
    } else {
        Keyword::Report
    }
}

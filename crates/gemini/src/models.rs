//! What is known about each model, as a table. The API refuses a field of the wrong generation.
//!
//! The ways of thinking are those of the AI SDK's model catalog. The context sizes are those of
//! Google's list of models and of LiteLLM's table.

#[derive(Clone, Copy, Debug)]
pub(crate) struct Facts {
    pub(crate) is_gemma: bool,
    /// Gemini 3 and later combine functions with JSON output and with Google's tools, accept media
    /// in a function's result, and require thought signatures.
    pub(crate) is_3_or_later: bool,
    /// Whether the model reads temperature, `topP` and `topK`. The newest models ignore them.
    pub(crate) takes_sampling: bool,
    pub(crate) takes_penalties: bool,
    pub(crate) thinking: Thinking,
    /// It can think for 20 minutes before it sends anything.
    pub(crate) thinks_long: bool,
    pub(crate) context_tokens: Option<u64>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Thinking {
    Never,
    /// Within a budget of tokens.
    Budget {
        min: u32,
        max: u32,
    },
    /// At a named level.
    Levels(Levels),
}

/// The `thinkingLevel` to send for each of Lariat's reasoning levels.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Levels {
    pub(crate) minimal: &'static str,
    pub(crate) low: &'static str,
    pub(crate) medium: &'static str,
    pub(crate) high: &'static str,
    pub(crate) max: &'static str,
}

const USUAL: Levels =
    Levels { minimal: "MINIMAL", low: "LOW", medium: "MEDIUM", high: "HIGH", max: "HIGH" };
const FROM_MINIMAL: Thinking = Thinking::Levels(USUAL);
const FROM_LOW: Thinking = Thinking::Levels(Levels { minimal: "LOW", ..USUAL });
const UP_TO_XHIGH: Thinking = Thinking::Levels(Levels { minimal: "LOW", max: "XHIGH", ..USUAL });
const WITHOUT_LOW: Thinking = Thinking::Levels(Levels { low: "MINIMAL", ..USUAL });
const MINIMAL_OR_HIGH: Thinking =
    Thinking::Levels(Levels { low: "MINIMAL", medium: "HIGH", ..USUAL });
/// To Gemma, `MINIMAL` means off.
const OFF_OR_ON: Thinking = Thinking::Levels(Levels { low: "HIGH", medium: "HIGH", ..USUAL });

// Each generation is given as its changes from the one before.
const V2: Facts = Facts {
    is_gemma: false,
    is_3_or_later: false,
    takes_sampling: true,
    takes_penalties: true,
    thinking: Thinking::Never,
    thinks_long: false,
    context_tokens: None,
};
const GEMMA: Facts = Facts { is_gemma: true, ..V2 };
const V2_5: Facts = Facts {
    takes_penalties: false,
    thinking: Thinking::Budget { min: 0, max: 24_576 },
    context_tokens: Some(1_048_576),
    ..V2
};
const V3: Facts = Facts { is_3_or_later: true, thinking: FROM_MINIMAL, ..V2_5 };
const V3_PRO: Facts = Facts { thinking: FROM_LOW, ..V3 };
const V3_6: Facts = Facts { takes_sampling: false, ..V3 };
const V3_7: Facts = Facts { thinking: FROM_LOW, ..V3_6 };
const V4: Facts = Facts { thinks_long: true, ..V3_7 };
const PRO_IMAGE: Facts = Facts {
    thinking: Thinking::Budget { min: 0, max: 32_768 },
    context_tokens: Some(131_072),
    ..V3
};

/// Each model's facts, by the words of its id. The first row whose words are all in the id applies.
const MODELS: &[(&str, Facts)] = &[
    ("gemma 3", GEMMA),
    ("gemma 3n", GEMMA),
    ("gemma 2", GEMMA),
    ("gemma 4 31b", Facts { thinking: OFF_OR_ON, context_tokens: Some(262_144), ..GEMMA }),
    ("gemma 4 26b a4b", Facts { thinking: OFF_OR_ON, context_tokens: Some(262_144), ..GEMMA }),
    ("gemma", Facts { thinking: OFF_OR_ON, ..GEMMA }),
    // Models can be tuned only from those before 2.5.
    ("tunedmodels", V2),
    ("robotics 1.5", V2_5),
    ("1.0", V2),
    ("1.5", V2),
    ("2.0", V2),
    ("2.5 flash image", Facts { thinking: Thinking::Never, context_tokens: Some(32_768), ..V2_5 }),
    ("2.5 tts", Facts { thinking: Thinking::Never, context_tokens: None, ..V2_5 }),
    ("2.5 pro", Facts { thinking: Thinking::Budget { min: 128, max: 32_768 }, ..V2_5 }),
    ("2.5 flash lite", V2_5),
    ("2.5 flash", V2_5),
    ("2.5", Facts { context_tokens: None, ..V2_5 }),
    ("3 pro image", PRO_IMAGE),
    ("nano banana pro", PRO_IMAGE),
    ("3.1 flash image", Facts { thinking: MINIMAL_OR_HIGH, context_tokens: Some(65_536), ..V3 }),
    ("banana", Facts { thinking: WITHOUT_LOW, context_tokens: None, ..V3 }),
    ("image", Facts { thinking: MINIMAL_OR_HIGH, context_tokens: None, ..V3 }),
    ("3 flash", V3),
    ("3 pro", Facts { context_tokens: None, ..V3_PRO }),
    ("3.1 pro", V3_PRO),
    ("3.1 flash lite", V3),
    ("3.1 flash", Facts { context_tokens: None, ..V3 }),
    ("3.5 flash lite", V3_6),
    ("3.5 flash", V3),
    ("3.6 flash", V3_6),
    ("3.7 flash", V3_7),
    ("3.8 flash", V3_7),
    ("4 argon", V4),
    ("4 carbon", V4),
    ("4 hydrogen", Facts { thinking: UP_TO_XHIGH, ..V4 }),
    ("4 neon", Facts { thinking: UP_TO_XHIGH, ..V4 }),
    ("pro latest", V3_PRO),
    ("flash lite latest", V3_6),
    ("flash latest", V3_7),
    ("lite", Facts { context_tokens: None, ..V3_6 }),
];

/// Words that name a release of a model, and not another model.
const RELEASE_WORDS: [&str; 4] = ["gemini", "preview", "customtools", "it"];

impl Facts {
    /// An id that is not in the table is treated like the newest model of its family, except that
    /// the size of its context is unknown.
    pub(crate) fn of(id: &str) -> Self {
        let id = id.to_ascii_lowercase();
        let name = match id.rsplit_once('/') {
            Some(("tunedmodels", _)) => "tunedmodels",
            other => other.map_or(&*id, |(_, name)| name),
        };
        let words: Vec<_> = name.split(['-', '@']).collect();
        let row = MODELS.iter().find(|(row, _)| row.split(' ').all(|word| words.contains(&word)));
        let Some((row, facts)) = row else {
            return Self { context_tokens: None, ..V4 };
        };
        let is_that_model = words.iter().all(|word| {
            let is_date = word.len() > 1 && word.bytes().all(|byte| byte.is_ascii_digit());
            is_date || RELEASE_WORDS.contains(word) || row.split(' ').any(|own| own == *word)
        });
        Self { context_tokens: facts.context_tokens.filter(|_| is_that_model), ..*facts }
    }
}

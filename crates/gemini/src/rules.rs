//! What a model can do, as far as its id tells. The API refuses a field of the wrong generation.

use lariat_provider_core::{Reasoning, Warning};
use serde_json::{Value, json};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Rules {
    pub(crate) is_gemma: bool,
    /// Such models mix functions with JSON output and with Google's tools, take media in a
    /// function's result, and insist on signatures.
    pub(crate) is_3_or_later: bool,
    /// Vertex AI does not know `includeServerSideToolInvocations`.
    pub(crate) is_vertex: bool,
    /// Temperature, `topP` and `topK`, which the newest models ignore.
    pub(crate) takes_sampling: bool,
    pub(crate) takes_penalties: bool,
    thinking: Thinking,
}

#[derive(Clone, Copy, Debug)]
enum Thinking {
    Never,
    /// Within a budget of tokens.
    Budget {
        pro: bool,
    },
    /// At a level, with a word for each from minimal to high.
    Levels([&'static str; 4]),
}

impl Rules {
    /// An id with no version, such as `gemini-flash-latest`, counts as the newest generation.
    pub(crate) fn of(id: &str, is_vertex: bool) -> Self {
        let id = id.to_ascii_lowercase();
        let name = id.rsplit('/').next().unwrap_or_default();
        let has = |word| name.split('-').any(|own| own == word);
        let version = name.strip_prefix("gemini-").and_then(|rest| {
            let number = rest.split('-').next()?;
            let (major, minor) = number.split_once('.').unwrap_or((number, "0"));
            Some((major.parse::<u32>().ok()?, minor.parse::<u32>().ok()?))
        });
        let is_gemma = name.starts_with("gemma-");
        // Models can be tuned only from those before 2.5.
        let is_early = id.starts_with("tunedmodels/") || version.is_some_and(|own| own < (2, 5));
        let levels = Thinking::Levels;
        let thinking = match version {
            _ if name.starts_with("gemma-4") => levels(["MINIMAL", "HIGH", "HIGH", "HIGH"]),
            _ if is_gemma || is_early => Thinking::Never,
            Some((2, _)) if has("image") || has("tts") => Thinking::Never,
            Some((2, _)) => Thinking::Budget { pro: has("pro") },
            Some((3, 0)) if has("pro") => levels(["LOW", "LOW", "HIGH", "HIGH"]),
            _ if has("flash") && has("image") => levels(["MINIMAL", "MINIMAL", "HIGH", "HIGH"]),
            // Pro never took MINIMAL, and Flash stopped taking it with 3.7.
            Some((3, ..7)) if !has("pro") => levels(["MINIMAL", "LOW", "MEDIUM", "HIGH"]),
            _ => levels(["LOW", "LOW", "MEDIUM", "HIGH"]),
        };
        Self {
            is_gemma,
            is_3_or_later: !is_gemma && !is_early && version.is_none_or(|own| own >= (3, 0)),
            is_vertex,
            takes_sampling: match version {
                Some((3, 5)) => !has("lite"),
                Some(own) => own < (3, 6),
                None => !(has("flash") && has("latest")),
            },
            takes_penalties: is_gemma || is_early,
            thinking,
        }
    }

    /// The `thinkingConfig` that comes nearest to `wanted`.
    pub(crate) fn thinking(self, wanted: Reasoning, warnings: &mut Vec<Warning>) -> Option<Value> {
        use Reasoning as R;
        let shown = wanted != R::Off;
        let (config, can_stop) = match self.thinking {
            Thinking::Never => {
                if shown {
                    warnings.push(Warning::unsupported("reasoning", "this model takes no level"));
                }
                return None;
            }
            Thinking::Budget { pro } => {
                let budget = match wanted {
                    R::Off if pro => 128,
                    R::Off => 0,
                    R::Minimal => 512,
                    R::Low => 2048,
                    R::Medium => 8192,
                    R::High => 16_384,
                    _ if pro => 32_768,
                    _ => 24_576,
                };
                (json!({ "includeThoughts": shown, "thinkingBudget": budget }), !pro)
            }
            Thinking::Levels([minimal, low, medium, high]) => {
                let level = match wanted {
                    R::Off | R::Minimal => minimal,
                    R::Low => low,
                    R::Medium => medium,
                    _ => high,
                };
                // To Gemma, MINIMAL means off.
                (json!({ "includeThoughts": shown, "thinkingLevel": level }), self.is_gemma)
            }
        };
        if !shown && !can_stop {
            let details = "this model cannot stop thinking, so it thinks as little as it can";
            warnings.push(Warning::compatibility("reasoning", details));
        }
        Some(config)
    }
}

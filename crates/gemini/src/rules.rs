//! What a request to one model may hold.

use std::ops::Deref;

use lariat_provider_core::{Reasoning, Warning};
use serde_json::{Value, json};

use crate::models::{Facts, Levels, Thinking};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Rules {
    facts: Facts,
    /// Vertex AI does not know `includeServerSideToolInvocations` or the ids of function calls.
    pub(crate) is_vertex: bool,
}

impl Deref for Rules {
    type Target = Facts;

    fn deref(&self) -> &Facts {
        &self.facts
    }
}

impl Rules {
    pub(crate) fn of(id: &str, is_vertex: bool) -> Self {
        Self { facts: Facts::of(id), is_vertex }
    }

    /// The `thinkingConfig` that comes nearest to `wanted`.
    pub(crate) fn thinking(self, wanted: Reasoning, warnings: &mut Vec<Warning>) -> Option<Value> {
        use Reasoning as R;
        let include_thoughts = wanted != R::Off;
        let (config, can_stop) = match self.facts.thinking {
            Thinking::Never => {
                if include_thoughts {
                    warnings.push(Warning::unsupported("reasoning", "this model takes no level"));
                }
                return None;
            }
            Thinking::Budget { min, max } => {
                let budget = match wanted {
                    R::Off => min,
                    R::Minimal => 512,
                    R::Low => 2048,
                    R::Medium => 8192,
                    R::High => 16_384,
                    _ => max,
                };
                (json!({ "includeThoughts": include_thoughts, "thinkingBudget": budget }), min == 0)
            }
            Thinking::Levels(Levels { minimal, low, medium, high, max }) => {
                let level = match wanted {
                    R::Off | R::Minimal => minimal,
                    R::Low => low,
                    R::Medium => medium,
                    R::Max => max,
                    _ => high,
                };
                (
                    json!({ "includeThoughts": include_thoughts, "thinkingLevel": level }),
                    self.is_gemma,
                )
            }
        };
        if !include_thoughts && !can_stop {
            let details = "this model cannot stop thinking, so it thinks as little as it can";
            warnings.push(Warning::compatibility("reasoning", details));
        }
        Some(config)
    }
}

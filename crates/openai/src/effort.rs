//! Fits a reasoning level to the words that a model takes.

use lariat_provider_core::{Reasoning, Warning};

/// The efforts that a model takes, from least to most. It is empty if the model takes none.
pub(crate) type Efforts = &'static [&'static str];

const SCALE: [&str; 7] = ["none", "minimal", "low", "medium", "high", "xhigh", "max"];

/// The least of `efforts` that reaches `level`, or else the greatest. A level that the model
/// cannot follow at all gives a warning.
pub(crate) fn nearest(
    efforts: Efforts,
    level: Reasoning,
    warnings: &mut Vec<Warning>,
) -> Option<&'static str> {
    let wanted = match level {
        Reasoning::Off => "none",
        Reasoning::Minimal => "minimal",
        Reasoning::Low => "low",
        Reasoning::Medium => "medium",
        Reasoning::Max => "max",
        _ => "high",
    };
    let mut enough = SCALE.into_iter().skip_while(|word| *word != wanted);
    let word = enough.find(|word| efforts.contains(word)).or(efforts.last().copied());
    let mut warn = |why| warnings.push(Warning::unsupported("reasoning", why));
    match (level, word) {
        (Reasoning::Off, None | Some("none")) => {}
        (Reasoning::Off, _) => warn("this model always reasons; it was asked for its least"),
        (_, None) => warn("this model does not reason"),
        _ => {}
    }
    word
}

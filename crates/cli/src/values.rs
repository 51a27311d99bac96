//! Values that a flag and a config write in the same way.

use std::time::Duration;

use lariat_agent_loop::provider_core::Reasoning;
use lariat_agent_loop::tools::config_keys;

pub(crate) const SMALLEST_CONTEXT: u64 = 256;
/// A longer limit is as good as none, and would overflow the clock.
const LONGEST: Duration = Duration::from_hours(365 * 24);

/// A time limit: a number of seconds, or a number and a unit.
pub(crate) fn time_limit(text: &str) -> Result<Duration, String> {
    let text = text.trim().to_lowercase();
    let number = text.trim_end_matches(char::is_alphabetic);
    let unit = match &text[number.len()..] {
        "ms" => Some(0.001),
        "" | "s" | "sec" | "second" | "seconds" => Some(1.0),
        "m" | "min" | "minute" | "minutes" => Some(60.0),
        "h" | "hour" | "hours" => Some(3600.0),
        _ => None,
    };
    let seconds = number.trim().parse::<f64>().ok().zip(unit).map(|(number, unit)| number * unit);
    match seconds.filter(|seconds| *seconds > 0.0) {
        Some(seconds) => Ok(Duration::from_secs_f64(seconds.min(LONGEST.as_secs_f64()))),
        None => Err("write a time above zero, such as 90 for seconds, 5m or 1.5h".into()),
    }
}

pub(crate) fn reasoning(text: &str) -> Result<Reasoning, String> {
    Ok(match config_keys::normalize(text.trim()).as_str() {
        "off" | "none" | "false" => Reasoning::Off,
        "minimal" => Reasoning::Minimal,
        "low" => Reasoning::Low,
        "medium" => Reasoning::Medium,
        "high" => Reasoning::High,
        "max" => Reasoning::Max,
        _ => return Err("write off, minimal, low, medium, high or max".into()),
    })
}

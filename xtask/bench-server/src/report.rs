//! The table of results.

use std::time::Duration;

pub(crate) struct Row {
    pub(crate) case: String,
    pub(crate) result: String,
    pub(crate) target: &'static str,
    pub(crate) is_met: bool,
}

pub(crate) fn table(rows: &[(&str, Row)]) -> String {
    let mut table = "| Name | Case | Result | Target |\n|---|---|---|---|".to_owned();
    for (name, Row { case, result, target, is_met }) in rows {
        let verdict = if *is_met { "met" } else { "**missed**" };
        table += &format!("\n| `{name}` | {case} | {result} | {verdict}: {target} |");
    }
    table
}

/// The time, in milliseconds, that `percent` of `times` do not exceed.
pub(crate) fn percentile(times: &[Duration], percent: usize) -> f64 {
    let mut times = times.to_vec();
    times.sort_unstable();
    let rank = (times.len() * percent).div_ceil(100).saturating_sub(1);
    times.get(rank).map_or(f64::NAN, |time| time.as_secs_f64() * 1000.0)
}

//! The results, as Markdown and as JSON.

use bench_job::Protocol;
use serde_json::{Value, json};

use crate::measure::Figures;
use crate::workload::{CLIENTS, PEERS, Shape, Target, Workload};

pub(crate) struct Row {
    pub(crate) workload: &'static Workload,
    pub(crate) protocol: Protocol,
    pub(crate) figures: Figures,
}

pub(crate) fn markdown(rows: &[Row]) -> String {
    let mut table = String::from(
        "| Workload | Protocol | Floor | Lariat | genai | rig | Target for Lariat |\n\
         |---|---|--:|--:|--:|--:|---|\n",
    );
    for Row { workload, protocol, figures } in rows {
        let cells = CLIENTS.map(|client| figures.get(client).map_or(String::new(), |f| number(*f)));
        let verdicts: Vec<_> = workload.targets.iter().map(|t| verdict(*t, figures)).collect();
        let Workload { name, unit, .. } = workload;
        let protocol =
            if matches!(workload.shape, Shape::InProcess(_)) { "none" } else { protocol.name() };
        let (cells, verdicts) = (cells.join(" | "), verdicts.join("; "));
        table += &format!("| `{name}`: {unit} | {protocol} | {cells} | {verdicts} |\n");
    }
    table
}

/// The workloads that compare clients. Those that compare Lariat with itself are left out.
pub(crate) fn json(rows: &[Row]) -> Value {
    let mut all = json!({});
    for row in rows
        .iter()
        .filter(|row| !matches!(row.workload.shape, Shape::Growth(..) | Shape::InProcess(_)))
    {
        for (client, figure) in &row.figures {
            all[row.workload.name][row.protocol.name()][client] = match row.workload.shape {
                Shape::Footprint { .. } => json!(*figure as u64),
                _ => json!((figure * 1e4).round() / 1e4),
            };
        }
    }
    all
}

fn verdict(target: Target, figures: &Figures) -> String {
    let Some(Comparison { value, bound, label }) = compare(target, figures) else {
        return "not measured".into();
    };
    let word = if value <= bound { "met" } else { "**missed**" };
    format!("{word}: {label} (≤ {bound})")
}

/// Lariat's figure in the terms of a target.
struct Comparison {
    value: f64,
    bound: f64,
    label: String,
}

/// `None` if the row lacks a figure that the target needs.
fn compare(target: Target, figures: &Figures) -> Option<Comparison> {
    let lariat = *figures.get("lariat")?;
    let times = |client: &str, bound| {
        let value = lariat / figures.get(client)?;
        Some(Comparison { value, bound, label: format!("{} × {client}", number(value)) })
    };
    match target {
        Target::TimesBestPeer(bound) => {
            let peers = figures.iter().filter(|(client, _)| PEERS.contains(client));
            let (best, _) = peers.min_by(|(_, one), (_, other)| one.total_cmp(other))?;
            times(best, bound)
        }
        Target::Times(client, bound) => times(client, bound),
        Target::OverFloor(bound) => {
            let value = lariat - figures.get("floor")?;
            Some(Comparison { value, bound, label: format!("floor + {}", number(value)) })
        }
        Target::AtMost(bound) => Some(Comparison { value: lariat, bound, label: number(lariat) }),
    }
}

/// About three significant digits, or a count.
fn number(figure: f64) -> String {
    let decimals = [1.0, 10.0, 100.0].iter().filter(|limit| figure < **limit).count();
    let decimals = if figure.fract() == 0.0 { 0 } else { decimals };
    format!("{figure:.decimals$}")
}

/// The machine and its load, which a table means little without.
pub(crate) fn machine() -> String {
    let read = |path| std::fs::read_to_string(path).unwrap_or_default();
    let (cpus, load) = (read("/proc/cpuinfo"), read("/proc/loadavg"));
    let model = cpus.lines().find_map(|line| line.strip_prefix("model name")?.split_once(": "));
    format!(
        "{} cores of {}, Linux {}, load average {} at the start",
        std::thread::available_parallelism().map_or(1, usize::from),
        model.map_or(std::env::consts::ARCH, |(_, model)| model),
        read("/proc/sys/kernel/osrelease").trim(),
        load.split(' ').next().unwrap_or_default(),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_target_is_met_up_to_its_bound_and_needs_both_figures() {
        let of = |lariat| Figures::from([("lariat", lariat), ("genai", 8.0)]);
        let half = Target::Times("genai", 0.5);
        assert_eq!(verdict(half, &of(4.0)), "met: 0.500 × genai (≤ 0.5)");
        assert!(verdict(half, &of(4.1)).starts_with("**missed**"));
        assert_eq!(verdict(Target::Times("floor", 1.3), &of(4.0)), "not measured");
    }

    #[test]
    fn the_best_peer_is_the_lowest_in_the_row_and_never_the_floor() {
        let of =
            |rig| Figures::from([("floor", 1.0), ("lariat", 4.0), ("genai", 8.0), ("rig", rig)]);
        let half = Target::TimesBestPeer(0.5);
        assert_eq!(verdict(half, &of(20.0)), "met: 0.500 × genai (≤ 0.5)");
        assert_eq!(verdict(half, &of(5.0)), "**missed**: 0.800 × rig (≤ 0.5)");
    }
}

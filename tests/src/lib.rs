//! Tests that cross crates. Those under `corpus`, `live` and `slow` run through `cargo xtask`.

#[cfg(test)]
mod artifacts;
#[cfg(test)]
mod backends;
#[cfg(test)]
mod conformance;
#[cfg(test)]
mod corpus;
#[cfg(doctest)]
mod docs;
#[cfg(test)]
mod endings;
#[cfg(test)]
mod faults;
#[cfg(test)]
mod formats;
#[cfg(test)]
mod giselle_runs;
#[cfg(test)]
mod history_reuse;
#[cfg(test)]
mod layout;
#[cfg(test)]
mod live;
#[cfg(test)]
mod property_order;
#[cfg(test)]
mod responses_runs;
#[cfg(test)]
mod slow;
#[cfg(test)]
mod subagent_kills;

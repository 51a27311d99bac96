//! Rewrites a JSON Schema into the subset that a provider reads.
//!
//! There is one rewriter, in `rewrite`. A `SchemaProfile` says which of its steps a provider needs.

pub(crate) mod profile;
mod references;
mod rewrite;
mod root;
mod strict;
mod walk;

pub use references::inline_refs;
pub use rewrite::Rewritten;
pub use root::object_root;
pub use walk::for_each_child;

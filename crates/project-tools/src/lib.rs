//! File, shell and checkpoint tools for one folder, for Lariat agents.
//!
//! ```
//! use lariat_project_tools::tools::{Answer, Registry, Scheduler};
//! use lariat_project_tools::{Checkpoints, Project};
//! use serde_json::json;
//!
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let (folder, data_dir) = (tempfile::tempdir()?, tempfile::tempdir()?);
//! let project = Project::open(&folder)?;
//! let checkpoints = Checkpoints::new(&folder, &data_dir)?;
//! let registry = Registry::new();
//! for tool in project.reading_tools().into_iter().chain(project.editing_tools()) {
//!     registry.add(tool)?;
//! }
//! let scheduler = Scheduler::new()
//!     .registry(registry)
//!     .checkpointer(checkpoints.clone())
//!     .approver(|_request| async { Some(Answer::Once) });
//!
//! scheduler.call("write_file", json!({"path": "notes.txt", "content": "hello"})).await?;
//! checkpoints.restore(&checkpoints.list().await?[0].id).await?;
//! assert!(!project.folder().join("notes.txt").exists());
//! # Ok(()) }
//! ```

mod blocking;
mod checkpoints;
mod command;
mod declaration;
mod edit;
mod environment;
mod error;
mod file_tools;
mod find;
mod ignores;
mod os;
mod paths;
mod process;
mod project;
mod read;
mod text;
mod walk;

pub use checkpoints::{Change, ChangeKind, Checkpoint, Checkpoints, Restored};
pub use declaration::CommandConfig;
pub use lariat_tools::{self as tools, Checkpointer, Effect, Error, ErrorKind, Tool};
pub use project::Project;

//! What cargo knows of the workspace.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::Command;

use serde::Deserialize;

use crate::shell::{Result, cargo, output};

#[derive(Deserialize)]
pub struct Workspace {
    pub packages: Vec<Package>,
    pub target_directory: PathBuf,
}

#[derive(Deserialize)]
pub struct Package {
    pub name: String,
    pub version: String,
    pub edition: String,
    pub features: BTreeMap<String, Vec<String>>,
    pub dependencies: Vec<Dependency>,
    pub manifest_path: PathBuf,
    /// An empty list for `publish = false`.
    publish: Option<Vec<String>>,
}

#[derive(Deserialize)]
pub struct Dependency {
    pub name: String,
    pub req: String,
    /// `None` for a normal one.
    pub kind: Option<String>,
    pub features: Vec<String>,
    pub uses_default_features: bool,
    /// Set for a crate of this workspace.
    pub path: Option<PathBuf>,
}

impl Workspace {
    pub fn read() -> Result<Self> {
        Ok(serde_json::from_str(&output(&mut cargo("metadata --format-version 1 --no-deps"))?)?)
    }

    pub fn published(&self) -> impl Iterator<Item = &Package> {
        self.packages.iter().filter(|package| package.publish.is_none())
    }

    pub fn package(&self, name: &str) -> Result<&Package> {
        let found = self.packages.iter().find(|package| package.name == name);
        Ok(found.ok_or(format!("the workspace has no package {name}"))?)
    }

    /// `cargo package` for every library and the command line.
    pub fn packaging(&self) -> Command {
        let mut command = cargo("package --locked");
        command.args(self.published().map(|package| format!("--package={}", package.name)));
        command
    }
}

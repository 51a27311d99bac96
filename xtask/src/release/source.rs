//! The two ways to get Lariat without its workspace.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::json;

use crate::shell::{Result, cargo, command, root, run};
use crate::workspace::{Dependency, Workspace};

pub struct Source<'a> {
    workspace: &'a Workspace,
    /// A folder outside the checkout.
    outside: PathBuf,
    /// `None` for the packages.
    git_url: Option<String>,
}

impl<'a> Source<'a> {
    /// Makes and unpacks the packages, and has cargo take them in place of crates.io's.
    pub fn packages(workspace: &'a Workspace, outside: &Path) -> Result<Self> {
        // A new folder each time: cargo would check against the copies that it unpacked before.
        let target = outside.join("packaging");
        let mut packaging = workspace.packaging();
        run(packaging.env("CARGO_TARGET_DIR", &target).env("CARGO_PROFILE_DEV_DEBUG", "false"))?;
        let mut config = "[patch.crates-io]\n".to_owned();
        for package in workspace.published() {
            let name = format!("{}-{}", package.name, package.version);
            let archive = target.join(format!("package/{name}.crate"));
            run(command("tar", "-xzf").arg(archive).current_dir(outside))?;
            config += &format!("{} = {{ path = {} }}\n", package.name, json!(name));
        }
        fs::create_dir(outside.join(".cargo"))?;
        fs::write(outside.join(".cargo/config.toml"), config)?;
        Ok(Self { workspace, outside: outside.to_owned(), git_url: None })
    }

    pub fn git(workspace: &'a Workspace, outside: &Path) -> Result<Self> {
        let url = format!("file://{}", root().canonicalize()?.display());
        Ok(Self { workspace, outside: outside.to_owned(), git_url: Some(url) })
    }

    /// Copies an example out, with a manifest that stands alone and no lock file.
    pub fn project(&self, name: &str) -> Result<PathBuf> {
        let (package, folder) = (self.workspace.package(name)?, self.outside.join(name));
        run(command("cp", "-R").arg(package.manifest_path.with_file_name("")).arg(&folder))?;
        let mut manifest = format!("[package]\nname = {name:?}\nedition = {:?}\n", package.edition);
        manifest += "[profile.dev]\ndebug = false\n";
        for dependency in &package.dependencies {
            manifest += &self.table(dependency)?;
        }
        fs::write(folder.join("Cargo.toml"), manifest)?;
        Ok(folder)
    }

    fn table(&self, dependency: &Dependency) -> Result<String> {
        let Dependency { name, features, uses_default_features, .. } = dependency;
        let place = match (&dependency.path, &self.git_url) {
            (None, _) => format!("version = {}", json!(dependency.req)),
            (Some(_), None) => {
                format!("version = {}", json!(self.workspace.package(name)?.version))
            }
            (Some(_), Some(url)) => format!("git = {}", json!(url)),
        };
        let kind = dependency.kind.as_ref().map(|kind| format!("{kind}-")).unwrap_or_default();
        Ok(format!(
            "[{kind}dependencies.{name}]\n{place}\nfeatures = {}\ndefault-features = {uses_default_features}\n",
            json!(features)
        ))
    }

    /// Installs the command line, and gives its path.
    pub fn install(&self) -> Result<PathBuf> {
        let cli = self.workspace.package("lariat-cli")?;
        let mut install = self.cargo(&self.outside, "install --root .");
        match &self.git_url {
            Some(url) => install.args(["--git", url, &cli.name]),
            None => install.arg("--path").arg(format!("{}-{}", cli.name, cli.version)),
        };
        run(&mut install)?;
        Ok(self.outside.join("bin/lariat"))
    }

    /// Both sources share one target folder, so other people's crates are built once.
    pub fn cargo(&self, folder: &Path, args: &str) -> Command {
        let mut command = cargo(args);
        let target = self.workspace.target_directory.join("outside");
        command.current_dir(folder).env("CARGO_TARGET_DIR", target);
        command
    }
}

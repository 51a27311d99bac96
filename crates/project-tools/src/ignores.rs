//! `.gitignore` rules, whether or not the folder is a repository.

use std::ffi::OsStr;
use std::io::Read;
use std::path::Path;
use std::rc::Rc;

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use lariat_tools::provider_core::text_file::without_bom;

use crate::os;

pub(crate) const GITIGNORE: &str = ".gitignore";
const MAX_BYTES: u64 = 1 << 20;

/// The rules in force inside one directory, outermost first. Paths are absolute.
#[derive(Clone, Default)]
pub(crate) struct Ignores(Vec<Rc<Gitignore>>);

impl Ignores {
    /// The rules that `root` gets from the repository that it lies in, if any.
    pub(crate) fn above(root: &Path) -> Self {
        let top = root.ancestors().position(|dir| dir.join(".git").exists()).unwrap_or(0);
        let chain: Vec<_> = root.ancestors().take(top + 1).collect();
        let mut rules = Self::default();
        for (dir, child) in chain.iter().rev().zip(chain.iter().rev().skip(1)) {
            rules = rules.enter(dir);
            // The repository ignores the project folder itself. The user means to work there, so
            // the outer rules do not apply.
            if rules.ignores(child, true) {
                return Self::default();
            }
        }
        rules
    }

    /// These rules and those of `dir`.
    pub(crate) fn enter(&self, dir: &Path) -> Self {
        self.with(dir, &read(dir))
    }

    /// These rules and those in `text`, which is the `.gitignore` of `dir`.
    pub(crate) fn with(&self, dir: &Path, text: &[u8]) -> Self {
        let mut rules = self.clone();
        if !text.is_empty() {
            let mut builder = GitignoreBuilder::new(dir);
            for line in without_bom(&String::from_utf8_lossy(text)).lines() {
                // Skip an invalid pattern, as git does.
                builder.add_line(None, line).ok();
            }
            rules.0.extend(builder.build().map(Rc::new));
        }
        rules
    }

    /// Whether an entry of the directory is ignored.
    pub(crate) fn ignores(&self, path: &Path, is_dir: bool) -> bool {
        let mut matches = self.0.iter().rev().map(|rules| rules.matched(path, is_dir));
        matches.find(|matched| !matched.is_none()).is_some_and(|matched| matched.is_ignore())
    }

    /// The rules of the directory that holds `root/path`; `None` if that path is ignored.
    pub(crate) fn down_to(root: &Path, path: &Path) -> Option<Self> {
        let (mut rules, mut at) = (Self::above(root), root.to_owned());
        for name in path {
            rules = rules.enter(&at);
            at.push(name);
            if rules.ignores(&at, at.is_dir()) {
                return None;
            }
        }
        Some(rules)
    }
}

/// The `.gitignore` of `dir`. As in git, a link or a pipe of that name does not count.
pub(crate) fn read(dir: &Path) -> Vec<u8> {
    let mut text = Vec::new();
    if let Ok(file) = os::open_regular(&dir.join(GITIGNORE)) {
        file.take(MAX_BYTES).read_to_end(&mut text).ok();
    }
    text
}

/// Whether `name` is `.git`. Letter case is ignored, as some file systems ignore it.
pub(crate) fn is_git(name: &OsStr) -> bool {
    name.eq_ignore_ascii_case(".git")
}

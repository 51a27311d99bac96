use std::collections::BTreeMap;
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use lariat_project_tools::tools::{
    Answer, ApprovalDetails, Pending, Registry, Scheduler, ToolError,
};
use lariat_project_tools::{Change, Checkpoints, Project, Tool};
use serde_json::Value;
use tempfile::TempDir;

/// A project folder and a data directory, side by side in a directory of their own.
pub(crate) struct Folder {
    pub(crate) outside: TempDir,
    pub(crate) project: Project,
    pub(crate) checkpoints: Checkpoints,
    pub(crate) asked: Arc<Mutex<Vec<ApprovalDetails>>>,
}

impl Folder {
    pub(crate) fn with(files: &[(&str, &str)]) -> Self {
        let outside = tempfile::tempdir().unwrap();
        let root = outside.path().join("project");
        fs::create_dir(&root).unwrap();
        let checkpoints = Checkpoints::new(&root, outside.path().join("data")).unwrap();
        let project = Project::open(root).unwrap();
        let folder = Self { outside, project, checkpoints, asked: Arc::default() };
        files.iter().for_each(|(path, text)| folder.write(path, text));
        folder
    }

    pub(crate) fn path(&self, path: impl AsRef<Path>) -> PathBuf {
        self.project.folder().join(path)
    }

    pub(crate) fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) {
        let path = self.path(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    pub(crate) fn read(&self, path: &str) -> String {
        fs::read_to_string(self.path(path)).unwrap()
    }

    pub(crate) fn has(&self, path: &str) -> bool {
        self.path(path).symlink_metadata().is_ok()
    }

    pub(crate) fn sh(&self, line: &str) {
        let mut sh = Command::new("sh");
        // Run from a git hook, the tests' own git commands would find the developer's repository.
        sh.env_clear().env("PATH", std::env::var_os("PATH").unwrap());
        let ran = sh.args(["-ec", line]).current_dir(self.path("")).output().unwrap();
        assert!(ran.status.success(), "{line}: {}", String::from_utf8_lossy(&ran.stderr));
    }

    pub(crate) fn state(&self) -> State {
        state_of(self.project.folder())
    }

    pub(crate) fn store(&self) -> PathBuf {
        fs::read_dir(self.outside.path().join("data")).unwrap().next().unwrap().unwrap().path()
    }

    pub(crate) async fn take(&self) -> String {
        self.checkpoints.take("test").await.unwrap()
    }

    /// Restores a checkpoint, and gives the one that undoes that.
    pub(crate) async fn restore(&self, id: &str) -> String {
        self.checkpoints.restore(id).await.unwrap().undo
    }

    /// A scheduler that approves everything, and notes what it was asked.
    pub(crate) fn scheduler(&self, more: impl IntoIterator<Item = Tool>) -> Scheduler {
        let (registry, project, asked) = (Registry::new(), &self.project, self.asked.clone());
        let tools = [project.reading_tools(), project.editing_tools(), vec![project.shell_tool()]];
        for tool in tools.into_iter().flatten().chain(more) {
            registry.add(tool).unwrap();
        }
        let approver = move |request: Pending| {
            asked.lock().unwrap().extend(request.approval);
            async { Some(Answer::Once) }
        };
        Scheduler::new()
            .registry(registry)
            .approver(approver)
            .checkpointer(self.checkpoints.clone())
    }

    pub(crate) async fn call(&self, tool: &str, input: Value) -> Result<String, ToolError> {
        Ok(self.scheduler([]).call(tool, input).await?.output.to_text().into_owned())
    }

    pub(crate) async fn ok(&self, tool: &str, input: Value) -> String {
        self.call(tool, input).await.unwrap()
    }

    pub(crate) async fn refused(&self, tool: &str, input: Value, words: &str) {
        let error = self.call(tool, input.clone()).await.unwrap_err();
        assert!(error.message().contains(words), "{tool} {input:.200}: {error}");
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        fn open(dir: &Path) {
            fs::set_permissions(dir, Permissions::from_mode(0o700)).ok();
            let entries = fs::read_dir(dir).into_iter().flatten().flatten();
            entries.filter(|it| it.file_type().unwrap().is_dir()).for_each(|it| open(&it.path()));
        }
        open(self.project.folder());
    }
}

/// The type, mode and bytes of everything in a directory.
pub(crate) type State = BTreeMap<PathBuf, (u32, String)>;

pub(crate) fn state_of(root: &Path) -> State {
    let (mut state, mut dirs) = (State::new(), vec![root.to_owned()]);
    while let Some(dir) = dirs.pop() {
        for entry in fs::read_dir(dir).unwrap() {
            let path = entry.unwrap().path();
            let metadata = path.symlink_metadata().unwrap();
            let content = match metadata.file_type() {
                kind if kind.is_file() => fs::read(&path).unwrap().escape_ascii().to_string(),
                kind if kind.is_symlink() => format!("{:?}", path.read_link().unwrap()),
                _ => String::new(),
            };
            let name = path.strip_prefix(root).unwrap().to_owned();
            state.insert(name, (metadata.permissions().mode(), content));
            dirs.extend(metadata.is_dir().then_some(path));
        }
    }
    state
}

pub(crate) fn names(changes: &[Change]) -> Vec<String> {
    changes.iter().map(|change| format!("{:?} {}", change.kind, change.path)).collect()
}

pub(crate) async fn until(what: &str, condition: impl Fn() -> bool) {
    for _ in 0..6000 {
        if condition() {
            return;
        }
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    panic!("it never came about that {what}");
}

//! Works out what a restore does, before it does any of it.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};

use super::snapshot::{Entry, Kind, Snapshot, parents};
use super::store::{Record, Store};
use super::{Change, ChangeKind};
use crate::ErrorKind;
use crate::error::Fault;
use crate::ignores::{self, GITIGNORE, Ignores};

/// The state to go back to.
pub(super) struct Goal<'a> {
    root: &'a Path,
    pub(super) snapshot: Snapshot,
    /// The ignore rules at the time of the checkpoint, by the directory that they apply to.
    rules: HashMap<PathBuf, Ignores>,
}

#[derive(Default)]
pub(super) struct Plan {
    /// The paths to remove. A directory is removed only if it is empty by then.
    pub(super) remove: BTreeMap<PathBuf, Kind>,
    pub(super) write: BTreeMap<PathBuf, Entry>,
}

impl<'a> Goal<'a> {
    pub(super) fn load(
        root: &'a Path,
        store: &Store,
        record: &Record,
        later: &[Record],
    ) -> Result<Self, Fault> {
        let snapshot = store.load(record)?;
        let mut goal = Self { root, rules: saved_rules(root, store, &snapshot)?, snapshot };
        // The checkpoint does not hold an ignored file that a later call was the first to edit.
        // Take that file from the checkpoint of that call, so that restoring past several calls
        // undoes them all.
        let mut seen = HashSet::new();
        for record in later {
            if let Some(target) = record.target.as_deref()
                && seen.insert(target)
                && !goal.snapshot.kind(target).is_some_and(Kind::is_covered)
                && !goal.covers(target, false)
            {
                goal.adopt(target, &store.load(record)?);
            }
        }
        Ok(goal)
    }

    /// Copies `target` and its missing parents from a `later` snapshot into the goal.
    fn adopt(&mut self, target: &Path, later: &Snapshot) {
        let blocks = |kind: Kind| kind.has_content() || kind == Kind::Uncovered;
        let blocked = parents(target).any(|dir| self.snapshot.kind(dir).is_some_and(blocks));
        let is_dir = |snapshot: &Snapshot| snapshot.kind(target).is_some_and(Kind::is_dir);
        if blocked || is_dir(later) || is_dir(&self.snapshot) {
            return;
        }
        for path in parents(target).chain([target]) {
            let replaces = path == target || self.snapshot.kind(path).is_none();
            if let Some(entry) = later.0.get(path).filter(|_| replaces) {
                let kind = if entry.kind == Kind::Dir { Kind::IgnoredDir } else { entry.kind };
                self.snapshot.0.insert(path.to_owned(), Entry { kind, ..entry.clone() });
            }
        }
    }

    /// Whether the checkpoint would have held `path`, had it been there.
    pub(super) fn covers(&self, path: &Path, is_dir: bool) -> bool {
        let ignored = |step: &Path| {
            let rules = step.ancestors().skip(1).find_map(|dir| self.rules.get(dir));
            rules.is_some_and(|rules| rules.ignores(&self.root.join(step), is_dir || step != path))
        };
        self.snapshot.knows(path) && !parents(path).chain([path]).any(ignored)
    }

    /// Plans the steps from `now` to the goal. The scan for `now` must have pinned every path that
    /// the goal covers.
    pub(super) fn plan(&self, now: &Snapshot) -> Result<Plan, Fault> {
        let mut plan = Plan::default();
        for (path, wanted) in &self.snapshot.0 {
            let held = wanted.kind.has_content() || wanted.kind == Kind::Dir;
            if held && now.0.get(path) != Some(wanted) {
                plan.write.insert(path.clone(), wanted.clone());
            }
        }
        // An ignored directory is recreated only if a restored file needs it as a parent.
        let needed: BTreeSet<_> = plan.write.keys().flat_map(|path| parents(path)).collect();
        let missing = needed.into_iter().filter(|dir| !now.kind(dir).is_some_and(Kind::is_dir));
        let made: Vec<_> = missing.map(Path::to_owned).collect();
        for dir in made {
            let saved = self.snapshot.0.get(&dir).filter(|entry| entry.kind.is_dir());
            plan.write.insert(dir, Entry::new(Kind::Dir, saved.map_or(0o700, |dir| dir.mode)));
        }
        for (path, Entry { kind, .. }) in &now.0 {
            let must_remove = match (plan.write.get(path), self.snapshot.kind(path)) {
                _ if matches!(kind, Kind::Uncovered | Kind::Absent) => false,
                (Some(new), _) => new.kind.is_dir() != kind.is_dir(),
                (None, Some(wanted)) => wanted == Kind::Absent,
                (None, None) => kind.is_covered() && self.covers(path, kind.is_dir()),
            };
            if must_remove {
                plan.remove.insert(path.clone(), *kind);
            }
        }
        plan.check(now)?;
        Ok(plan)
    }
}

impl Plan {
    /// Fails if the plan would overwrite something that is not covered.
    fn check(&self, now: &Snapshot) -> Result<(), Fault> {
        for (path, new) in &self.write {
            let stays = |(at, entry): &(&PathBuf, &Entry)| match entry.kind {
                Kind::Absent => false,
                Kind::Uncovered => true,
                Kind::IgnoredDir => !new.kind.is_dir(),
                _ => *at != path && !self.remove.contains_key(*at),
            };
            let within = now.0.range(path.clone()..).take_while(|(at, _)| at.starts_with(path));
            let reach = if new.kind.is_dir() { 1 } else { usize::MAX };
            if let Some((obstacle, _)) = within.take(reach).find(stays) {
                let message = format!(
                    "nothing was restored: {path:?} cannot come back while {obstacle:?}, which \
                     checkpoints do not cover, is in the way; move that and try again"
                );
                return Err(Fault::new(ErrorKind::Conflict, message));
            }
        }
        Ok(())
    }

    pub(super) fn changes(&self, now: &Snapshot) -> Vec<Change> {
        let removed = self.remove.iter().filter(|(_, kind)| kind.has_content());
        let mut changes: Vec<_> =
            removed.map(|(path, _)| Change::new(path, ChangeKind::Deleted)).collect();
        for (path, _) in self.write.iter().filter(|(_, entry)| entry.kind.has_content()) {
            let kind = now.content(path).map_or(ChangeKind::Added, |_| ChangeKind::Modified);
            changes.push(Change::new(path, kind));
        }
        changes.sort_by(|a, b| a.path.cmp(&b.path));
        changes
    }
}

fn saved_rules(
    root: &Path,
    store: &Store,
    snapshot: &Snapshot,
) -> Result<HashMap<PathBuf, Ignores>, Fault> {
    let mut files: Vec<_> =
        snapshot.0.iter().filter(|(path, _)| path.ends_with(GITIGNORE)).collect();
    files.sort_by_key(|(path, _)| path.iter().count());
    let mut rules = HashMap::from([(PathBuf::new(), Ignores::above(root))]);
    let saved = files.iter().filter(|(_, entry)| entry.kind == Kind::File);
    let mut objects = store.git.read(saved.map(|(_, entry)| entry.blob.as_str()))?;
    for (path, entry) in files {
        let dir = path.parent().unwrap_or(path);
        let full: PathBuf = root.iter().chain(dir).collect();
        let mut text = Vec::new();
        match entry.kind {
            Kind::File => objects.copy(&entry.blob, &mut text)?,
            // This `.gitignore` ignores itself and so was not saved. Use the one on disk.
            Kind::Uncovered => text = ignores::read(&full),
            _ => {}
        }
        let outer = dir.ancestors().find_map(|dir| rules.get(dir)).cloned().unwrap_or_default();
        rules.insert(dir.to_owned(), outer.with(&full, &text));
    }
    Ok(rules)
}

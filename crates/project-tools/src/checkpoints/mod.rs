//! Snapshots of the folder that can be restored.
//!
//! A path is *covered* if a checkpoint saves its state. Ignored files, `.git`, special files and
//! very large files are not. The *target* of a call is its `path` argument. Targets are *pinned*,
//! which means that they are covered even if they are ignored.

mod apply;
mod arrivals;
mod cache;
mod content;
mod git;
mod listing;
mod plan;
mod preserve;
mod scan;
mod snapshot;
mod store;

use std::collections::{BTreeSet, HashSet};
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use lariat_tools::{Checkpointer, Tool, ToolError, async_trait};
use serde_json::Value;

use self::arrivals::Arrivals;
use self::cache::Cache;
pub use self::listing::{Change, ChangeKind, Checkpoint, Restored};
use self::plan::Goal;
use self::preserve::Vanished;
use self::scan::Scan;
use self::snapshot::{Entry, Kind, Snapshot};
use self::store::{Record, Store};
use crate::blocking::{StopSignal, blocking};
use crate::error::Fault;
use crate::{Error, ErrorKind, Project, paths};

type Condition = Arc<dyn Fn(&Tool, &Value) -> bool + Send + Sync>;

/// The checkpoints of one folder, in a git repository of their own. Cheap to clone.
///
/// Give it to a scheduler as its [`Checkpointer`]. Any number of clones and processes may share
/// the store, and any of these futures may be dropped.
///
/// # Storage
///
/// Each folder has a store, `checkpoints-HASH`, in the data directory, so a folder that is moved
/// starts a new store. Only its owner can read it. It holds `format.json` and a bare git
/// repository, which uses SHA-1 and plain reference files whatever git's defaults are. A store of a
/// newer format is refused. Processes share a store under a lock that is released when its holder
/// exits.
///
/// Git is given no work tree, user configuration or `GIT_*` variable. The user's repository, index,
/// hooks, attributes and filters therefore have no effect, and are never changed.
#[derive(Clone)]
pub struct Checkpoints {
    project: Project,
    data_dir: Arc<Path>,
    store_dir: Arc<Path>,
    condition: Option<Condition>,
    size_limit: u64,
}

impl Checkpoints {
    /// The checkpoints of `folder`, kept under `data_dir`, which many folders may share.
    /// Nothing is written until the first one is taken.
    pub fn new(folder: impl AsRef<Path>, data_dir: impl AsRef<Path>) -> Result<Self, Error> {
        let (project, given) = (Project::open(folder)?, data_dir.as_ref());
        let data_dir =
            std::path::absolute(given).map_err(Fault::io("keep checkpoints in", given))?;
        let name = format!("checkpoints-{:016x}", snapshot::stable_hash(project.folder()));
        let (store_dir, data_dir) = (data_dir.join(name).into(), data_dir.into());
        Ok(Self { project, data_dir, store_dir, condition: None, size_limit: 2 << 30 })
    }

    /// Takes a checkpoint only before the destructive calls that meet `condition`.
    #[must_use]
    pub fn only_if(
        self,
        condition: impl Fn(&Tool, &Value) -> bool + Send + Sync + 'static,
    ) -> Self {
        Self { condition: Some(Arc::new(condition)), ..self }
    }

    /// The most bytes that the covered files may have together. 2 GiB by default. Past it, files
    /// of over a sixteenth of it and over 1 MiB are left out and named, the largest first. If that
    /// is not enough, the checkpoint fails.
    #[must_use]
    pub fn size_limit(self, bytes: u64) -> Self {
        Self { size_limit: bytes, ..self }
    }

    /// Takes a checkpoint now, with `label` as its tool, and gives its id.
    pub async fn take(&self, label: &str) -> Result<String, Error> {
        Ok(self.take_for(label.to_owned(), None).await?)
    }

    /// The checkpoints, newest first.
    pub async fn list(&self) -> Result<Vec<Checkpoint>, Error> {
        self.with_records(|this, store, records, stop| {
            let Some(last) = records.last() else { return Ok(Vec::new()) };
            let mut now = this.scan(store, targets(&records), stop)?;
            content::hash_only(&mut now, store)?;
            let latest = store.load(last)?.changes_to(&now.snapshot);
            let changes = store.changes()?.into_iter().skip(1).chain([latest]);
            let describe = |(record, files): (Record, _)| Checkpoint {
                id: record.id,
                time: record.time,
                tool: record.tool,
                files,
                too_large: record.too_large,
            };
            let mut list: Vec<_> = records.into_iter().zip(changes).map(describe).collect();
            list.reverse();
            if let Some(Checkpoint { too_large, .. }) = list.first_mut() {
                too_large.extend(now.too_large);
                too_large.sort();
                too_large.dedup();
            }
            Ok(list)
        })
        .await
        .map(Option::unwrap_or_default)
    }

    /// Puts the folder back as it was at a checkpoint. It first takes a checkpoint that undoes the
    /// restore. Once it has begun to change files it finishes, even if the future is dropped.
    ///
    /// It [keeps](Restored::kept) any file that may be the only copy of one that is not covered:
    ///
    /// - An ignored file that was moved. If `app/data/` is ignored and the agent runs
    ///   `mv app service`, a restore brings back `app` and leaves `service/data/`.
    /// - A file that was moved in from an ignored place, or from outside the folder.
    /// - If an ignored file has vanished without a trace, every new file that a command made, since
    ///   any of them could be a copy or an archive of it.
    ///
    /// A file is left alone if it was ignored at the checkpoint, or if it is ignored now and the
    /// checkpoint did not cover it. If something that is not covered is in the way of a file that
    /// must come back, the error names it and nothing changes.
    pub async fn restore(&self, id: &str) -> Result<Restored, Error> {
        let wanted = id.trim().to_ascii_lowercase();
        let restored = self.with_records(move |this, store, records, stop| {
            let from = records.iter().position(|record| record.id == wanted);
            let Some([record, later @ ..]) = from.and_then(|from| records.get(from..)) else {
                return Ok(None);
            };
            this.restore_record(store, &records, record, later, stop).map(Some)
        });
        restored.await?.flatten().ok_or_else(|| {
            let folder = self.project.folder();
            let message = format!("{folder:?} has no checkpoint {id:?}; list them to see the ids");
            Error::new(ErrorKind::InvalidRequest, message)
        })
    }

    /// Removes the checkpoints that are older than `max_age` or not among the newest `keep`,
    /// frees their space, and says how many they were.
    pub async fn expire(&self, keep: usize, max_age: Duration) -> Result<usize, Error> {
        self.with_records(move |_, store, records, _| {
            let oldest = UNIX_EPOCH.elapsed().unwrap_or_default().saturating_sub(max_age);
            let young = records.iter().rev().take_while(|record| record.since_epoch > oldest);
            let (old, kept) = records.split_at(records.len() - young.take(keep).count());
            if !old.is_empty() {
                let newest = kept.last().map(|record| store.load(record)).transpose()?;
                Cache::load(store).retain_only(&newest.unwrap_or_default()).save(store)?;
                store.remove(old)?;
            }
            Ok(old.len())
        })
        .await
        .map(Option::unwrap_or_default)
    }

    async fn take_for(&self, tool: String, path: Option<String>) -> Result<String, Fault> {
        let this = self.clone();
        blocking(move |stop| {
            let root = this.project.folder();
            let store = Store::open(&this.store_dir, root, stop)?;
            // A path that does not resolve is not one that a file tool writes to.
            let target = path.and_then(|path| paths::resolve(root, &path).ok());
            let target = target.filter(|target| !root.join(target).is_dir());
            if let Some(full) = target.as_ref().map(|target| root.join(target))
                && this.excluded(&store).iter().any(|excluded| full.starts_with(excluded))
            {
                let message = format!("{full:?} is in the data directory, which is never saved");
                return Err(Fault::new(ErrorKind::Conflict, message));
            }
            let records = store.records()?;
            let mut pinned = targets(&records);
            pinned.extend(target.as_deref());
            let mut now = this.scan(&store, pinned, stop)?;
            content::save(&mut now, &store)?;
            stop.check()?;
            arrivals(&store, &records, &now).save(&store)?;
            store.commit(records.last(), &now.snapshot, &tool, target.as_deref(), &now.too_large)
        })
        .await
    }

    /// Restores `record`, which the `later` ones follow in `records`.
    fn restore_record(
        &self,
        store: &Store,
        records: &[Record],
        record: &Record,
        later: &[Record],
        stop: &StopSignal,
    ) -> Result<Restored, Fault> {
        let (root, targets) = (self.project.folder(), targets(records));
        let goal = Goal::load(root, store, record, later)?;
        // All that the restore may overwrite is saved, even what has come to be ignored.
        let covered = goal.snapshot.0.iter().filter(|(_, entry)| entry.kind.is_covered());
        let pinned = covered.map(|(path, _)| path.as_path()).chain(targets.iter().copied());
        let mut now = self.scan(store, pinned.collect(), stop)?;
        content::save(&mut now, store)?;

        let arrivals = arrivals(store, records, &now);
        let moved_in = now
            .contents
            .iter()
            .filter(|file| file.id.is_some_and(|id| arrivals.came_after(&id, record)));
        let moved_in: HashSet<_> = moved_in.map(|file| file.path.as_path()).collect();
        let (mut changeable, mut kept) = (now.snapshot.clone(), now.too_large.clone());
        let was_moved_in = |path: &Path| moved_in.contains(path);
        let vanished = Vanished::between(&goal.snapshot, &now.snapshot);
        // A store without a record of arrivals was written by an older release, which did not keep
        // possible copies. Its restores behave as they did then.
        let copies = if Arrivals::are_recorded(store) {
            vanished.possible_copies(&now.snapshot, later.iter().rev().map(|it| store.load(it)))?
        } else {
            Snapshot::default()
        };
        for path in
            preserve::files_to_keep(&vanished, &now.snapshot, &targets, &copies, was_moved_in)
        {
            // Mark the file as uncovered, so that the plan neither removes nor overwrites it.
            changeable.0.insert(path.to_owned(), Entry::new(Kind::Uncovered, 0));
            if goal.covers(path, false) {
                kept.push(paths::display_path(path));
            }
        }
        let plan = goal.plan(&changeable)?;

        stop.check()?;
        arrivals.save(store)?;
        let undo = store.commit(
            records.last(),
            &now.snapshot,
            Checkpoint::RESTORE,
            None,
            &now.too_large,
        )?;
        apply::apply(root, &store.git, &plan).map_err(|cause| {
            cause.and(&format!("the restore is incomplete, and restoring {undo} undoes it"))
        })?;
        Ok(Restored { undo, files: plan.changes(&changeable), kept })
    }

    fn scan<'a>(
        &'a self,
        store: &Store,
        pinned: BTreeSet<&Path>,
        stop: &'a StopSignal,
    ) -> Result<Scan<'a>, Fault> {
        scan::scan(self.project.folder(), &self.excluded(store), self.size_limit, pinned, stop)
    }

    /// Does `work` under the lock, or gives `None` if there is no store yet.
    async fn with_records<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Self, &Store, Vec<Record>, &StopSignal) -> Result<T, Fault> + Send + 'static,
    ) -> Result<Option<T>, Error> {
        let this = self.clone();
        blocking(move |stop| {
            if !this.store_dir.try_exists().map_err(Fault::io("open", &this.store_dir))? {
                return Ok(None);
            }
            let store = Store::open(&this.store_dir, this.project.folder(), stop)?;
            work(&this, &store, store.records()?, stop).map(Some)
        })
        .await
        .map_err(Error::from)
    }

    /// The data directory and the store, if they lie inside the folder. Checkpoints leave them out.
    fn excluded(&self, store: &Store) -> Vec<PathBuf> {
        let root = self.project.folder();
        let own = self.data_dir.canonicalize().into_iter().chain([store.dir.clone()]);
        own.filter(|dir| dir != root && dir.starts_with(root)).collect()
    }
}

fn arrivals(store: &Store, records: &[Record], now: &Scan<'_>) -> Arrivals {
    Arrivals::update(store, records, now.contents.iter().filter_map(|file| file.id))
}

/// The paths that calls have named. Each stays covered while its checkpoint is kept.
fn targets(records: &[Record]) -> BTreeSet<&Path> {
    records.iter().filter_map(|record| record.target.as_deref()).collect()
}

#[async_trait]
impl Checkpointer for Checkpoints {
    async fn checkpoint(&self, tool: &Tool, input: &Value) -> Result<(), ToolError> {
        if self.condition.as_ref().is_none_or(|condition| condition(tool, input)) {
            let path = input.get("path").and_then(Value::as_str).map(str::to_owned);
            self.take_for(tool.name().to_owned(), path).await?;
        }
        Ok(())
    }
}

impl fmt::Debug for Checkpoints {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Checkpoints")
            .field("folder", &self.project.folder())
            .field("store", &self.store_dir)
            .finish_non_exhaustive()
    }
}

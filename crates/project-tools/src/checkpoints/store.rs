//! One folder's checkpoints on disk: a lock, a format file and a bare repository with one
//! parentless commit for each checkpoint.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, UNIX_EPOCH};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Change;
use super::git::Git;
use super::snapshot::{self, Entry, Snapshot};
use crate::blocking::StopSignal;
use crate::error::Fault;
use crate::{ErrorKind, os};

const FORMAT: u64 = 1;
const FORMAT_FILE: &str = "format.json";
const ID_LEN: usize = 10;
const LOCK_WAIT: Duration = Duration::from_secs(600);
/// How far a file's timestamp can lag behind the system clock. The kernel stamps files with a clock
/// that advances only at each timer tick.
const FILE_CLOCK_LAG: Duration = Duration::from_millis(20);
/// With `--done`, input that is cut short changes no reference.
pub(super) const IMPORT: [&str; 4] = ["fast-import", "--quiet", "--done", "--depth=0"];

/// The first line of a commit's message. The body is what changed since the checkpoint before.
#[derive(Serialize, Deserialize)]
struct Subject {
    number: u64,
    tool: String,
    millis: u64,
    target: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    too_large: Vec<String>,
}

pub(super) struct Record {
    pub(super) id: String,
    pub(super) time: String,
    pub(super) since_epoch: Duration,
    pub(super) tool: String,
    /// The path that the call named.
    pub(super) target: Option<PathBuf>,
    /// The files that were left out for their size, for display.
    pub(super) too_large: Vec<String>,
    pub(super) number: u64,
}

impl Record {
    pub(super) fn number_after(last: Option<&Self>) -> u64 {
        last.map_or(1, |last| last.number.saturating_add(1))
    }

    fn reference(&self) -> String {
        reference(self.number)
    }
}

fn reference(number: u64) -> String {
    format!("refs/checkpoints/{number:012}")
}

/// The store, locked until this is dropped. The system frees the lock of a process that dies.
pub(super) struct Store {
    pub(super) dir: PathBuf,
    pub(super) git: Git,
    _lock: File,
}

impl Store {
    pub(super) fn open(dir: &Path, folder: &Path, stop: &StopSignal) -> Result<Self, Fault> {
        os::create_private_dir(dir).map_err(Fault::io("create the checkpoint store", dir))?;
        let dir = fs::canonicalize(dir)?;
        let append = |path: &Path| {
            let mut options = File::options();
            options.create(true).truncate(false).write(true).append(cfg!(unix));
            options.open(path).map_err(Fault::io("open", path))
        };
        let lock = append(&dir.join("lock"))?;
        wait_for(&lock, &dir, stop)?;
        // On Unix the lock file doubles as git's stderr. Git thereby inherits the lock, so if
        // Lariat is killed, the store stays locked until git has exited too.
        let log_path = dir.join(if cfg!(unix) { "lock" } else { "log" });
        let log = if cfg!(unix) { lock.try_clone()? } else { append(&log_path)? };
        let store = Self { git: Git::new(&dir, log, log_path), dir, _lock: lock };
        let exists = store.check_format()?;
        store.clear_leftovers();
        if !exists {
            store.git.run(&["init", "--quiet", "--bare", "--template="])?;
            // Keep the store out of version control, in case it lies inside a project.
            store.write(".gitignore", b"*\n")?;
            let format = json!({ "format": FORMAT, "folder": folder.to_string_lossy() });
            store.write(FORMAT_FILE, format!("{format}\n").as_bytes())?;
        }
        Ok(store)
    }

    /// Whether the store has been set up.
    fn check_format(&self) -> Result<bool, Fault> {
        let path = self.dir.join(FORMAT_FILE);
        let bytes = match fs::read(&path) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(false),
            read => read.map_err(Fault::io("read", &path))?,
        };
        let json: Value = serde_json::from_slice(&bytes).unwrap_or_default();
        match json.get("format").and_then(Value::as_u64) {
            Some(FORMAT) => Ok(true),
            Some(newer) if newer > FORMAT => Err(Fault::new(
                ErrorKind::Storage,
                format!(
                    "the checkpoints in {:?} have format {newer}, and this release reads format \
                     {FORMAT}; upgrade Lariat",
                    self.dir
                ),
            )),
            _ => Err(self.git.damaged(&format!("{FORMAT_FILE} names no format"))),
        }
    }

    /// Removes what a killed git left behind. No other is running, since we hold the lock.
    fn clear_leftovers(&self) {
        for dir in ["", "git", "git/refs/checkpoints", "git/objects/pack"] {
            for entry in fs::read_dir(self.dir.join(dir)).into_iter().flatten().flatten() {
                let name = entry.file_name().to_string_lossy().into_owned();
                let starts = ["tmp_", ".tmp-", "fast_import_crash", os::TEMP_PREFIX];
                if [".lock", ".keep", ".new"].iter().any(|end| name.ends_with(end))
                    || starts.iter().any(|start| name.starts_with(start))
                {
                    fs::remove_file(entry.path()).ok();
                }
            }
        }
    }

    /// Writes one of the store's own files, whole or not at all.
    pub(super) fn write(&self, name: &str, bytes: &[u8]) -> Result<(), Fault> {
        let path = self.dir.join(name);
        let write = || {
            let mut temp = os::temp_beside(&path, true)?;
            temp.write_all(bytes)?;
            temp.as_file().sync_all()?;
            temp.persist(&path)?;
            Ok(())
        };
        write().map_err(Fault::io("write", &path))
    }

    /// The checkpoints, oldest first.
    pub(super) fn records(&self) -> Result<Vec<Record>, Fault> {
        let format = "%(objectname) %(committerdate:format:%Y-%m-%dT%H:%M:%SZ) %(subject)";
        self.each_commit(format, |line| {
            let mut fields = line.splitn(3, ' ');
            let (id, time) = (fields.next()?.get(..ID_LEN)?.into(), fields.next()?.into());
            let Subject { number, tool, millis, target, too_large } =
                serde_json::from_str(fields.next()?).ok()?;
            let target = target.as_deref().map(snapshot::decode);
            Some(Record {
                id,
                time,
                since_epoch: Duration::from_millis(millis),
                tool,
                target,
                too_large,
                number,
            })
        })
    }

    /// For each checkpoint, oldest first, what changed since the one before.
    pub(super) fn changes(&self) -> Result<Vec<Vec<Change>>, Fault> {
        self.each_commit("%(body)", |line| serde_json::from_str(line).ok())
    }

    fn each_commit<T>(
        &self,
        format: &str,
        parse: impl Fn(&str) -> Option<T>,
    ) -> Result<Vec<T>, Fault> {
        let format = format!("--format={format}");
        let lines = self.git.run(&["for-each-ref", &format, "refs/checkpoints"])?;
        let parsed: Option<_> = lines.lines().filter(|line| !line.is_empty()).map(parse).collect();
        parsed.ok_or_else(|| self.git.damaged("a checkpoint's description is unreadable"))
    }

    pub(super) fn load(&self, record: &Record) -> Result<Snapshot, Fault> {
        let lines = self.git.run(&["ls-tree", "-r", &record.reference()])?;
        let entries = lines.lines().map(|line| {
            let (object, name) = line.split_once('\t')?;
            Entry::from_name(name, object.rsplit_once(' ')?.1)
        });
        let entries: Option<_> = entries.collect();
        entries.map(Snapshot).ok_or_else(|| self.git.damaged("a list of files is unreadable"))
    }

    /// Makes `snapshot` the checkpoint after `last`, and gives its id.
    pub(super) fn commit(
        &self,
        last: Option<&Record>,
        snapshot: &Snapshot,
        tool: &str,
        target: Option<&Path>,
        too_large: &[String],
    ) -> Result<String, Fault> {
        let changes = match last {
            Some(last) => self.load(last)?.changes_to(snapshot),
            None => Vec::new(),
        };
        let (now, began) = (UNIX_EPOCH.elapsed().unwrap_or_default(), Instant::now());
        let subject = Subject {
            number: Record::number_after(last),
            tool: tool.to_owned(),
            millis: now.as_millis().try_into().unwrap_or(u64::MAX),
            target: target.map(snapshot::encode),
            too_large: too_large.to_vec(),
        };
        let message = format!("{}\n\n{}\n", json!(subject), json!(changes));
        let mut import = self.git.start(&IMPORT)?;
        import.send(format!(
            "blob\nmark :1\ndata 0\ncommit {}\nmark :2\ncommitter Lariat <> {} +0000\ndata {}\n{message}",
            reference(subject.number),
            now.as_secs(),
            message.len(),
        ))?;
        for (path, entry) in &snapshot.0 {
            let blob = if entry.kind.has_content() { &entry.blob } else { ":1" };
            import.send(format!("M 100644 {blob} {}\n", entry.name(path)))?;
        }
        import.send("\nget-mark :2\ndone\n")?;
        let id = import.finish()?.get(..ID_LEN).map(str::to_owned);
        // Wait out the clock's lag, or a file that is created next could seem older than this
        // checkpoint, and so count as moved in.
        std::thread::sleep(FILE_CLOCK_LAG.saturating_sub(began.elapsed()));
        id.ok_or_else(|| self.git.damaged("git named no commit"))
    }

    /// Removes checkpoints, and all content that no other one holds.
    pub(super) fn remove(&self, records: &[Record]) -> Result<(), Fault> {
        let mut update = self.git.start(&["update-ref", "--stdin"])?;
        for record in records {
            update.send(format!("delete {}\n", record.reference()))?;
        }
        update.finish()?;
        self.git.run(&["repack", "-a", "-d", "-q", "-n", "--no-write-bitmap-index"])?;
        self.git.run(&["prune", "--expire=now"])?;
        Ok(())
    }
}

fn wait_for(lock: &File, dir: &Path, stop: &StopSignal) -> Result<(), Fault> {
    let since = Instant::now();
    loop {
        match lock.try_lock() {
            Ok(()) => return Ok(()),
            Err(TryLockError::Error(cause)) => {
                return Err(Fault::io("lock", dir)(cause));
            }
            Err(TryLockError::WouldBlock) if since.elapsed() > LOCK_WAIT => {
                let message = format!(
                    "another process has held the checkpoints in {dir:?} for {LOCK_WAIT:?}; end it \
                     or try again"
                );
                return Err(Fault::new(ErrorKind::Storage, message));
            }
            Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(10)),
        }
        stop.check()?;
    }
}

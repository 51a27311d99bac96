//! What differs between Unix and Windows about files.

use std::fs::{self, File, Metadata};
use std::io;
use std::path::Path;

use tempfile::NamedTempFile;

pub(crate) use imp::*;

/// Opens a regular file. Links, pipes and devices are refused, since they lead elsewhere or block.
pub(crate) fn open_regular(path: &Path) -> io::Result<File> {
    let plain = |metadata: Metadata| match metadata.is_file() {
        true => Ok(()),
        false => Err(io::Error::other("it is not a plain file")),
    };
    // Check before opening, because opening a pipe or a device has side effects. Check again
    // afterwards, in case the file was replaced in between.
    plain(fs::symlink_metadata(path)?)?;
    let file = nonblocking_nofollow(File::options().read(true)).open(path)?;
    plain(file.metadata()?)?;
    Ok(file)
}

/// A file that can be renamed to `path`. With `private`, only its owner can read it.
pub(crate) fn temp_beside(path: &Path, private: bool) -> io::Result<NamedTempFile> {
    let mut builder = tempfile::Builder::new();
    if let Some(permissions) = creation_permissions(private) {
        builder.permissions(permissions);
    }
    builder.prefix(TEMP_PREFIX).tempfile_in(path.parent().unwrap_or(path))
}

pub(crate) const TEMP_PREFIX: &str = ".lariat-tmp";

/// What identifies one version of a file. Both fields are 0 on Windows.
pub(crate) struct Identity {
    pub(crate) inode: u64,
    /// The ctime in nanoseconds. Unlike the modification time, no program can set it back.
    pub(crate) changed: i128,
}

#[cfg(unix)]
mod imp {
    use std::ffi::OsString;
    use std::fs::{self, DirBuilder, File, Metadata, OpenOptions, Permissions};
    use std::io;
    use std::os::unix::ffi::OsStringExt;
    use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt};
    use std::path::{Path, PathBuf};

    use rustix::fs::OFlags;

    pub(super) fn nonblocking_nofollow(options: &mut OpenOptions) -> &mut OpenOptions {
        options.custom_flags((OFlags::NONBLOCK | OFlags::NOFOLLOW).bits().cast_signed())
    }

    pub(super) fn creation_permissions(private: bool) -> Option<Permissions> {
        Some(Permissions::from_mode(if private { 0o600 } else { 0o666 }))
    }

    pub(crate) fn create_private_dir(path: &Path) -> io::Result<()> {
        DirBuilder::new().recursive(true).mode(0o700).create(path)
    }

    pub(crate) fn mode(metadata: &Metadata) -> u32 {
        metadata.mode() & 0o7777
    }

    pub(crate) fn set_mode(path: &Path, mode: u32) -> io::Result<()> {
        fs::set_permissions(path, Permissions::from_mode(mode))
    }

    /// Gives `file` the owner of `old`. Only root may change an owner, so a failure is ignored, as
    /// editors ignore it.
    pub(crate) fn keep_owner(file: &File, old: &Metadata) {
        std::os::unix::fs::fchown(file, Some(old.uid()), Some(old.gid())).ok();
    }

    pub(crate) fn identity(metadata: &Metadata) -> super::Identity {
        let nanos = i128::from(metadata.ctime()) * 1_000_000_000;
        super::Identity {
            inode: metadata.ino(),
            changed: nanos + i128::from(metadata.ctime_nsec()),
        }
    }

    pub(crate) fn symlink(target: &Path, link: &Path) -> io::Result<()> {
        std::os::unix::fs::symlink(target, link)
    }

    pub(crate) fn path_from(bytes: Vec<u8>) -> PathBuf {
        OsString::from_vec(bytes).into()
    }
}

#[cfg(windows)]
mod imp {
    use std::fs::{self, File, Metadata, OpenOptions, Permissions};
    use std::io;
    use std::os::windows::fs::{symlink_dir, symlink_file};
    use std::path::{Path, PathBuf};

    pub(super) fn nonblocking_nofollow(options: &mut OpenOptions) -> &mut OpenOptions {
        options
    }

    pub(super) fn creation_permissions(_private: bool) -> Option<Permissions> {
        None
    }

    pub(crate) fn create_private_dir(path: &Path) -> io::Result<()> {
        fs::create_dir_all(path)
    }

    pub(crate) fn mode(metadata: &Metadata) -> u32 {
        if metadata.permissions().readonly() { 0o555 } else { 0o755 }
    }

    pub(crate) fn set_mode(path: &Path, mode: u32) -> io::Result<()> {
        let mut permissions = fs::metadata(path)?.permissions();
        permissions.set_readonly(mode & 0o200 == 0);
        fs::set_permissions(path, permissions)
    }

    pub(crate) fn keep_owner(_file: &File, _old: &Metadata) {}

    pub(crate) fn identity(_metadata: &Metadata) -> super::Identity {
        super::Identity { inode: 0, changed: 0 }
    }

    pub(crate) fn symlink(target: &Path, link: &Path) -> io::Result<()> {
        match link.with_file_name(target).is_dir() {
            true => symlink_dir(target, link),
            false => symlink_file(target, link),
        }
    }

    pub(crate) fn path_from(bytes: Vec<u8>) -> PathBuf {
        String::from_utf8_lossy(&bytes).into_owned().into()
    }
}

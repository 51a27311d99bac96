//! Which folders' configs the user has trusted.
//!
//! Each is a file in the data folder, named by a hash of the folder's path, that holds a hash of
//! the config. Any change to the config, by a pull or by the model, takes the trust away.

use std::path::PathBuf;
use std::{fs, io};

use console::Style;

use crate::exit::{Failure, Result};
use crate::folders::{self, FOLDER_CONFIG, hash};
use crate::keyboard::{self, Typed};
use crate::terminal;

/// Whether the folder's config is trusted, asking if there is someone to ask. `privileges` has a line
/// for each thing that it would let happen.
pub(crate) async fn confirm(config: &str, privileges: &[String]) -> Result<bool> {
    if is_granted(config)? {
        return Ok(true);
    }
    if terminal::is_interactive() {
        show(
            &format!("This folder's {FOLDER_CONFIG} is new or has changed. It wants to:"),
            privileges,
        );
        let Typed::Line(answer) = keyboard::ask("Trust it? [y/N]: ").await? else {
            return Err(Failure::cancelled());
        };
        if matches!(answer.to_lowercase().as_str(), "y" | "yes") {
            return grant(config).map(|()| true);
        }
    }
    terminal::warn(format!(
        "{FOLDER_CONFIG} is not trusted, so its tools, MCP servers, `allow`, `pass_env` and hosted providers' options and tools are left out; read it, then run `lariat trust`"
    ));
    Ok(false)
}

pub(crate) fn show(heading: &str, privileges: &[String]) {
    terminal::line(Style::new().bold(), heading);
    for power in privileges {
        terminal::line(Style::new(), format!("- {power}"));
    }
}

fn is_granted(config: &str) -> Result<bool> {
    Ok(fs::read_to_string(record()?).is_ok_and(|trusted| trusted == hash(config.as_bytes())))
}

pub(crate) fn grant(config: &str) -> Result<()> {
    let record = record()?;
    let made = record.parent().map_or(Ok(()), fs::create_dir_all);
    made.and_then(|()| fs::write(&record, hash(config.as_bytes())))
        .map_err(|cause| Failure::unwritable(&record, cause))
}

pub(crate) fn revoke() -> Result<()> {
    let record = record()?;
    match fs::remove_file(&record) {
        Err(cause) if cause.kind() != io::ErrorKind::NotFound => {
            Err(Failure::unwritable(&record, cause))
        }
        _ => Ok(()),
    }
}

fn record() -> Result<PathBuf> {
    Ok(folders::data()?.join("trusted").join(folders::current_key()?))
}

//! Which stored conversation `--continue` or `--resume` means.

use console::Style;

use super::archive::{Archive, Listed};
use crate::exit::{Failure, Result};
use crate::keyboard::{self, Typed};
use crate::terminal;

const OFFERED: usize = 20;

pub(super) async fn last(archive: &Archive) -> Result<String> {
    Ok(recent(archive, 1).await?.swap_remove(0).id)
}

pub(super) async fn pick(archive: &Archive) -> Result<String> {
    let offered = recent(archive, OFFERED).await?;
    for (number, listed) in (1..).zip(&offered) {
        terminal::line(Style::new(), format!("{number:>2}  {}", listed.describe()));
    }
    if offered.len() == OFFERED {
        terminal::note("`lariat conversations` lists the older ones too");
    }
    if !terminal::is_interactive() {
        return Err(Failure::usage("there is no terminal to ask at; write --resume ID"));
    }
    loop {
        let Typed::Line(answer) = keyboard::ask("Which one? [1]: ").await? else {
            return Err(Failure::cancelled());
        };
        let number = if answer.is_empty() { Some(1) } else { answer.parse::<usize>().ok() };
        // Treat an answer of under four characters as a mistyped number, even if an id begins with
        // it.
        match number.and_then(|number| offered.get(number.checked_sub(1)?)) {
            Some(listed) => return Ok(listed.id.clone()),
            None if answer.len() < 4 => {
                terminal::error(format!("type a number from 1 to {}, or an id", offered.len()));
            }
            None => match archive.find(&answer).await {
                Ok(id) => return Ok(id),
                Err(failure) => terminal::error(failure.error),
            },
        }
    }
}

/// The most recent conversations. Having none is an error.
async fn recent(archive: &Archive, limit: usize) -> Result<Vec<Listed>> {
    let listed = archive.list(limit).await?;
    if listed.is_empty() {
        return Err(Failure::usage("this folder has no conversation to go on with"));
    }
    Ok(listed)
}

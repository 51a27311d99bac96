//! `lariat trust`.

use std::path::Path;

use crate::config::Config;
use crate::exit::{Result, Status};
use crate::folders::FOLDER_CONFIG;
use crate::{consent, terminal};

pub(crate) fn trust(revoke: bool) -> Result<Status> {
    if revoke {
        consent::revoke()?;
        terminal::note(format!("{FOLDER_CONFIG} is not trusted"));
    } else {
        let request = Config::default().read(Path::new(FOLDER_CONFIG))?;
        consent::grant(&request.text)?;
        consent::show(
            &format!("{FOLDER_CONFIG} is trusted until it changes."),
            &request.privileges.describe(),
        );
    }
    Ok(Status::Completed)
}

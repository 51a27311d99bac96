//! The user's message, from the arguments, stdin and files.

use std::io;
use std::path::{Path, PathBuf};

use lariat_agent_loop::provider_core::text_file::without_bom;
use lariat_agent_loop::{File, Message};

use crate::exit::{Failure, Result};
use crate::{input, media, stdin};

pub(crate) async fn message(prompt: &str, paths: &[PathBuf]) -> Result<Message> {
    let from_stdin = paths.iter().filter(|path| stdin::is_named(path)).count();
    if from_stdin + usize::from(prompt == stdin::NAME) > 1 {
        return Err(Failure::usage("stdin can be read only once, so write - in one place"));
    }
    let text = match prompt {
        stdin::NAME => String::from_utf8(stdin::read_all().await?)
            .map_err(|_| stdin::unreadable("it is not UTF-8 text"))?,
        text => text.to_owned(),
    };
    let text = without_bom(&text).trim_end();
    if text.is_empty() {
        return Err(Failure::usage("the prompt is empty"));
    }
    Ok(files(paths).await?.into_iter().fold(Message::user(text), Message::with))
}

pub(crate) async fn files(paths: &[PathBuf]) -> Result<Vec<File>> {
    let mut files = Vec::new();
    for path in paths {
        files.push(if stdin::is_named(path) {
            match stdin::read_all().await? {
                bytes if bytes.is_empty() => return Err(stdin::unreadable("it is empty")),
                bytes => file(Path::new("stdin"), bytes).map_err(stdin::unreadable)?,
            }
        } else {
            let file = input::read_file(path).and_then(|bytes| file(path, bytes));
            file.map_err(|cause| Failure::unreadable(path, cause))?
        });
    }
    Ok(files)
}

fn file(path: &Path, bytes: Vec<u8>) -> io::Result<File> {
    let by_name = media::type_of(&path.extension().unwrap_or_default().to_string_lossy());
    let media_type = match by_name.or_else(|| media::type_of(infer::get(&bytes)?.extension())) {
        Some("application/pdf") => "application/pdf",
        // Every provider takes plain text, and few take its subtypes.
        _ if std::str::from_utf8(&bytes).is_ok() => "text/plain",
        Some(media_type) if !media_type.starts_with("text/") => media_type,
        _ => {
            return Err(io::Error::other(format!(
                "it is not UTF-8 text, nor media with one of these endings: {}",
                media::endings()
            )));
        }
    };
    Ok(File::from_bytes(media_type, bytes)
        .with_filename(path.file_name().unwrap_or_default().to_string_lossy()))
}

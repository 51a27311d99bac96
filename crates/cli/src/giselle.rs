//! Fetches the files that a Giselle agent made.

use std::collections::HashSet;
use std::path::Path;

use lariat_agent_loop::{Artifact, Error, File, RunResult};
use lariat_giselle::GiselleArtifact;
use sha2::{Digest, Sha256};

use crate::providers::Providers;
use crate::{media, terminal};

/// Turns the files that an agent left in its sandbox into artifacts. Every turn lists all the
/// files of its chat, so this remembers which it has given already.
#[derive(Default)]
pub(crate) struct SandboxFiles {
    /// The address of each file, with a hash of what it held.
    seen: HashSet<(String, Vec<u8>)>,
}

impl SandboxFiles {
    /// The files that are new or have changed. Without `download`, or if that fails, an artifact
    /// holds the file's address.
    pub(crate) async fn collect(
        &mut self,
        result: &RunResult,
        providers: &Providers,
        download: bool,
    ) -> Vec<Artifact> {
        let mut artifacts = Vec::new();
        for file in result.sources().filter_map(GiselleArtifact::from_source) {
            let bytes = if download { fetch(&file, providers).await } else { None };
            let hash = bytes.as_ref().map(|bytes| Sha256::digest(bytes).to_vec());
            if self.seen.insert((file.url.clone(), hash.unwrap_or_default())) {
                artifacts.push(match bytes {
                    Some(bytes) => with_content(&file, bytes),
                    None => Artifact::new("text/uri-list", file.label, file.url),
                });
            }
        }
        artifacts
    }
}

async fn fetch(file: &GiselleArtifact, providers: &Providers) -> Option<Vec<u8>> {
    let bytes = async { providers.giselle()?.model().download(file).await };
    let warn = |error: &Error| {
        let name = terminal::one_line(&file.label, 60);
        terminal::warn(format!("{name} could not be downloaded, so its address is saved: {error}"))
    };
    bytes.await.inspect_err(warn).ok()
}

/// An artifact with a file's content. The media type comes from the extension where possible,
/// because Giselle recognises only a few types.
fn with_content(file: &GiselleArtifact, bytes: Vec<u8>) -> Artifact {
    let extension = Path::new(&file.path).extension().unwrap_or_default().to_string_lossy();
    let media_type = media::type_of(&extension).unwrap_or(&file.media_type);
    match String::from_utf8(bytes) {
        Ok(text) => Artifact::new(media_type, &file.label, text),
        Err(binary) => {
            Artifact::from_file(&file.label, File::from_bytes(media_type, binary.as_bytes()))
        }
    }
}

//! Joins the pieces of a spoken answer into one file.

use lariat_provider_core::{Error, ErrorKind, File, FileData, Metadata, PartWriter};

pub(super) struct Audio {
    media_type: String,
    bytes: Vec<u8>,
}

impl Audio {
    /// `format` is the request's `audio.format`. The response does not repeat it.
    pub(super) fn new(format: Option<&str>) -> Self {
        let subtype = match format {
            None | Some("pcm16") => "pcm",
            Some("mp3") => "mpeg",
            Some(other) => other,
        };
        Self { media_type: format!("audio/{subtype}"), bytes: Vec::new() }
    }

    /// Each piece has its own base64 padding, so pieces cannot be joined as text.
    pub(super) fn add(&mut self, base64: String) -> Result<(), Error> {
        let bytes = File::new(&self.media_type, base64).to_bytes().map_err(|_| {
            Error::new(ErrorKind::Protocol, "the audio in the answer is not base64; try again")
        })?;
        self.bytes.extend(bytes);
        Ok(())
    }

    pub(super) fn write(&mut self, out: &mut PartWriter) {
        let bytes = std::mem::take(&mut self.bytes);
        if !bytes.is_empty()
            && let FileData::Base64(data) = File::from_bytes(&self.media_type, bytes).data
        {
            out.file(&self.media_type, data, Metadata::new());
        }
    }
}

//! Reads safetensors files a tensor at a time. candle's own loaders either map the file, which
//! is unsafe, or hold all of it in memory beside the converted copy.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;

use candle_core::{DType, Device, Tensor};
use candle_nn::VarBuilder;
use lariat_provider_core::Error;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::error::damaged;
use crate::files::weight_files;

const MAX_HEADER: u64 = 16 << 20;

#[derive(Deserialize)]
struct Entry {
    dtype: Float,
    shape: Vec<usize>,
    data_offsets: (u64, u64),
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
enum Float {
    Bf16,
    F16,
    F32,
}

struct Shard {
    file: File,
    data_start: u64,
    entries: Vec<(String, Entry)>,
}

/// Checks that each file is whole, without reading its tensors.
pub(crate) fn check(folder: &Path) -> Result<(), Error> {
    weight_files(folder)?.iter().try_for_each(|name| {
        Shard::open(&folder.join(name)).map(drop).map_err(|cause| damaged(name, cause))
    })
}

/// Reads every tensor and passes them to `build`, which makes a network of them. They are
/// converted to F32, because candle has no BF16 matrix product on a CPU.
pub(crate) fn load<N>(
    folder: &Path,
    build: impl FnOnce(&VarBuilder) -> candle_core::Result<N>,
) -> Result<N, Error> {
    let mut tensors = HashMap::new();
    for name in weight_files(folder)? {
        Shard::open(&folder.join(&name))
            .and_then(|shard| shard.read_into(&mut tensors))
            .map_err(|cause| damaged(&name, cause))?;
    }
    let weights = VarBuilder::from_tensors(tensors, DType::F32, &Device::Cpu);
    build(&weights).map_err(|cause| damaged("the checkpoint", cause))
}

impl Shard {
    fn open(path: &Path) -> io::Result<Self> {
        let mut file = File::open(path)?;
        let length = file.metadata()?.len();
        let mut prefix = [0; 8];
        file.read_exact(&mut prefix)?;
        let header_length = u64::from_le_bytes(prefix);
        if header_length > MAX_HEADER {
            return Err(io::Error::other("it is not a safetensors file (a Git LFS pointer?)"));
        }
        let mut header = vec![0; header_length as usize];
        file.read_exact(&mut header)?;
        let mut header: Map<String, Value> = serde_json::from_slice(&header)?;
        // Older BERT checkpoints store the numbers 0, 1, 2... as an integer tensor, which is no weight.
        header.retain(|name, _| name != "__metadata__" && !name.ends_with(".position_ids"));
        let data_start = 8 + header_length;
        let mut entries = Vec::new();
        for (name, entry) in header {
            let entry: Entry = serde_json::from_value(entry)?;
            let (start, end) = entry.data_offsets;
            if end > length.saturating_sub(data_start) {
                return Err(io::Error::other("it is cut short"));
            }
            if entry.bytes().and_then(|bytes| start.checked_add(bytes as u64)) != Some(end) {
                return Err(io::Error::other(format!("the size of {name:?} is not its shape's")));
            }
            entries.push((name, entry));
        }
        // Converting a tensor needs temporary copies of it. Doing the largest first, while little
        // else is in memory, keeps the peak low.
        entries.sort_by_key(|(_, entry)| std::cmp::Reverse(entry.bytes()));
        Ok(Self { file, data_start, entries })
    }

    fn read_into(mut self, tensors: &mut HashMap<String, Tensor>) -> io::Result<()> {
        for (name, entry) in self.entries {
            let mut bytes = vec![0; entry.bytes().unwrap_or_default()];
            self.file.seek(SeekFrom::Start(self.data_start + entry.data_offsets.0))?;
            self.file.read_exact(&mut bytes)?;
            let stored = Tensor::from_raw_buffer(&bytes, entry.dtype(), &entry.shape, &Device::Cpu);
            drop(bytes);
            let tensor = stored.and_then(|stored| stored.to_dtype(DType::F32));
            tensors.insert(name, tensor.map_err(io::Error::other)?);
        }
        Ok(())
    }
}

impl Entry {
    fn dtype(&self) -> DType {
        match self.dtype {
            Float::Bf16 => DType::BF16,
            Float::F16 => DType::F16,
            Float::F32 => DType::F32,
        }
    }

    fn bytes(&self) -> Option<usize> {
        self.shape.iter().try_fold(self.dtype().size_in_bytes(), |all, &dim| all.checked_mul(dim))
    }
}

//! Unpacking a zip archive.

use std::io::{BufReader, Read};
use std::path::{Path, PathBuf};

use zip::ZipArchive;

use crate::connectors::workspace::Scratch;
use crate::files::{Checksum, InputFile};
use crate::item::Context;
use crate::{Error, ErrorKind, Result, step};

type Archive = ZipArchive<BufReader<InputFile>>;

const MOST_ENTRIES: usize = 100_000;

/// Unpacks a zip archive into a folder, and gives the paths of its files, sorted.
///
/// No file appears until all have been unpacked and checked; each then replaces any file of its
/// name. The archive is refused if a name leads out of the folder, if it holds a link or over
/// 100,000 entries, or if it unpacks to more than both 1 GiB and 100 times its own size.
#[step]
pub fn unzip(archive: &Path, folder: &Path, context: &Context<'_>) -> Result<Vec<PathBuf>> {
    let size = context.scope.files.locator.find(archive)?.map_or(0, |found| found.version.size);
    unzip_up_to(archive, folder, size.saturating_mul(100).max(1 << 30), context)
}

/// Like [`unzip()`], with your own limit on the bytes unpacked.
#[step]
pub fn unzip_up_to(
    archive: &Path,
    folder: &Path,
    #[tunable] max_bytes: u64,
    context: &Context<'_>,
) -> Result<Vec<PathBuf>> {
    let step = &context.scope.files;
    let (archive, folder) = (step.locator.file(archive)?, step.locator.file(folder)?);
    let in_archive = |error: Error| error.context(&archive.location);
    let mut input = InputFile::open(&archive, false, step)?;
    // An archive is read out of order, so it takes a pass of its own to learn its version.
    Checksum::of(&mut input, &context.scope.stop).map_err(in_archive)?;
    let mut zip = ZipArchive::new(BufReader::with_capacity(64 << 10, input)).map_err(|error| {
        in_archive(match Error::wrap(error) {
            error if error.kind() != ErrorKind::Failed => error,
            error => Error::new(format!("not a whole zip archive ({error}). Fetch it again")),
        })
    })?;
    let entries = list(&mut zip, max_bytes).map_err(in_archive)?;
    let folder = folder.at(folder.location.absolute()?);
    Scratch::with(&folder, "unzip", context, |scratch| {
        let mut files = Vec::new();
        for (name, index) in entries {
            let unpacked = extract(&mut zip, index, scratch);
            let checksum = unpacked.map_err(|error| in_archive(error.context(name.display())))?;
            files.push((index.to_string(), checksum, folder.join(name)));
        }
        scratch.publish(&files)?;
        Ok(files.into_iter().map(|(_, _, file)| file.location.into()).collect())
    })
}

/// The name and the index of each file to unpack, sorted by name.
fn list(zip: &mut Archive, max_bytes: u64) -> Result<Vec<(PathBuf, usize)>> {
    if zip.len() > MOST_ENTRIES {
        return Err(Error::new(format!("it has more than {MOST_ENTRIES} entries")));
    }
    let (mut entries, mut bytes) = (Vec::new(), 0_u64);
    for index in 0..zip.len() {
        let entry = zip.by_index_data(index).map_err(Error::wrap)?;
        let shown = String::from_utf8_lossy(entry.name_raw());
        let Some(name) = entry.enclosed_name() else {
            return Err(Error::new(format!("the name {shown:?} leads out of the folder")));
        };
        if entry.is_symlink() {
            return Err(Error::new(format!("{shown:?} is a link. Pack the file itself")));
        }
        // macOS adds these to an archive, and they are no data.
        if !(entry.is_dir() || name.starts_with("__MACOSX") || name.ends_with(".DS_Store")) {
            bytes = bytes.saturating_add(entry.size());
            entries.push((name, index));
        }
    }
    if bytes > max_bytes {
        return Err(Error::new(format!(
            "it unpacks to {bytes} bytes, and the limit is {max_bytes}. If that is right, give a \
             higher limit to `unzip_up_to`"
        )));
    }
    entries.sort();
    if zip.has_duplicate_names() || entries.windows(2).any(|two| two[1].0.starts_with(&two[0].0)) {
        return Err(Error::new("two of its entries have the same name"));
    }
    Ok(entries)
}

fn extract(zip: &mut Archive, index: usize, scratch: &mut Scratch) -> Result<Checksum> {
    let entry = zip.by_index(index).map_err(Error::wrap)?;
    let size = entry.size();
    match scratch.add(&index.to_string(), entry.take(size.saturating_add(1)))? {
        (_, checksum) if checksum.length == size => Ok(checksum),
        _ => Err(Error::new("its size is not the one that the archive states")),
    }
}

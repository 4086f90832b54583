//! Unpacking a zip archive.

use std::fs::{self, File};
use std::io::{self, BufReader, Read, Seek};
use std::path::{Path, PathBuf};

use zip::ZipArchive;

use crate::connectors::disk::{At, create_folders};
use crate::connectors::workspace::Workspace;
use crate::files::{InputFile, LocalFile, checksum_of};
use crate::item::Context;
use crate::{Error, Result, step};

type Archive = ZipArchive<BufReader<File>>;

const MOST_ENTRIES: usize = 100_000;

/// Unpacks a zip archive into a folder, and gives the paths of its files, sorted.
///
/// No file appears until all have been unpacked and checked; each then replaces any file of its
/// name. The archive is refused if a name leads out of the folder, if it holds a link or over
/// 100,000 entries, or if it unpacks to more than both 1 GiB and 100 times its own size.
#[step]
pub fn unzip(archive: &Path, folder: &Path, context: &Context<'_>) -> Result<Vec<PathBuf>> {
    let size = fs::metadata(archive).at(archive)?.len();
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
    let in_archive = |error: Error| error.context(archive.display());
    let mut file = File::open(archive).at(archive)?;
    let step = context.scope.files.clone();
    let mut input = InputFile::new(file.try_clone()?, LocalFile::at(archive), false, step)?;
    // An archive is read out of order, so it takes a pass of its own to learn its version.
    checksum_of(&mut input, &context.scope.stop).map_err(in_archive)?;
    file.rewind().at(archive)?;
    let mut zip = ZipArchive::new(BufReader::new(file)).map_err(|error| {
        in_archive(Error::new(format!("not a whole zip archive ({error}). Fetch it again")))
    })?;
    let entries = list(&mut zip, max_bytes).map_err(in_archive)?;
    create_folders(folder)?;
    let folder = std::path::absolute(folder).at(folder)?;
    Workspace::with_scratch(&folder, "unzip", context, |scratch| {
        let unpacked = |index: usize| scratch.folder.join(index.to_string());
        for (name, index) in &entries {
            extract(&mut zip, *index, &unpacked(*index), context)
                .map_err(|error| in_archive(error.context(name.display())))?;
        }
        let files: Vec<_> = entries.iter().map(|(name, _)| folder.join(name)).collect();
        input.check_unchanged().map_err(in_archive)?;
        let sources = entries.iter().map(|(_, index)| unpacked(*index));
        scratch.publish(&Vec::from_iter(sources.zip(files.iter().map(PathBuf::as_path))))?;
        Ok(files)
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

fn extract(zip: &mut Archive, index: usize, path: &Path, context: &Context<'_>) -> Result<()> {
    const PIECE: u64 = 1 << 20;
    let mut entry = zip.by_index(index).map_err(Error::wrap)?;
    let (mut file, mut left) = (File::create_new(path)?, entry.size());
    loop {
        context.check_stop()?;
        let copied = io::copy(&mut (&mut entry).take(PIECE), &mut file)?;
        left = match left.checked_sub(copied) {
            Some(0) if copied == 0 => return Ok(file.sync_all()?),
            Some(left) if copied > 0 => left,
            _ => return Err(Error::new("its size is not the one that the archive states")),
        };
    }
}

//! An output file that appears whole or not at all.

use std::fs;
use std::io::{self, BufWriter, Seek, Write};
use std::path::{Path, PathBuf};

use tempfile::TempPath;

use super::{File, Folder, compression, nameless};
use crate::error::{Error, ErrorKind, Result, Term};

const BUFFER_BYTES: usize = 1 << 20;
/// As many links in a row as Linux follows.
const MOST_LINKS: usize = 40;

/// A file being written. Its destination is untouched until [`Output::commit`].
pub struct Output {
    /// `None` is standard output.
    destination: Option<PathBuf>,
    file: fs::File,
    /// `None` while the file has no name, in which case even a killed process leaves nothing behind.
    temporary_name: Option<TempPath>,
    compress: bool,
    /// Whether the commit waits for the disk before it names the file.
    pub syncs: bool,
}

impl Output {
    /// Starts the file at `path`, which may not be one of `inputs` or a file of a model among them.
    pub fn create(path: &Path, inputs: &[&Path]) -> Result<Self> {
        if is_stdout(path) {
            return Self::for_stdout();
        }
        Self::start(path, inputs).map_err(|error| error.in_file(path))
    }

    /// Starts an output that is held back from standard output until it is committed.
    fn for_stdout() -> Result<Self> {
        Ok(Self { destination: None, file: holding_file()?, temporary_name: None, compress: false, syncs: false })
    }

    /// Starts a file in the folder of `path`, to be named by [`Output::commit_as`].
    pub(super) fn beside(path: &Path) -> Result<Self> {
        let started =
            Self::start(&folder_of(path).join(".tfinspect-unnamed"), &[]).map_err(|error| error.in_file(path))?;
        Ok(Self { destination: Some(path.to_owned()), ..started })
    }

    pub(super) fn commit_as(self, path: PathBuf) -> Result<()> {
        Self { destination: Some(path), ..self }.commit()
    }

    pub(super) fn read_back_raw(&self) -> Result<bytes::Bytes> {
        Ok(super::file::map(&self.file)?)
    }

    fn start(path: &Path, inputs: &[&Path]) -> Result<Self> {
        // Writing through a link replaces what it points to, and keeps the link.
        let destination = link_target(path);
        if destination.is_dir() {
            return Err(error!(Usage, "the output is a folder").hint(wording![
                "give ",
                Term::Destination,
                " a file name"
            ]));
        }
        if destination.is_file() && inputs.iter().any(|input| is_part_of(path, input)) {
            return Err(error!(Usage, "the output would overwrite an input").hint(wording![
                "give ",
                Term::Destination,
                " another path"
            ]));
        }
        let folder = folder_of(&destination);
        let (file, temporary_name) = if is_stream(&destination) {
            (holding_file()?, None)
        } else if let Some(file) = nameless::create(folder) {
            (file, None)
        } else {
            let create = |path: &Path| fs::File::create_new(path);
            let made = temporary_names().make_in(folder, create).map_err(|error| match error.kind() {
                io::ErrorKind::NotFound => {
                    error!(Io, "there is no folder {}", folder.display()).hint("create it first")
                }
                kind => {
                    Error::from(io::Error::from(kind)).context(format_args!("cannot write in {}", folder.display()))
                }
            })?;
            let (file, name) = made.into_parts();
            (file, Some(name))
        };
        let compress = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("zst"));
        Ok(Self { destination: Some(destination), file, temporary_name, compress, syncs: false })
    }

    fn path(&self) -> &Path {
        self.destination.as_deref().unwrap_or(Path::new("standard output"))
    }

    /// Streams the whole content, compressing it if the name ends in `.zst`.
    pub fn write(&mut self, content: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
        let write = || {
            let mut buffer = BufWriter::with_capacity(BUFFER_BYTES, Reserving { file: &self.file, written: 0 });
            if self.compress {
                let mut encoder = BufWriter::new(zstd::Encoder::new(&mut buffer, zstd::DEFAULT_COMPRESSION_LEVEL)?);
                content(&mut encoder)?;
                encoder.into_inner().map_err(io::IntoInnerError::into_error)?.finish()?;
            } else {
                content(&mut buffer)?;
            }
            Ok(buffer.flush()?)
        };
        write().map_err(|error: Error| match (&self.destination, error.kind()) {
            (None, ErrorKind::Io) => error.context("cannot hold the output back here").in_file(std::env::temp_dir()),
            _ => error.in_file(self.path()),
        })
    }

    /// What was written, decompressed.
    pub fn read_back(&self) -> Result<File> {
        compression::decompressed(File { path: self.path().to_owned(), data: self.read_back_raw()? })
    }

    pub fn commit(self) -> Result<()> {
        let path = self.path().to_owned();
        match self.publish() {
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(Error::from(error).in_file(path)),
            _ => Ok(()),
        }
    }

    fn publish(mut self) -> io::Result<()> {
        self.file.rewind()?;
        let Some(destination) = self.destination else {
            return io::copy(&mut self.file, &mut io::stdout().lock()).map(drop);
        };
        if is_stream(&destination) {
            return io::copy(&mut self.file, &mut fs::File::options().append(true).open(destination)?).map(drop);
        }
        if self.syncs {
            self.file.sync_all()?;
        }
        if let Ok(existing) = destination.metadata() {
            self.file.set_permissions(existing.permissions())?;
        }
        let name = match self.temporary_name {
            Some(name) => name,
            None => {
                let link = |path: &Path| nameless::link(&self.file, path);
                temporary_names().make_in(folder_of(&destination), link)?.into_temp_path()
            }
        };
        Ok(name.persist(destination)?)
    }
}

/// Writes a file that appears whole or not at all, and is compressed if its name ends in `.zst`.
///
/// It refuses to replace one of `inputs`, or a file of a model among them.
pub fn write_whole(path: &Path, content: &[u8], inputs: &[&Path]) -> Result<()> {
    let mut output = Output::create(path, inputs)?;
    output.write(|out| Ok(out.write_all(content)?))?;
    output.commit()
}

/// Reserves the disk space of each write to a large file. A file system finds one large extent much
/// faster than a block for each page as it is written, and has none left to find when the file is renamed.
struct Reserving<'a> {
    file: &'a fs::File,
    written: u64,
}

impl Write for Reserving<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        #[cfg(target_os = "linux")]
        if self.written > 0 || bytes.len() >= BUFFER_BYTES / 2 {
            let keep_size = rustix::fs::FallocateFlags::KEEP_SIZE;
            let _only_for_speed = rustix::fs::fallocate(self.file, keep_size, self.written, bytes.len() as u64);
        }
        let count = self.file.write(bytes)?;
        self.written += count as u64;
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

pub(super) fn temporary_names() -> tempfile::Builder<'static, 'static> {
    let mut builder = tempfile::Builder::new();
    builder.prefix(".tfinspect-");
    builder
}

pub(super) fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Where an output waits that cannot be renamed into its place.
fn holding_file() -> Result<fs::File> {
    tempfile::tempfile().map_err(|error| {
        let error = error!(Io, "cannot make a temporary file: {}", error.kind()).in_file(std::env::temp_dir());
        error.hint("point TMPDIR at a folder with room")
    })
}

/// The number of the open file that a path such as `/dev/fd/3` stands for.
fn descriptor(path: &Path) -> Option<u32> {
    let is_descriptor = folder_of(path).canonicalize().ok()? == Path::new("/dev/fd").canonicalize().ok()?;
    path.file_name()?.to_str()?.parse().ok().filter(|_| is_descriptor)
}

/// Where a chain of links ends, whether or not a file is there yet. A descriptor ends it.
fn link_target(path: &Path) -> PathBuf {
    let mut path = path.to_owned();
    for _ in 0..MOST_LINKS {
        match path.read_link() {
            Ok(target) if descriptor(&path).is_none() => path = folder_of(&path).join(target),
            _ => break,
        }
    }
    path
}

/// Whether an output of this name, such as `-` or `/dev/stdout`, goes to standard output.
pub fn is_stdout(path: &Path) -> bool {
    path == Path::new("-") || descriptor(&link_target(path)) == Some(1)
}

/// Whether outputs at these two paths would end up as one file.
pub fn outputs_collide(one: &Path, other: &Path) -> bool {
    let [one, other] = [one, other].map(|path| (!is_stdout(path)).then(|| link_target(path)));
    let place = |destination: &Option<PathBuf>| located(destination.as_ref()?);
    one == other || place(&one).is_some_and(|own| Some(own) == place(&other))
}

/// A device, a pipe or a file that the caller holds open, which has to be written to and not replaced.
fn is_stream(path: &Path) -> bool {
    (path.exists() && !path.is_file()) || descriptor(path).is_some()
}

/// A path's folder without links, and its own name, which may be a link.
fn located(path: &Path) -> Option<PathBuf> {
    Some(folder_of(path).canonicalize().ok()?.join(path.file_name()?))
}

/// Whether the existing `file` is `input`, or belongs to the model or the checkpoint there.
fn is_part_of(file: &Path, input: &Path) -> bool {
    let resolved = |path: &Path| path.canonicalize().ok();
    if input == Path::new("-") {
        return resolved(file).is_some_and(|file| Some(file) == resolved(Path::new("/dev/stdin")));
    }
    if resolved(file).is_some_and(|file| Some(file) == resolved(input)) {
        return true;
    }
    let root = resolved(if input.is_dir() { input } else { folder_of(input) });
    // A model's files may be links into a cache, so a file counts both where it is named and where it is.
    [located(file), resolved(file)].into_iter().flatten().any(|file| {
        let Some(inside) = root.as_ref().and_then(|root| file.strip_prefix(root).ok()) else { return false };
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        let is_asset = inside.ancestors().skip(1).any(|folder| {
            (folder.ends_with("assets") || folder.ends_with("assets.extra"))
                && root.iter().any(|root| super::holds_saved_model(&Folder::Disk(root.join(folder_of(folder)))))
        });
        is_asset
            || name.starts_with("saved_model.pb")
            || super::foreign::SIDE_FILES.contains(&&*name)
            || name.ends_with(".index")
            || name.contains(".data-")
    })
}

/// A file name's extension in lower case, looking past `.zst`.
pub fn extension(path: &Path) -> String {
    let name = path.to_string_lossy().to_lowercase();
    name.trim_end_matches(".zst").rsplit('.').next().unwrap_or_default().to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_existing_file_is_untouched_until_the_commit() {
        let scratch = tempfile::tempdir().unwrap();
        let path = scratch.path().join("out");
        fs::write(&path, "earlier").unwrap();
        let written = || {
            let mut output = Output::create(&path, &[]).unwrap();
            output.write(|out| Ok(out.write_all(b"later")?)).unwrap();
            output
        };
        drop(written());
        assert_eq!(fs::read(&path).unwrap(), b"earlier");
        written().commit().unwrap();
        assert_eq!(fs::read(&path).unwrap(), b"later");
        assert_eq!(scratch.path().read_dir().unwrap().count(), 1);
        assert!(Output::create(&path, &[&path]).is_err());
    }

    #[test]
    fn a_zst_name_compresses() {
        let scratch = tempfile::tempdir().unwrap();
        let path = scratch.path().join("out.zst");
        let mut output = Output::create(&path, &[]).unwrap();
        output.write(|out| Ok(out.write_all(b"content")?)).unwrap();
        assert_eq!(output.read_back().unwrap().data, "content");
        output.commit().unwrap();
        assert_eq!(zstd::decode_all(fs::File::open(path).unwrap()).unwrap(), b"content");
    }
}

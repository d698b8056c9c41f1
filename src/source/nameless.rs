//! Files that get a name only once they are whole, so that even a killed process leaves nothing. Only Linux has them.

use std::path::Path;
use std::{fs, io};

#[cfg(target_os = "linux")]
fn descriptor_path(file: &fs::File) -> String {
    format!("/proc/self/fd/{}", std::os::fd::AsRawFd::as_raw_fd(file))
}

#[cfg(target_os = "linux")]
pub fn create(folder: &Path) -> Option<fs::File> {
    use rustix::fs::{Mode, OFlags};
    let flags = OFlags::TMPFILE | OFlags::RDWR | OFlags::CLOEXEC;
    let file = rustix::fs::open(folder, flags, Mode::from_raw_mode(0o666)).ok()?.into();
    fs::symlink_metadata(descriptor_path(&file)).is_ok().then_some(file)
}

#[cfg(target_os = "linux")]
pub fn link(file: &fs::File, path: &Path) -> io::Result<()> {
    use rustix::fs::{AtFlags, CWD};
    Ok(rustix::fs::linkat(CWD, descriptor_path(file), CWD, path, AtFlags::SYMLINK_FOLLOW)?)
}

#[cfg(not(target_os = "linux"))]
pub fn create(_folder: &Path) -> Option<fs::File> {
    None
}

#[cfg(not(target_os = "linux"))]
pub fn link(_file: &fs::File, _path: &Path) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

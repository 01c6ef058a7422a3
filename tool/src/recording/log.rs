//! A process's file of records, as it is written.

use std::fs::File;
use std::io::{self, Seek, Write};
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use super::{EXTENSION, Record};
use crate::lock;

/// One write per record and no buffer, so that a crash loses nothing.
pub struct Log {
    pub path: PathBuf,
    file: Mutex<Option<File>>,
}

/// With no file to write to, the program's standard error is the only way to reach the user.
pub fn complain(message: std::fmt::Arguments) {
    let _ = writeln!(io::stderr(), "aqlprofile: {message}");
}

impl Log {
    /// Process ids repeat across hosts and containers, and one process may start the runtime twice.
    pub fn create(directory: &Path) -> io::Result<Self> {
        let pid = std::process::id();
        let mut path = directory.join(format!("{pid}.{EXTENSION}"));
        let mut attempt = 1;
        loop {
            match File::create_new(&path) {
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => attempt += 1,
                file => {
                    let file = file?;
                    // For `is_being_written`. Not every filesystem has locks.
                    whole_file_lock(&file, libc::F_SETLK);
                    return Ok(Self { path, file: Mutex::new(Some(file)) });
                }
            }
            path = directory.join(format!("{pid}-{attempt}.{EXTENSION}"));
        }
    }

    pub fn write(&self, record: &Record) {
        let Ok(mut line) = serde_json::to_vec(record) else { return };
        line.push(b'\n');
        let mut file = lock(&self.file);
        let append = |file: &mut File| {
            check_size(file.stream_position()? + line.len() as u64)?;
            file.write_all(&line)
        };
        if let Some(Err(error)) = file.as_mut().map(append) {
            complain(format_args!("recording stops here: {}: {error}", self.path.display()));
            *file = None;
        }
    }
}

/// Refuses a file size past `ulimit -f`, where a write would kill the program with `SIGXFSZ`.
pub fn check_size(bytes: u64) -> io::Result<()> {
    let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: 0 };
    // SAFETY: room for the answer.
    unsafe { libc::getrlimit(libc::RLIMIT_FSIZE, &mut limit) };
    if bytes > limit.rlim_cur { Err(io::ErrorKind::FileTooLarge.into()) } else { Ok(()) }
}

/// Whether the process that made this file of records may still add to it.
pub fn is_being_written(path: &Path) -> bool {
    let holder = File::open(path).ok().and_then(|file| whole_file_lock(&file, libc::F_GETLK));
    holder.is_some_and(|kind| kind != libc::F_UNLCK)
}

/// A POSIX lock, since forked children do not inherit that kind. Returns the lock's type.
fn whole_file_lock(file: &File, command: i32) -> Option<i32> {
    // SAFETY: zeros describe the whole file, and both commands take a pointer to one `flock`.
    unsafe {
        let mut lock = libc::flock { l_type: libc::F_WRLCK as _, ..std::mem::zeroed() };
        (libc::fcntl(file.as_raw_fd(), command, &raw mut lock) == 0).then(|| lock.l_type.into())
    }
}

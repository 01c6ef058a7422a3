//! A process's file of records, as it is written.

use std::fs::File;
use std::io::{self, Write};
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
                file => return Ok(Self { path, file: Mutex::new(Some(file?)) }),
            }
            path = directory.join(format!("{pid}-{attempt}.{EXTENSION}"));
        }
    }

    pub fn write(&self, record: &Record) {
        let Ok(mut line) = serde_json::to_vec(record) else { return };
        line.push(b'\n');
        let mut file = lock(&self.file);
        if let Some(Err(error)) = file.as_mut().map(|file| file.write_all(&line)) {
            complain(format_args!("recording stops here: {}: {error}", self.path.display()));
            *file = None;
        }
    }
}

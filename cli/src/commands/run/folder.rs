//! The folder of one invocation's results, which no other shares.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use aqlprofile_tool::recording::rank;

use crate::output::write_json;

pub const FORMAT_VERSION: u32 = 1;
pub const COUNTERS_CSV: &str = "counter_collection.csv";
pub const KERNELS_CSV: &str = "kernel_trace.csv";
pub const OBJECTS_CSV: &str = "code_objects.csv";
pub const TRACES_CSV: &str = "thread_traces.csv";
pub const RESULTS_JSON: &str = "results.json";
pub const TIMELINE_JSON: &str = "timeline.json";
pub const SAMPLES_CSV: &str = "pc_samples.csv";
pub const SAMPLES_FOLDED: &str = "pc_samples.folded";
pub const TRACES: &str = "trace";
/// Creating it claims the folder.
const MANIFEST: &str = "run.json";
/// What the tool library writes. It is here, not in `/tmp`, so that ranks on other hosts reach it.
const RECORDS: &str = ".records";
const NAMES: [&str; 10] = [
    COUNTERS_CSV,
    KERNELS_CSV,
    OBJECTS_CSV,
    TRACES_CSV,
    RESULTS_JSON,
    TIMELINE_JSON,
    SAMPLES_CSV,
    SAMPLES_FOLDED,
    TRACES,
    RECORDS,
];

pub struct Folder {
    /// As the user would write it.
    shown: PathBuf,
    path: PathBuf,
    manifest: File,
}

impl Folder {
    /// Takes `base`, or `base/rank-N` under a launcher; if that has results, a new `run-N` in it.
    pub fn claim(base: &Path) -> Result<Self> {
        let base = rank().map_or(base.into(), |rank| base.join(format!("rank-{rank}")));
        let mut shown = base.clone();
        let mut attempt = 1;
        loop {
            let claimed = Self::try_claim(&shown);
            match claimed.with_context(|| format!("cannot write to {}", shown.display()))? {
                Some(folder) => return Ok(folder),
                None => attempt += 1,
            }
            shown = base.join(format!("run-{attempt}"));
        }
    }

    fn try_claim(shown: &Path) -> io::Result<Option<Self>> {
        let path = std::path::absolute(shown)?;
        fs::create_dir_all(&path)?;
        if NAMES.iter().any(|name| path.join(name).symlink_metadata().is_ok()) {
            return Ok(None);
        }
        match File::create_new(path.join(MANIFEST)) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(None),
            manifest => Ok(Some(Self { shown: shown.into(), path, manifest: manifest? })),
        }
    }

    pub fn create(&self, name: &str) -> Result<BufWriter<File>> {
        let file = File::create_new(self.path.join(name));
        let file =
            file.with_context(|| format!("cannot write {}", self.shown.join(name).display()))?;
        Ok(BufWriter::with_capacity(1 << 16, file))
    }

    /// A new folder for one pass's records.
    pub fn records(&self, pass: usize) -> Result<PathBuf> {
        let path = self.path.join(RECORDS).join(pass.to_string());
        fs::create_dir_all(&path).with_context(|| format!("cannot create {}", path.display()))?;
        Ok(path)
    }

    pub fn traces(&self) -> PathBuf {
        self.path.join(TRACES)
    }

    /// Describes the invocation in the manifest, and returns the folder's name.
    pub fn finish(&self, mut manifest: serde_json::Value) -> Result<PathBuf> {
        manifest["format_version"] = FORMAT_VERSION.into();
        let mut file = BufWriter::new(&self.manifest);
        write_json(&mut file, &manifest, true)
            .and_then(|()| file.flush())
            .with_context(|| format!("cannot write {}", self.shown.join(MANIFEST).display()))?;
        Ok(self.shown.clone())
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(self.path.join(RECORDS));
        // An invocation that failed before it wrote anything gives the folder back.
        let unused = !NAMES.iter().any(|name| self.path.join(name).exists());
        if unused && self.manifest.metadata().is_ok_and(|manifest| manifest.len() == 0) {
            let _ = fs::remove_file(self.path.join(MANIFEST));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn invocations_at_the_same_moment_get_different_folders() {
        let base = tempfile::tempdir().unwrap();
        let folders: Vec<Folder> = std::thread::scope(|scope| {
            let claims: Vec<_> =
                (0..8).map(|_| scope.spawn(|| Folder::claim(base.path()))).collect();
            claims.into_iter().map(|claim| claim.join().unwrap().unwrap()).collect()
        });
        let paths: std::collections::HashSet<_> =
            folders.iter().map(|folder| &folder.path).collect();
        assert_eq!(paths.len(), 8);
    }

    #[test]
    fn a_users_own_file_is_left_alone_and_an_unused_folder_is_given_back() {
        let base = tempfile::tempdir().unwrap();
        let first = Folder::claim(base.path()).unwrap().path.clone();
        assert_eq!(Folder::claim(base.path()).unwrap().path, first);
        fs::write(first.join(RESULTS_JSON), "mine").unwrap();
        assert_eq!(Folder::claim(base.path()).unwrap().path, first.join("run-2"));
    }
}

//! One process's thread traces, and the code objects that a decoder needs beside them.

use std::fs;
use std::io;
use std::path::PathBuf;

use aqlprofile::trace::Outcome;
use aqlprofile_hsa::{TraceData, Uri};

use super::TraceRecord;
use super::log::check_size;
use crate::LoadedObject;

pub struct TraceFiles {
    pub root: PathBuf,
    /// The process's folder under `root`.
    pub process: PathBuf,
}

impl TraceFiles {
    /// Copies it at once, since the program may free its memory as soon as it is loaded.
    pub fn save_code_object(&self, object: &LoadedObject) -> io::Result<PathBuf> {
        let bytes = Uri::parse(&object.code.uri).map_err(io::Error::other)?.read()?;
        self.save(&format!("code_object_{}.hsaco", object.id), &bytes)
    }

    pub fn save_trace(&self, dispatch: u64, trace: &TraceData) -> io::Result<TraceRecord> {
        let se = trace.engine.se;
        let outcome = match trace.engine.outcome {
            Outcome::Complete => "complete",
            Outcome::BufferFull => "buffer full",
            Outcome::MemoryFault => "memory fault",
            _ => "incomplete",
        };
        let file = self.save(&format!("dispatch_{dispatch}_se{se}.att"), &trace.bytes)?;
        Ok(TraceRecord { se, file, bytes: trace.bytes.len() as u64, outcome: outcome.into() })
    }

    /// Returns the file's path under `root`.
    fn save(&self, name: &str, bytes: &[u8]) -> io::Result<PathBuf> {
        check_size(bytes.len() as u64)?;
        let file = self.process.join(name);
        fs::create_dir_all(self.root.join(&self.process))?;
        fs::write(self.root.join(&file), bytes)?;
        Ok(file)
    }
}

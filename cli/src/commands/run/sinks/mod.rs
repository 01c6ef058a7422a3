//! The result files. Each is written as rows arrive.

mod csv;
mod json;
mod timeline;

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use aqlprofile::Dimension;
use aqlprofile::metrics::Value;
use aqlprofile_tool::recording::{
    DispatchRecord, GpuRecord, KernelRecord, ObjectRecord, ProcessRecord,
};
use serde::Serialize;

use super::folder::{Folder, TRACES};
use super::summary::Summary;
use crate::output::write_json;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum OutputFormat {
    /// A row for each dispatch and counter, with rocprofv3's column names
    Csv,
    /// One object for each dispatch
    Json,
    /// A trace that ui.perfetto.dev opens
    #[value(alias = "perfetto")]
    Timeline,
}

/// One measured dispatch.
pub struct Row<'a> {
    pub pass: usize,
    pub process: &'a ProcessRecord,
    pub gpu: &'a GpuRecord,
    pub kernel: &'a KernelRecord,
    pub dispatch: &'a DispatchRecord,
    /// `None` in a pass that counts nothing.
    pub values: Option<&'a [Value<'a>]>,
}

/// The life of one code object.
pub struct ObjectRow<'a> {
    pub pass: usize,
    pub process: &'a ProcessRecord,
    pub object: ObjectRecord,
    /// `None` if it was still loaded when the process ended.
    pub unloaded: Option<u64>,
}

/// A saved file's path within the results.
fn saved(file: &Path) -> PathBuf {
    Path::new(TRACES).join(file)
}

trait Sink {
    /// The rows that follow are this process's.
    fn begin_process(&mut self, _pass: usize, _process: &ProcessRecord) -> Result<()> {
        Ok(())
    }

    fn dispatch(&mut self, row: &Row) -> Result<()>;
    fn code_object(&mut self, row: &ObjectRow) -> Result<()>;
    fn finish(&mut self) -> Result<()>;
}

pub struct Sinks<'a> {
    sinks: Vec<Box<dyn Sink + 'a>>,
    pub summary: Summary,
}

impl<'a> Sinks<'a> {
    /// No file is created before the program has run.
    pub fn new(
        folder: &'a Folder,
        formats: &[OutputFormat],
        by: &'a [Dimension],
        simulated: bool,
    ) -> Self {
        let mut sinks: Vec<Box<dyn Sink>> = Vec::new();
        if formats.contains(&OutputFormat::Csv) {
            sinks.push(Box::new(csv::Tables::new(folder, by, simulated)));
        }
        if formats.contains(&OutputFormat::Json) {
            sinks.push(Box::new(json::Results::new(folder, simulated)));
        }
        if formats.contains(&OutputFormat::Timeline) {
            sinks.push(Box::new(timeline::Timeline::new(folder, simulated)));
        }
        Self { sinks, summary: Summary::default() }
    }

    fn each(&mut self, mut write: impl FnMut(&mut dyn Sink) -> Result<()>) -> Result<()> {
        self.sinks
            .iter_mut()
            .try_for_each(|sink| write(&mut **sink))
            .context("cannot write the results")
    }

    pub fn begin_process(&mut self, pass: usize, process: &ProcessRecord) -> Result<()> {
        self.each(|sink| sink.begin_process(pass, process))
    }

    pub fn dispatch(&mut self, row: &Row) -> Result<()> {
        self.summary.add(row);
        self.each(|sink| sink.dispatch(row))
    }

    pub fn code_object(&mut self, row: &ObjectRow) -> Result<()> {
        self.each(|sink| sink.code_object(row))
    }

    pub fn finish(mut self) -> Result<Summary> {
        self.each(|sink| sink.finish())?;
        Ok(self.summary)
    }
}

/// A JSON file that ends in one long array, with an element on each line.
struct JsonStream<'a> {
    folder: &'a Folder,
    name: &'static str,
    /// All that comes before the first element.
    opening: String,
    file: Option<io::BufWriter<std::fs::File>>,
    is_empty: bool,
}

impl<'a> JsonStream<'a> {
    fn new(folder: &'a Folder, name: &'static str, opening: String) -> Self {
        Self { folder, name, opening, file: None, is_empty: true }
    }

    fn file(&mut self) -> Result<&mut impl Write> {
        let file = match self.file.take() {
            Some(file) => file,
            None => {
                let mut file = self.folder.create(self.name)?;
                writeln!(file, "{}", self.opening)?;
                file
            }
        };
        Ok(self.file.insert(file))
    }

    fn push(&mut self, element: &impl Serialize) -> Result<()> {
        let separator = if std::mem::take(&mut self.is_empty) { b" " } else { b"," };
        let file = self.file()?;
        file.write_all(separator)?;
        Ok(write_json(file, element, false)?)
    }

    /// Ends the array with `text`, which may open another.
    fn close(&mut self, text: &str) -> Result<()> {
        self.is_empty = true;
        let file = self.file()?;
        writeln!(file, "{text}")?;
        Ok(file.flush()?)
    }
}

//! The built-in profiler, and how `aqlprofile run` talks to it.
//!
//! The command writes [`Settings`] to a file and names it in [`SETTINGS_VARIABLE`]. Each process of
//! the program appends [`Record`]s to a file of its own. Both are private to one release: they carry
//! [`FORMAT`], and a mismatch is refused.

mod log;
mod record;
mod recorder;
mod settings;
mod trace_files;

pub(crate) use log::check_size;
pub use log::is_being_written;
pub use record::{
    DispatchRecord, GpuRecord, KernelRecord, ObjectRecord, ProcessRecord, Record, Records,
    TraceRecord, rank,
};
pub(crate) use recorder::Recorder;
pub use settings::{Chip, Counting, EventCode, Filter, GpuPlan, Measure, Settings, Tracing};

pub const FORMAT: u32 = 1;
pub const SETTINGS_VARIABLE: &str = "AQLPROFILE_TOOL_SETTINGS";
/// Of a process's file of records.
pub const EXTENSION: &str = "records";

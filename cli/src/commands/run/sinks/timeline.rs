//! `timeline.json`, in the Trace Event Format that Perfetto and Chrome read.
//!
//! Each process of each pass is a process there, with a track for each queue and each counter.

use std::collections::HashSet;

use anyhow::Result;
use aqlprofile::metrics::Value;
use aqlprofile_tool::recording::ProcessRecord;
use serde_json::json;

use super::super::folder::{FORMAT_VERSION, Folder, TIMELINE_JSON};
use super::{JsonStream, ObjectRow, Row, Sink};

/// Queues are numbered from 1.
const CODE_OBJECT_TRACK: u64 = 0;

pub struct Timeline<'a> {
    stream: JsonStream<'a>,
    simulated: bool,
    /// Our own number for the current process: real ids repeat across hosts.
    pid: u64,
    /// The current process's tracks that have a name.
    named: HashSet<u64>,
}

fn microseconds(nanoseconds: u64) -> f64 {
    nanoseconds as f64 / 1e3
}

/// For example `TCC_HIT[XCD=1][INSTANCE=3]`.
fn label(value: &Value) -> String {
    let place =
        value.dimensions.iter().map(|&d| format!("[{}={}]", d.name(), value.coordinates.get(d)));
    format!("{}{}", value.metric.name(), String::from_iter(place))
}

impl<'a> Timeline<'a> {
    pub fn new(folder: &'a Folder, simulated: bool) -> Self {
        let about = json!({ "format_version": FORMAT_VERSION, "simulated": simulated });
        let opening = format!(r#"{{"displayTimeUnit":"ns","otherData":{about},"traceEvents":["#);
        let stream = JsonStream::new(folder, TIMELINE_JSON, opening);
        Self { stream, simulated, pid: 0, named: HashSet::new() }
    }

    /// The track's thread id, which viewers expect to be unique over all processes.
    fn track(&mut self, track: u64, name: impl FnOnce() -> String) -> Result<u64> {
        let tid = (self.pid << 16) + track % (1 << 16);
        if self.named.insert(track) {
            let (pid, args) = (self.pid, json!({ "name": name() }));
            self.stream.push(
                &json!({ "ph": "M", "name": "thread_name", "pid": pid, "tid": tid, "args": args }),
            )?;
        }
        Ok(tid)
    }
}

impl Sink for Timeline<'_> {
    fn begin_process(&mut self, pass: usize, process: &ProcessRecord) -> Result<()> {
        self.pid += 1;
        self.named.clear();
        let rank = process.rank.map(|rank| format!(", rank {rank}")).unwrap_or_default();
        let simulated = if self.simulated { ", simulated" } else { "" };
        let name =
            format!("{} (pass {pass}, process {}{rank}{simulated})", process.name, process.pid);
        self.stream
            .push(&json!({ "ph": "M", "name": "process_name", "pid": self.pid, "args": { "name": name } }))
    }

    fn dispatch(&mut self, row: &Row) -> Result<()> {
        let Row { dispatch, gpu, .. } = row;
        let place = format!("Agent {} ({})", gpu.node, gpu.chip.target);
        let tid = self.track(dispatch.queue, || format!("{place} queue {}", dispatch.queue))?;
        let mut args = json!({
            "dispatch": dispatch.id,
            "iteration": dispatch.iteration,
            "grid": dispatch.grid,
            "workgroup": dispatch.workgroup,
        });
        for value in row.values.unwrap_or_default() {
            args[label(value)] = value.value.into();
            // A track for each part of the chip would bury the timeline.
            let Some(level) = value.value.filter(|_| value.dimensions.is_empty()) else { continue };
            for (time, level) in [(dispatch.start, level), (dispatch.end, 0.0)] {
                self.stream.push(&json!({
                    "ph": "C",
                    "name": place,
                    "pid": self.pid,
                    "ts": microseconds(time),
                    "args": { value.metric.name(): level },
                }))?;
            }
        }
        self.stream.push(&json!({
            "ph": "X",
            "cat": "kernel",
            "name": row.kernel.name,
            "pid": self.pid,
            "tid": tid,
            "ts": microseconds(dispatch.start),
            "dur": microseconds(dispatch.end.saturating_sub(dispatch.start)),
            "args": args,
        }))
    }

    fn code_object(&mut self, row: &ObjectRow) -> Result<()> {
        let object = &row.object;
        let tid = self.track(CODE_OBJECT_TRACK, || "Code objects".into())?;
        for (what, time) in [("load", Some(object.time)), ("unload", row.unloaded)] {
            let Some(time) = time else { continue };
            self.stream.push(&json!({
                "ph": "i",
                "s": "t",
                "cat": "code_object",
                "name": format!("{what} {}", object.id),
                "pid": self.pid,
                "tid": tid,
                "ts": microseconds(time),
                "args": { "uri": object.uri, "base": format!("{:#x}", object.base), "size": object.size },
            }))?;
        }
        Ok(())
    }

    fn finish(&mut self) -> Result<()> {
        self.stream.close("]}")
    }
}

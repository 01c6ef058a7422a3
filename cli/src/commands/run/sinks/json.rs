//! `results.json`.

use anyhow::Result;
use aqlprofile::metrics::Value;
use serde_json::json;

use super::super::folder::{FORMAT_VERSION, Folder, RESULTS_JSON};
use super::{JsonStream, ObjectRow, Row, Sink, saved};

pub struct Results<'a> {
    stream: JsonStream<'a>,
    /// Few, beside the dispatches, so they wait for the end.
    code_objects: Vec<serde_json::Value>,
}

impl<'a> Results<'a> {
    pub fn new(folder: &'a Folder, simulated: bool) -> Self {
        let opening = format!(
            r#"{{"format_version":{FORMAT_VERSION},"simulated":{simulated},"dispatches":["#
        );
        Self { stream: JsonStream::new(folder, RESULTS_JSON, opening), code_objects: Vec::new() }
    }
}

fn counter(value: &Value) -> serde_json::Value {
    let mut counter = json!({ "name": value.metric.name(), "value": value.value });
    for &dimension in value.dimensions {
        counter[dimension.name().to_lowercase()] = value.coordinates.get(dimension).into();
    }
    counter
}

impl Sink for Results<'_> {
    fn dispatch(&mut self, row: &Row) -> Result<()> {
        let Row { dispatch, kernel, .. } = row;
        let traces = dispatch.traces.iter().map(|trace| {
            let file = saved(&trace.file);
            json!({ "se": trace.se, "bytes": trace.bytes, "outcome": trace.outcome, "file": file })
        });
        self.stream.push(&json!({
            "pass": row.pass,
            "process": row.process.pid,
            "rank": row.process.rank,
            "thread": dispatch.thread,
            "agent": row.gpu.node,
            "target": row.gpu.chip.target,
            "queue": dispatch.queue,
            "dispatch": dispatch.id,
            "kernel": kernel.name,
            "kernel_id": kernel.id,
            "code_object": kernel.code_object,
            "iteration": dispatch.iteration,
            "grid": dispatch.grid,
            "workgroup": dispatch.workgroup,
            "lds_bytes": dispatch.group_bytes,
            "scratch_bytes": dispatch.private_bytes,
            "vgprs": kernel.vector_registers,
            "accum_vgprs": kernel.accumulation_registers,
            "sgprs": kernel.scalar_registers,
            "start_ns": dispatch.start,
            "end_ns": dispatch.end,
            "counters": Vec::from_iter(row.values.unwrap_or_default().iter().map(counter)),
            "traces": Vec::from_iter(traces),
        }))
    }

    fn code_object(&mut self, row: &ObjectRow) -> Result<()> {
        let object = &row.object;
        self.code_objects.push(json!({
            "pass": row.pass,
            "process": row.process.pid,
            "id": object.id,
            "agent": object.node,
            "uri": object.uri,
            "load_base": object.base,
            "load_size": object.size,
            "load_delta": object.delta,
            "loaded_ns": object.time,
            "unloaded_ns": row.unloaded,
            "file": object.file.as_deref().map(saved),
        }));
        Ok(())
    }

    fn finish(&mut self) -> Result<()> {
        self.stream.close(r#"],"code_objects":["#)?;
        self.code_objects.iter().try_for_each(|object| self.stream.push(object))?;
        self.stream.close("]}")
    }
}

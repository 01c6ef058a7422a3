//! CSV files. Those that rocprofv3 has too start with its columns, in its order; ours come after.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::fs::File;
use std::io::BufWriter;

use anyhow::Result;
use aqlprofile::Dimension;

use super::super::folder::{COUNTERS_CSV, Folder, KERNELS_CSV, OBJECTS_CSV, TRACES_CSV};
use super::{ObjectRow, Row, Sink, saved};
use crate::output::Cell;

/// rocprofv3 reports LDS in whole allocation blocks.
const LDS_BLOCK_BYTES: u64 = 512;

type Fields = Vec<(&'static str, Cell)>;

pub struct Tables<'a> {
    folder: &'a Folder,
    by: &'a [Dimension],
    simulated: bool,
    files: HashMap<&'static str, csv::Writer<BufWriter<File>>>,
}

impl<'a> Tables<'a> {
    pub fn new(folder: &'a Folder, by: &'a [Dimension], simulated: bool) -> Self {
        Self { folder, by, simulated, files: HashMap::new() }
    }

    /// A file's first row creates it.
    fn write(&mut self, name: &'static str, pass: usize, mut fields: Fields) -> Result<()> {
        fields.extend([("Pass", pass.into()), ("Simulated", self.simulated.into())]);
        let file = match self.files.entry(name) {
            Entry::Occupied(file) => file.into_mut(),
            Entry::Vacant(place) => {
                let mut builder = csv::WriterBuilder::new();
                builder.quote_style(csv::QuoteStyle::NonNumeric);
                let file = place.insert(builder.from_writer(self.folder.create(name)?));
                file.write_record(fields.iter().map(|(column, _)| column))?;
                file
            }
        };
        Ok(file.write_record(fields.iter().map(|(_, cell)| cell.for_csv()))?)
    }
}

fn agent(node: u32) -> (&'static str, Cell) {
    ("Agent_Id", format!("Agent {node}").into())
}

fn resources(Row { dispatch, kernel, .. }: &Row) -> [(&'static str, Cell); 5] {
    [
        (
            "LDS_Block_Size",
            u64::from(dispatch.group_bytes).next_multiple_of(LDS_BLOCK_BYTES).into(),
        ),
        ("Scratch_Size", dispatch.private_bytes.into()),
        ("VGPR_Count", kernel.vector_registers.into()),
        ("Accum_VGPR_Count", kernel.accumulation_registers.into()),
        ("SGPR_Count", kernel.scalar_registers.into()),
    ]
}

fn times(Row { dispatch, .. }: &Row) -> [(&'static str, Cell); 2] {
    [("Start_Timestamp", dispatch.start.into()), ("End_Timestamp", dispatch.end.into())]
}

fn product(extents: [u32; 3]) -> Cell {
    extents.into_iter().map(u64::from).fold(1, u64::saturating_mul).into()
}

/// The columns before the counter's.
fn counted(row: &Row) -> Fields {
    let Row { dispatch, kernel, .. } = row;
    let mut fields = vec![
        ("Correlation_Id", dispatch.id.into()),
        ("Dispatch_Id", dispatch.id.into()),
        agent(row.gpu.node),
        ("Queue_Id", dispatch.queue.into()),
        ("Process_Id", row.process.pid.into()),
        ("Thread_Id", dispatch.thread.into()),
        ("Grid_Size", product(dispatch.grid)),
        ("Kernel_Id", kernel.id.into()),
        ("Kernel_Name", kernel.name.as_str().into()),
        ("Workgroup_Size", product(dispatch.workgroup.map(u32::from))),
    ];
    fields.extend(resources(row));
    fields
}

fn timed(row: &Row) -> Fields {
    let Row { dispatch, kernel, .. } = row;
    let mut fields = vec![
        ("Kind", "KERNEL_DISPATCH".into()),
        agent(row.gpu.node),
        ("Queue_Id", dispatch.queue.into()),
        // Streams are HIP's; the HSA runtime knows only queues.
        ("Stream_Id", 0u32.into()),
        ("Thread_Id", dispatch.thread.into()),
        ("Dispatch_Id", dispatch.id.into()),
        ("Kernel_Id", kernel.id.into()),
        ("Kernel_Name", kernel.name.as_str().into()),
        ("Correlation_Id", dispatch.id.into()),
    ];
    fields.extend(times(row).into_iter().chain(resources(row)));
    let workgroup = ["Workgroup_Size_X", "Workgroup_Size_Y", "Workgroup_Size_Z"];
    fields.extend(workgroup.into_iter().zip(dispatch.workgroup.map(|size| u32::from(size).into())));
    let grid = ["Grid_Size_X", "Grid_Size_Y", "Grid_Size_Z"];
    fields.extend(grid.into_iter().zip(dispatch.grid.map(Cell::from)));
    fields.push(("Process_Id", row.process.pid.into()));
    fields
}

impl Sink for Tables<'_> {
    fn dispatch(&mut self, row: &Row) -> Result<()> {
        for trace in &row.dispatch.traces {
            let fields = vec![
                ("Process_Id", row.process.pid.into()),
                ("Dispatch_Id", row.dispatch.id.into()),
                agent(row.gpu.node),
                ("Kernel_Name", row.kernel.name.as_str().into()),
                ("Shader_Engine", trace.se.into()),
                ("Bytes", trace.bytes.into()),
                ("Outcome", trace.outcome.as_str().into()),
                ("File", Cell::text(saved(&trace.file).display())),
            ];
            self.write(TRACES_CSV, row.pass, fields)?;
        }
        let Some(values) = row.values else { return self.write(KERNELS_CSV, row.pass, timed(row)) };
        for value in values {
            let mut fields = counted(row);
            fields.push(("Counter_Name", value.metric.name().into()));
            fields.push(("Counter_Value", value.value.map_or(Cell::Undefined, Cell::from)));
            fields.extend(times(row));
            fields.extend(self.by.iter().map(|&dimension| {
                let has = value.dimensions.contains(&dimension);
                (dimension.name(), has.then(|| value.coordinates.get(dimension)).into())
            }));
            self.write(COUNTERS_CSV, row.pass, fields)?;
        }
        Ok(())
    }

    fn code_object(&mut self, row: &ObjectRow) -> Result<()> {
        let object = &row.object;
        let fields = vec![
            ("Process_Id", row.process.pid.into()),
            ("Code_Object_Id", object.id.into()),
            agent(object.node),
            ("URI", object.uri.as_str().into()),
            ("Load_Base", format!("{:#x}", object.base).into()),
            ("Load_Size", object.size.into()),
            // In two's complement, as a leading minus would be quoted for spreadsheets.
            ("Load_Delta", format!("{:#x}", object.delta).into()),
            ("Load_Timestamp", object.time.into()),
            ("Unload_Timestamp", row.unloaded.into()),
            ("File", object.file.as_deref().map(|file| saved(file).display().to_string()).into()),
        ];
        self.write(OBJECTS_CSV, row.pass, fields)
    }

    fn finish(&mut self) -> Result<()> {
        Ok(self.files.values_mut().try_for_each(csv::Writer::flush)?)
    }
}

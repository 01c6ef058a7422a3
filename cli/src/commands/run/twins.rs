//! Finding a dispatch again in an earlier pass, for metrics whose inputs do not fit in one.
//!
//! Process ids differ between runs, and dispatch ids do when several threads submit. What repeats
//! is "the third launch of this kernel, with this grid, in the second process of this name".

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};

use aqlprofile_tool::recording::{DispatchRecord, ProcessRecord, Record, Records};

/// A process as it is known across runs.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Role {
    name: String,
    rank: Option<u64>,
    /// Among the processes of this name and rank, in the order in which they started.
    ordinal: usize,
}

impl Role {
    pub fn new<'a>(
        process: &ProcessRecord,
        earlier: impl Iterator<Item = &'a ProcessRecord>,
    ) -> Self {
        let alike =
            earlier.filter(|other| other.name == process.name && other.rank == process.rank);
        Self { name: process.name.clone(), rank: process.rank, ordinal: alike.count() }
    }
}

/// GPU, kernel name (by number), iteration and grid.
type Launch = (usize, usize, u64, [u32; 3]);

struct Indexed {
    path: PathBuf,
    /// Only offsets stay in memory; the counts are read again.
    offsets: HashMap<Launch, u64>,
}

/// The dispatches of one job's passes so far.
#[derive(Default)]
pub struct Twins {
    kernels: HashMap<String, usize>,
    files: HashMap<(usize, Role), Indexed>,
    /// The files of the process that is being read, by pass.
    open: HashMap<usize, Records>,
}

impl Twins {
    fn launch(&mut self, kernel: &str, dispatch: &DispatchRecord) -> Launch {
        let next = self.kernels.len();
        let kernel = match self.kernels.get(kernel) {
            Some(&known) => known,
            None => *self.kernels.entry(kernel.into()).or_insert(next),
        };
        (dispatch.gpu, kernel, dispatch.iteration, dispatch.grid)
    }

    pub fn begin_process(&mut self) {
        self.open.clear();
    }

    pub fn remember(
        &mut self,
        (pass, role): (usize, &Role),
        kernel: &str,
        dispatch: &DispatchRecord,
        (path, offset): (&Path, u64),
    ) {
        let launch = self.launch(kernel, dispatch);
        let new = || Indexed { path: path.into(), offsets: HashMap::new() };
        self.files.entry((pass, role.clone())).or_insert_with(new).offsets.insert(launch, offset);
    }

    /// The result buffer of the same launch in `pass`.
    pub fn find(
        &mut self,
        (pass, role): (usize, &Role),
        kernel: &str,
        dispatch: &DispatchRecord,
    ) -> io::Result<Option<Vec<u64>>> {
        let launch = self.launch(kernel, dispatch);
        let Some(file) = self.files.get(&(pass, role.clone())) else { return Ok(None) };
        let Some(&offset) = file.offsets.get(&launch) else { return Ok(None) };
        let mut records = self.open.remove(&pass).map_or_else(|| Records::open(&file.path), Ok)?;
        records.seek(offset)?;
        let twin = records.read()?;
        self.open.insert(pass, records);
        Ok(match twin {
            Some(Record::Dispatch(twin)) => twin.counts.map(|(_, words)| words),
            _ => None,
        })
    }
}

//! Packets that read AMD GPU performance counters and thread traces.
#![forbid(unsafe_code)]

mod agent;
#[cfg(feature = "catalog")]
pub mod catalog;
mod counters;
mod error;
mod event;
#[cfg(feature = "input")]
pub mod input;
mod memory;
#[cfg(feature = "catalog")]
pub mod metrics;
#[cfg(feature = "catalog")]
pub mod passes;
mod shape;
mod stream;
pub mod trace;

pub use agent::{Agent, BlockInfo, CuBitmap, Dialect, QueueCommand, Target, Topology};
pub use aqlprofile_gfx_tables::{Generation, Ip, RegisterBases};
pub use aqlprofile_pm4 as pm4;
pub use counters::{
    CounterPackets, Layout, Options, ResultField, ResultFields, Results, Sample, Samples, Stream,
};
pub use error::{Error, Result};
pub use event::{Accumulation, Block, Event};
pub use memory::{BufferKind, Memory, MemoryError};
pub use shape::{Coordinates, Dimension, Shape};

//! A tool built on the Rust API, for `tests/tool.rs`. It prints what it is told, and misbehaves.
#![allow(clippy::print_stdout)]

use aqlprofile::{Block, Event};
use aqlprofile_tool::{Choice, Counters, Dispatch, Error, LoadedObject, Measurement, Profiler};

struct Unruly;

impl Profiler for Unruly {
    fn choose(&self, dispatch: &Dispatch) -> Choice {
        match dispatch.id {
            2 => Choice::Pass,
            3 => Choice::Skip,
            4 => Choice::Time,
            5 => Choice::Count(Counters::new([Event::new(Block::SQ, 99_999)])),
            6 => panic!("cannot choose"),
            9.. if dispatch.queue == 1 => {
                Choice::Count(Counters::new([Event::new(Block::SQ, 99_999)]))
            }
            _ => Choice::Count(Counters::new([Event::new(Block::SQ, 4)])),
        }
    }

    fn completed(&self, dispatch: &Dispatch, measurement: Measurement<'_>) {
        assert!(dispatch.id != 7, "cannot take it");
        let (id, name) = (dispatch.id, dispatch.kernel.name());
        let waves = measurement.counters.map(|results| results.sums()[0]);
        println!("tool: {id} is launch {} of {name}: {waves:?}", dispatch.iteration);
    }

    fn missed(&self, dispatch: &Dispatch, reason: &Error) {
        println!("tool: {} missed, bad event {}", dispatch.id, matches!(reason, Error::Profile(_)));
    }

    fn code_object_loaded(&self, object: &LoadedObject) {
        println!("tool: loaded {} with {} kernels", object.id, object.kernels.len());
    }

    fn code_object_unloading(&self, object: &LoadedObject) {
        println!("tool: unloading {}", object.id);
    }

    fn problem(&self, error: &Error) {
        println!("tool: {error}");
    }

    fn finish(&self) {
        println!("tool: finished");
    }
}

aqlprofile_tool::profiler!(Unruly);

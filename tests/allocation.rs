//! The paths that run for every dispatch allocate nothing.

use std::alloc::{GlobalAlloc, System};
use std::cell::Cell;
use std::hint::black_box;

use aqlprofile::{Agent, Event, Layout, Options, Stream};

struct Counting;

thread_local! {
    static ALLOCATIONS: Cell<usize> = const { Cell::new(0) };
}

// SAFETY: every call goes to the system's allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: std::alloc::Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller's promise is passed on.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: std::alloc::Layout) {
        // SAFETY: the caller's promise is passed on.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

fn allocations(work: impl FnOnce()) -> usize {
    let before = ALLOCATIONS.get();
    work();
    ALLOCATIONS.get() - before
}

#[test]
fn encoding_iterating_and_summing_allocate_nothing() {
    assert_eq!(allocations(|| drop(black_box(Box::new(0)))), 1);
    for (name, compact) in Agent::preset_names().flat_map(|name| [(name, false), (name, true)]) {
        let agent = Agent::preset(name).unwrap();
        let events: Vec<_> = agent.blocks().map(|info| Event::new(info.block(), 1)).collect();
        let layout =
            Layout::with_options(&agent, &events, Options::default().compact(compact)).unwrap();
        let mut commands = vec![0; layout.command_bytes() / 4];
        let (words, mut sums) = (vec![1; layout.result_words()], vec![0; events.len()]);

        let count = allocations(|| {
            for stream in Stream::ALL {
                black_box(layout.encode(stream, 0x1000, &mut commands).unwrap());
            }
            for sample in
                layout.samples(&words).unwrap().chain(layout.deltas(&words, &words).unwrap())
            {
                black_box((sample.value, sample.coordinates()));
            }
            layout.sums(&words, &mut sums).unwrap();
        });
        assert_eq!(count, 0, "{name}");
    }
}

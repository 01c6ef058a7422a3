//! How the C library scales with threads, events and live handles. It prints ratios, which
//! criterion has no place for.
#![allow(clippy::print_stdout)]

use std::ffi::{CString, c_void};
use std::hint::black_box;
use std::mem::MaybeUninit;
use std::ptr;
use std::time::Instant;

use aqlprofile::Block;
use aqlprofile_benches::{Case, FULL_PASS};
use hsa_amd_aqlprofile64::abi::*;
use hsa_amd_aqlprofile64::*;

const ARENA_WORDS: usize = 1 << 17;

/// One thread's client of the library. Its handles all share two buffers, so that the figures
/// are the library's own.
struct Client {
    agent: aqlprofile_agent_handle_t,
    events: Vec<aqlprofile_pmc_event_t>,
    arena: Vec<u64>,
}

unsafe extern "C" fn alloc(out: *mut *mut c_void, _: u64, flags: u32, arena: *mut c_void) -> u32 {
    let is_results = flags >> 2 == AQLPROFILE_MEMORY_HINT_DEVICE_UNCACHED;
    // SAFETY: the library passes a valid `out`, and half an arena holds any buffer of these cases.
    unsafe { *out = arena.byte_add(if is_results { 0 } else { 4 * ARENA_WORDS }) };
    HSA_STATUS_SUCCESS
}

unsafe extern "C" fn copy(
    to: *mut c_void,
    from: *const c_void,
    bytes: usize,
    _: *mut c_void,
) -> u32 {
    // SAFETY: the library passes valid ranges.
    unsafe { to.copy_from_nonoverlapping(from, bytes) };
    HSA_STATUS_SUCCESS
}

unsafe extern "C" fn on_sample(
    _: aqlprofile_pmc_event_t,
    _: u64,
    value: u64,
    _: *mut c_void,
) -> u32 {
    black_box(value);
    HSA_STATUS_SUCCESS
}

impl Client {
    fn new(case: &Case) -> Self {
        let (name, topology) =
            (CString::new(case.agent.target().name()).unwrap(), case.agent.topology());
        let info = aqlprofile_agent_info_t {
            agent_gfxip: name.as_ptr(),
            xcc_num: topology.xccs,
            se_num: topology.shader_engines,
            cu_num: topology.compute_units,
            shader_arrays_per_se: topology.arrays_per_engine,
        };
        let mut agent = aqlprofile_agent_handle_t { handle: 0 };
        // SAFETY: both pointers are to live values.
        assert_eq!(unsafe { aqlprofile_register_agent(&mut agent, &info) }, HSA_STATUS_SUCCESS);
        let events = case.events.iter().map(|event| aqlprofile_pmc_event_t {
            block_index: event.instance,
            event_id: event.id,
            flags: 0,
            block_name: event.block.id(),
        });
        Self { agent, events: events.collect(), arena: vec![0; ARENA_WORDS] }
    }

    /// Creates packets and decodes them once.
    fn create_and_decode(&mut self) -> aqlprofile_handle_t {
        let (events, event_count) = (self.events.as_ptr(), self.events.len() as u32);
        let profile = aqlprofile_pmc_profile_t { agent: self.agent, events, event_count };
        let (mut handle, mut packets) = (aqlprofile_handle_t { handle: 0 }, MaybeUninit::uninit());
        let (packets, arena) = (packets.as_mut_ptr(), self.arena.as_mut_ptr().cast());
        // SAFETY: the pointers are to live values, and the arena outlives each use of the handle.
        let statuses = unsafe {
            [
                aqlprofile_pmc_create_packets(
                    &mut handle,
                    packets,
                    profile,
                    Some(alloc),
                    None,
                    Some(copy),
                    arena,
                ),
                aqlprofile_pmc_iterate_data(handle, Some(on_sample), ptr::null_mut()),
            ]
        };
        assert_eq!(statuses, [HSA_STATUS_SUCCESS; 2]);
        handle
    }

    fn cycle(&mut self, times: usize) {
        (0..times).for_each(|_| aqlprofile_pmc_delete_packets(self.create_and_decode()));
    }
}

/// The shortest of nine runs, in seconds.
fn fastest(mut work: impl FnMut()) -> f64 {
    let run = |_| {
        let start = Instant::now();
        work();
        start.elapsed().as_secs_f64()
    };
    (0..9).map(run).fold(f64::INFINITY, f64::min)
}

fn heap_bytes() -> usize {
    // SAFETY: it only reads the allocator's statistics.
    let statistics = unsafe { libc::mallinfo2() };
    statistics.uordblks + statistics.hblkhd
}

fn threads(case: &Case, cycles: usize) {
    let seconds = |threads| {
        fastest(|| {
            std::thread::scope(|scope| {
                (0..threads).for_each(|_| drop(scope.spawn(|| Client::new(case).cycle(cycles))));
            });
        })
    };
    println!(
        "{:16} two threads do {:.2} times the work of one",
        case.name,
        2.0 * seconds(1) / seconds(2)
    );
}

/// Keeps `count` handles alive at once, and prints the cost of each.
fn live_handles(case: &Case, count: usize) {
    let (mut client, mut handles, mut bytes) = (Client::new(case), Vec::with_capacity(count), 0);
    let seconds = fastest(|| {
        let before = heap_bytes();
        handles.extend((0..count).map(|_| client.create_and_decode()));
        bytes = heap_bytes().saturating_sub(before);
        handles.drain(..).for_each(|handle| aqlprofile_pmc_delete_packets(handle));
    });
    let (nanoseconds, events) = (1e9 * seconds / count as f64, case.events.len());
    println!(
        "{events:3} events, {count:6} live handles: {nanoseconds:6.0} ns and {:6} bytes each",
        bytes / count
    );
}

fn main() {
    println!("Each figure covers creating, decoding once and deleting, through the C ABI.");
    let one = Case::new("mi300x", "one", &[(Block::SQ, 1)]);
    threads(&one, 100_000);
    threads(&Case::new("mi300x", "pass", &FULL_PASS), 2_000);
    for count in [1_000, 10_000, 100_000] {
        live_handles(&one, count);
    }
    let mut events = Case::new("mi210", "tcp", &[(Block::TCP, 4)]);
    for count in [50, 5] {
        events.events.truncate(count);
        live_handles(&events, 10);
    }
}

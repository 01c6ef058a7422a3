use std::cell::RefCell;

use aqlprofile::{Block, BufferKind, CounterPackets, Event, Layout, Memory, MemoryError, Stream};

use crate::{WAVES, preset};

/// Logs its calls, and fails the one whose number is `failing`.
#[derive(Default)]
struct Ledger {
    calls: RefCell<Vec<String>>,
    failing: Option<usize>,
    /// Added to the address of the results, and of the commands.
    misalignment: [u64; 2],
}

impl Ledger {
    fn log(&self, call: String) -> Result<(), MemoryError> {
        self.calls.borrow_mut().push(call);
        match self.failing == Some(self.calls.borrow().len()) {
            true => Err(MemoryError::new("out of order")),
            false => Ok(()),
        }
    }

    fn count(&self, prefix: &str) -> usize {
        self.calls.borrow().iter().filter(|call| call.starts_with(prefix)).count()
    }
}

impl Memory for Ledger {
    type Buffer = BufferKind;

    fn alloc(&self, bytes: usize, kind: BufferKind) -> Result<BufferKind, MemoryError> {
        self.log(format!("alloc {bytes} {kind:?}")).map(|()| kind)
    }

    fn free(&self, kind: BufferKind) {
        self.calls.borrow_mut().push(format!("free {kind:?}"));
    }

    fn address(&self, kind: &BufferKind) -> u64 {
        let [results, commands] = self.misalignment;
        if *kind == BufferKind::Results { 0x10_0000 + results } else { 0x20_0000 + commands }
    }

    fn write(&self, kind: &mut BufferKind, _: usize, bytes: &[u8]) -> Result<(), MemoryError> {
        self.log(format!("write {} {kind:?}", bytes.len()))
    }

    fn read(&self, _: &BufferKind, _: usize, bytes: &mut [u8]) -> Result<(), MemoryError> {
        bytes.fill(1);
        Ok(())
    }
}

fn layout(event: Event) -> Layout {
    Layout::new(&preset("mi210"), &[event]).unwrap()
}

#[test]
fn buffers_have_the_announced_sizes_and_are_freed_on_drop() {
    let (ledger, layout) = (Ledger::default(), layout(WAVES));
    let bytes = layout.command_bytes();
    let packets = CounterPackets::new(layout, &ledger).unwrap();
    for stream in Stream::ALL {
        let buffer = packets.packet(stream).indirect_buffer();
        assert_eq!(buffer.stream_dwords(), packets.layout().stream_dwords(stream));
        assert!(buffer.address() + 4 * buffer.stream_dwords() as u64 <= 0x20_0000 + bytes as u64);
    }
    drop(packets);
    let (alloc, write) = (format!("alloc {bytes} Commands"), format!("write {bytes} Commands"));
    assert_eq!(
        *ledger.calls.borrow(),
        ["alloc 64 Results", &alloc, &write, "free Results", "free Commands"]
    );
}

#[test]
fn a_failure_frees_what_was_allocated() {
    for (failing, frees) in [(1, 0), (2, 1), (3, 2)] {
        let ledger = Ledger { failing: Some(failing), ..Ledger::default() };
        assert_eq!(
            CounterPackets::new(layout(WAVES), &ledger).unwrap_err().to_string(),
            "out of order"
        );
        assert_eq!(ledger.count("free"), frees);
    }
    for (misalignment, frees) in [([4, 0], 1), ([0, 2], 2)] {
        let ledger = Ledger { misalignment, ..Ledger::default() };
        let error = CounterPackets::new(layout(WAVES), &ledger).unwrap_err();
        assert!(error.to_string().contains("not aligned"), "{error}");
        assert_eq!((ledger.count("write"), ledger.count("free")), (0, frees));
    }
}

#[test]
fn results_of_different_events_cannot_be_subtracted() {
    let results =
        |event| CounterPackets::new(layout(event), Ledger::default()).unwrap().results().unwrap();
    assert_eq!(results(WAVES).since(&results(WAVES)).unwrap().sums(), [0]);
    assert!(results(WAVES).since(&results(Event::new(Block::SQ, 5))).is_err());
}

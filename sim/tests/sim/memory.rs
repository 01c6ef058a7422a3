//! The arena.

use aqlprofile::{BufferKind, Memory};
use aqlprofile_sim::{AddressSpace, Arena, Unmapped};

#[test]
fn bytes_cross_pages_and_unwritten_ones_are_not_zero() {
    let arena = Arena::new();
    let mut buffer = arena.alloc(16 << 30, BufferKind::TraceData).unwrap();
    let offset = (8 << 30) - 2;
    arena.write(&mut buffer, offset, &[1, 2, 3, 4]).unwrap();
    let mut bytes = [0; 6];
    arena.load(buffer.address() + offset as u64 - 1, &mut bytes).unwrap();
    assert_eq!(bytes, [Arena::FILL, 1, 2, 3, 4, Arena::FILL]);
}

#[test]
fn an_overrun_writes_nothing() {
    let mut arena = Arena::new();
    let mut buffer = arena.alloc(4096, BufferKind::Results).unwrap();
    let _next = arena.alloc(4096, BufferKind::Results).unwrap();
    let address = buffer.address() + 4092;
    assert_eq!(arena.store(address, &[0; 8]), Err(Unmapped { address, bytes: 8 }));
    assert!(arena.store(address + 4, &[0]).is_err());
    assert!(arena.write(&mut buffer, usize::MAX, &[0]).is_err());
    let mut last = [0; 4];
    arena.read(&buffer, 4092, &mut last).unwrap();
    assert_eq!(last, [Arena::FILL; 4]);
}

#[test]
fn a_freed_buffer_stays_unmapped() {
    let mut arena = Arena::new();
    let buffer = arena.alloc(64, BufferKind::Results).unwrap();
    let address = buffer.address();
    arena.free(buffer);
    let _again = arena.alloc(64, BufferKind::Results).unwrap();
    assert!(arena.store(address, &[0]).is_err());
    assert_eq!(arena.buffer_count(), 1);
}

#[test]
fn addresses_are_reused_once_they_run_out() {
    let arena = Arena::new();
    let kept = arena.alloc(1 << 40, BufferKind::TraceData).unwrap();
    for _ in 0..100 {
        let buffer = arena.alloc(1 << 40, BufferKind::TraceData).unwrap();
        assert!(buffer.address() > kept.address() + (1 << 40));
        arena.free(buffer);
    }
    assert!(arena.alloc(usize::MAX, BufferKind::TraceData).is_err());
}

#[test]
fn fixed_mappings_cannot_overlap() {
    let arena = Arena::new();
    arena.map_at(0x1000, 0x1000).unwrap();
    assert!(arena.map_at(0x1fff, 1).is_err() && arena.map_at(0, 0x1001).is_err());
    assert!(arena.map_at(u64::MAX, 2).is_err());
    assert!(arena.map_at(0x2000, 1).is_ok());
}

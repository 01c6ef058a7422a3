//! Sample records, built by their documented byte offsets.

use aqlprofile::Target;
use aqlprofile_kfd::pc_sampling::{Activity, Instruction, Method, Place, Sample, Stall};
use proptest::prelude::*;

use crate::fake_driver::put;

fn decode(target: &str, method: Method, hw_id: u32, snapshot: [u32; 2]) -> Option<Sample> {
    let mut record = [0; 64];
    put(&mut record, 0, 0x7f00_0000_1040_u64.to_ne_bytes());
    put(&mut record, 8, 0xffff_0000_0000_00ff_u64.to_ne_bytes());
    let words = [11, 22, 33, 5 << 8 | 0xc0 | 37, hw_id, snapshot[0], snapshot[1], 0xabc];
    for (index, word) in words.into_iter().enumerate() {
        put(&mut record, 16 + 4 * index, word.to_ne_bytes());
    }
    put(&mut record, 48, 123_456_789_000_u64.to_ne_bytes());
    put(&mut record, 56, 0xffff_fe01_ff00_0002_u64.to_ne_bytes());
    Sample::decode(&record, method, target.parse().unwrap())
}

fn fields(place: Place) -> [u32; 6] {
    [
        place.chiplet,
        place.shader_engine,
        place.shader_array,
        place.cu_or_wgp,
        place.simd,
        place.wave_slot,
    ]
}

#[test]
fn a_host_trap_record_gives_every_field() {
    let sample =
        decode("gfx942", Method::HostTrap, 6 << 13 | 1 << 12 | 9 << 8 | 2 << 4 | 7, [0; 2])
            .unwrap();
    assert_eq!((sample.pc, sample.exec_mask), (0x7f00_0000_1040, 0xffff_0000_0000_00ff));
    assert_eq!((sample.workgroup, sample.wave_in_workgroup), ([11, 22, 33], 37));
    assert_eq!(fields(sample.place), [5, 6, 1, 9, 2, 7]);
    assert_eq!(
        (sample.timestamp, sample.packet_index, sample.doorbell),
        (123_456_789_000, 0x100_0002, 0x201)
    );
    assert_eq!(sample.snapshot, None);
}

#[test]
fn later_chips_lay_the_hardware_id_out_differently() {
    let sample =
        decode("gfx1201", Method::HostTrap, 3 << 18 | 1 << 16 | 4 << 10 | 2 << 8 | 17, [0; 2]);
    assert_eq!(fields(sample.unwrap().place), [5, 3, 1, 4, 2, 17]);
}

#[test]
fn a_stochastic_record_says_what_the_wave_did() {
    let snapshot = |state| {
        decode("gfx942", Method::Stochastic, 0, [state, 0xc0 | 24]).unwrap().snapshot.unwrap()
    };
    assert_eq!(snapshot(1 << 3 | 0b11).activity, Some(Activity::Issued(Instruction::Matrix)));
    assert_eq!(snapshot(10 << 3 | 0b11).activity, Some(Activity::Issued(Instruction::BranchTaken)));
    assert_eq!(snapshot(15 << 3 | 0b11).activity, Some(Activity::Issued(Instruction::Other)));
    assert_eq!(snapshot(2 << 7 | 1).activity, Some(Activity::Stalled(Stall::WaitCount)));
    assert_eq!((snapshot(1).waves_on_cu, snapshot(1).registers), (Some(24), [1, 0xd8, 0xabc]));
}

#[test]
fn stochastic_records_that_the_hardware_disowns_are_dropped() {
    assert_eq!(decode("gfx942", Method::Stochastic, 0, [0b10, 0]), None);
    assert_eq!(decode("gfx942", Method::Stochastic, 0, [1 << 26 | 1, 0]), None);
}

#[test]
fn only_gfx950_steps_back_in_the_middle_of_a_macro() {
    let pc = |target| decode(target, Method::Stochastic, 0, [1, 1 << 31]).unwrap().pc & 0xffff;
    assert_eq!((pc("gfx950"), pc("gfx942")), (0x1038, 0x1040));
}

proptest! {
    #[test]
    fn any_bytes_decode_to_a_pc_near_the_recorded_one(record: [u8; 64]) {
        let recorded = u64::from_ne_bytes(record[..8].try_into().unwrap());
        for target in Target::all() {
            prop_assert_eq!(Sample::decode(&record, Method::HostTrap, target).unwrap().pc, recorded);
            if let Some(sample) = Sample::decode(&record, Method::Stochastic, target) {
                prop_assert!([0, 8].contains(&recorded.wrapping_sub(sample.pc)));
            }
        }
    }
}

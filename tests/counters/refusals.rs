use aqlprofile::{
    Accumulation, Agent, Block, CuBitmap, Event, Ip, Layout, RegisterBases, Stream, Topology,
};

use crate::{WAVES, agent, filling, preset};

fn refusal(gpu: &str, events: &[Event]) -> String {
    Layout::new(&preset(gpu), events).unwrap_err().to_string()
}

#[test]
fn a_bad_event_is_named_with_its_value_and_limit() {
    let accumulated = |event: Event| event.accumulated(Accumulation::HighRes);
    for (gpu, event, message) in [
        ("mi300x", Event::new(Block::GL2C, 1), "gfx942 has no counter block GL2C"),
        ("mi300x", Event::new(Block::from_id(999), 1), "gfx942 has no counter block #999"),
        ("mi300x", Event::new(Block::TCC, 1).at(16), "TCC has no instance 16: this GPU has 16"),
        (
            "mi300x",
            Event::new(Block::SQ, 512),
            "SQ event 512 does not fit the select field, whose largest value is 511",
        ),
        ("mi300x", accumulated(Event::new(Block::GRBM, 0)), "GRBM events cannot be accumulated"),
        ("rx9070xt", accumulated(WAVES), "SQ events cannot be accumulated on gfx1201"),
    ] {
        // Alone, and after a good event of the same block, which takes another path.
        for events in [&[event][..], &[Event::new(event.block, 1), event]] {
            assert!(refusal(gpu, events).starts_with(message), "{}", refusal(gpu, events));
        }
    }
}

#[test]
fn too_many_events_for_a_block_say_how_many_slots_are_needed() {
    let sq = |count| (0..count).map(|id| Event::new(Block::SQ, id));
    let needs = |count| format!("SQ instance 0 needs {count} counter slots and has 8");
    assert_eq!(refusal("rx9070xt", &sq(11).collect::<Vec<_>>()), needs(11));
    let with_alias: Vec<_> = sq(8).chain([Event::new(Block::SQ_CS, 4)]).collect();
    assert_eq!(refusal("mi210", &with_alias), needs(9));
    let with_sources: Vec<_> = sq(5).map(|event| event.accumulated(Accumulation::LowRes)).collect();
    assert_eq!(refusal("mi210", &with_sources), needs(10));
}

#[test]
fn the_number_of_events_is_limited() {
    assert_eq!(refusal("mi210", &[]), "no events were requested");
    assert_eq!(refusal("mi210", &[WAVES; 4097]), "4097 events were requested; the limit is 4096");
}

#[test]
fn a_bad_topology_is_named() {
    let one_cu = CuBitmap::new([[0, 0, 0, 1], [0; 4], [0; 4], [0; 4]]);
    for (target, topology, message) in [
        ("gfx942", Topology::new(9, 36, 304, 1), "number of XCCs is 9"),
        ("gfx1100", Topology::new(2, 6, 96, 2), "number of XCCs is 2"),
        ("gfx1100", Topology::new(1, 0, 96, 2), "number of shader engines is 0"),
        ("gfx1100", Topology::new(1, u32::MAX, 96, 2), "range of 1 to 16"),
        ("gfx1100", Topology::new(1, 6, 96, 0), "arrays per shader engine is 0"),
        ("gfx900", Topology::new(1, 4, 0, 1), "compute units is 0"),
        ("gfx1100", Topology::new(1, 1, 96, 1), "WGPs per shader array is 48"),
        ("gfx942", Topology::new(8, 30, 304, 1), "30 shader engines do not divide evenly"),
        ("gfx1100", Topology::new(1, 12, 96, 2).with_cu_bitmap(one_cu), "CU bitmap"),
        ("gfx1100", Topology::new(1, 2, 32, 2).with_cu_bitmap(one_cu), "CU bitmap"),
    ] {
        let error = agent(target, topology).unwrap_err().to_string();
        assert!(error.contains(message), "{error}");
    }
}

#[test]
fn bases_that_no_packet_reaches_are_refused() {
    let usual = preset("rx7600");
    for segments in [[0x1260, 0], [0, 0xA000], [u32::MAX, u32::MAX]] {
        let bases = RegisterBases::default().with(Ip::Gc, &segments);
        let error = Agent::with_bases(usual.target(), usual.topology(), &bases).unwrap_err();
        assert!(error.to_string().contains("no packet reaches"), "{error}");
    }
}

#[test]
fn small_or_misaligned_buffers_are_refused() {
    let layout = Layout::new(&preset("mi210"), &[WAVES]).unwrap();
    let text = |error: aqlprofile::Error| error.to_string();
    let encode =
        |address, dwords| layout.encode(Stream::Stop, address, &mut vec![0; dwords]).map(drop);
    assert_eq!(
        encode(0, 10).map_err(text).unwrap_err(),
        "the command buffer holds 40 bytes and needs 44"
    );
    assert!(encode(4, 11).map_err(text).unwrap_err().contains("not aligned to 8 bytes"));
    assert!(layout.samples(&[0; 7]).is_err() && layout.deltas(&[0; 7], &[0; 8]).is_err());
    assert!(layout.sums(&[0; 8], &mut []).is_err());
}

#[test]
fn the_largest_topologies_still_fit_a_packet() {
    for (target, topology) in
        [("gfx950", Topology::new(8, 128, 2048, 1)), ("gfx1201", Topology::new(1, 16, 2048, 4))]
    {
        let agent = agent(target, topology).unwrap();
        let layout = Layout::new(&agent, &filling(&agent, |_| true)).unwrap();
        let dwords = layout.stream(Stream::Read, 0).unwrap().len();
        assert!(dwords > 100_000 && agent.packet(0, dwords).is_ok(), "{target}: {dwords}");
        let memory = aqlprofile_sim::Gpu::new(&agent).memory().clone();
        let packets = aqlprofile::CounterPackets::new(layout, memory).unwrap();
        assert_eq!(packets.read().indirect_buffer().stream_dwords(), dwords);
    }
}

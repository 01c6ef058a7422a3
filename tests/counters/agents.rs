use aqlprofile::{
    Agent, Block, CuBitmap, Dialect, Dimension, Ip, Layout, RegisterBases, Stream, Target, Topology,
};

use crate::{WAVES, agent, filling, preset};

#[test]
fn every_target_counts_with_every_slot_in_every_dialect() {
    assert_eq!(Target::all().count(), 32);
    for target in Target::all() {
        for dialect in [Dialect::Corrected, Dialect::CorrectedV1, Dialect::AmdV2, Dialect::AmdV1] {
            let agent = Agent::named(target.name()).unwrap().in_dialect(dialect);
            let events = filling(&agent, |_| true);
            let layout = Layout::new(&agent, &events).unwrap();
            assert!(events.len() < Layout::MAX_EVENTS / 4, "{target}");
            assert_eq!(layout.sample_count(), layout.result_words(), "{target}");
            assert!(agent.blocks().all(|info| info.block().name().is_some()));
        }
    }
}

#[test]
fn names_may_have_suffixes_and_any_case() {
    assert_eq!("gfx90a:sramecc+:xnack-".parse::<Target>().unwrap().name(), "gfx90a");
    assert_eq!(Agent::named("GFX942").unwrap(), preset("MI300X"));
    assert_eq!("tcc".parse::<Block>().unwrap(), Block::TCC);
    for name in ["gfx803", "gfx94", "gfx9420", "", ":xnack-"] {
        assert!(name.parse::<Target>().is_err(), "{name}");
    }
}

#[test]
fn dimensions_nest_and_follow_the_topology() {
    let dimensions = |agent: Agent, block| -> Vec<_> {
        agent.block(block).unwrap().shape().dimensions().collect()
    };
    use Dimension::*;
    assert_eq!(dimensions(preset("mi300x"), Block::TCP), [(Xcd, 8), (Instance, 11), (Se, 4)]);
    assert_eq!(dimensions(preset("mi300x"), Block::RPB), [(Instance, 4)]);
    assert_eq!(dimensions(preset("raphael-igpu"), Block::GL1C), [(Instance, 8), (Se, 1), (Sa, 1)]);
    assert_eq!(
        dimensions(preset("strix-halo-harvested"), Block::SQ),
        [(Instance, 1), (Se, 2), (Sa, 2), (Wgp, 5)]
    );
}

#[test]
fn per_cu_blocks_keep_sixteen_instances_in_the_v1_dialects() {
    let instances =
        |dialect| preset("mi300x").in_dialect(dialect).block(Block::TA).unwrap().instances();
    assert_eq!([Dialect::AmdV2, Dialect::AmdV1, Dialect::CorrectedV1].map(instances), [11, 16, 16]);
}

#[test]
fn a_wgp_is_live_if_either_of_its_cus_is() {
    let bitmap = CuBitmap::new([[0b10_00_01, 0b11, 0, 0], [0; 4], [0; 4], [0; 4]]);
    let agent = agent("gfx1100", Topology::new(1, 1, 4, 2).with_cu_bitmap(bitmap)).unwrap();
    let live = |sa| [0, 1, 2, 3, 999].map(|wgp| agent.wgp_is_live(0, sa, wgp));
    assert_eq!(live(0), [true, false, true, false, false]);
    assert_eq!(live(1), [true, false, false, false, false]);
    assert_eq!(
        Topology::new(1, 1, 4, 2).with_cu_bitmap(CuBitmap::new([[0; 4]; 4])).cu_bitmap,
        None
    );
}

#[test]
fn supplied_bases_move_the_registers_of_their_part() {
    let usual = preset("rx9070xt");
    let bases = RegisterBases::default().with(Ip::Athub, &[0x1C00]);
    let moved = Agent::with_bases(usual.target(), usual.topology(), &bases).unwrap();
    let read =
        |agent, event| Layout::new(agent, &[event]).unwrap().stream(Stream::Read, 0).unwrap();
    let rpb = aqlprofile::Event::new(Block::RPB, 1);
    assert!(read(&usual, rpb).contains(&0xC96) && read(&moved, rpb).contains(&0x1C96));
    assert_eq!(read(&usual, WAVES), read(&moved, WAVES));
}

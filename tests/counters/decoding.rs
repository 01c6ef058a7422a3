use aqlprofile::{Accumulation, Agent, Block, Event, Layout};

use crate::{WAVES, filling, preset};

/// Words that differ everywhere, including the bits that no GPU writes.
fn noise(layout: &Layout) -> Vec<u64> {
    (1..=layout.result_words() as u64).map(|n| n.wrapping_mul(0x9E37_79B9_7F4A_7C15)).collect()
}

#[test]
fn sums_are_the_totals_of_the_samples() {
    for name in Agent::preset_names() {
        let agent = preset(name);
        let mut reversed = filling(&agent, |block| block != Block::GRBM);
        reversed.reverse();
        let mut sets = vec![filling(&agent, |_| true), reversed];
        if agent.accumulates() {
            sets.push(vec![WAVES.accumulated(Accumulation::HighRes), Event::new(Block::CPC, 1)]);
        }
        for events in sets {
            let layout = Layout::new(&agent, &events).unwrap();
            let (words, mut sums) = (noise(&layout), vec![7; events.len()]);
            layout.sums(&words, &mut sums).unwrap();
            let mut totals = vec![0u64; events.len()];
            for sample in layout.samples(&words).unwrap() {
                assert_eq!(sample.event, events[sample.event_index]);
                totals[sample.event_index] = totals[sample.event_index].wrapping_add(sample.value);
            }
            assert_eq!(sums, totals, "{name}");
        }
    }
}

#[test]
fn fields_come_in_the_order_of_their_words_with_the_dies_first() {
    let layout = Layout::new(&preset("mi300x"), &[WAVES, Event::new(Block::ATC, 1).at(2)]).unwrap();
    let fields: Vec<_> = layout.fields().collect();
    assert!(fields.iter().map(|field| field.word).eq(0..33));
    assert_eq!((fields[0].event.block, fields[0].coordinates().instance), (Block::ATC, 2));
    let places = fields[1..].iter().map(|field| (field.coordinates().xcd, field.coordinates().se));
    assert!(places.eq((0..8).flat_map(|xcd| (0..4).map(move |se| (xcd, se)))));
}

#[test]
fn bits_that_the_gpu_does_not_write_read_as_zero() {
    let agent = preset("rx7900xt-harvested");
    let layout = Layout::new(&agent, &[WAVES]).unwrap();
    let words = vec![u64::MAX; layout.result_words()];
    for sample in layout.samples(&words).unwrap() {
        let place = sample.coordinates();
        let live = agent.wgp_is_live(place.se, place.sa, place.wgp);
        assert_eq!(sample.value, if live { u32::MAX.into() } else { 0 });
    }
    assert_eq!(layout.samples(&words).unwrap().filter(|sample| sample.value != 0).count(), 42);
}

#[test]
fn a_difference_survives_a_32_bit_wrap() {
    let layout = Layout::new(&preset("rx7600"), &[WAVES]).unwrap();
    let [before, after] = [0xAAAA_AAAA_FFFF_FFFE, 0x5555_5555_0000_0003].map(|word| vec![word; 16]);
    let values: Vec<u64> =
        layout.deltas(&before, &after).unwrap().map(|sample| sample.value).collect();
    assert_eq!(values, [5; 16]);
}

#[test]
fn helper_counters_take_words_but_give_no_samples() {
    let sizes = |gpu, events: &[Event]| {
        let layout = Layout::new(&preset(gpu), events).unwrap();
        (layout.result_words(), layout.sample_count())
    };
    let [low, high] = [Accumulation::LowRes, Accumulation::HighRes].map(|a| WAVES.accumulated(a));
    assert_eq!(sizes("rx6900xt", &[WAVES]), (5, 4));
    assert_eq!(sizes("mi210", &[high]), (16, 8));
    assert_eq!(sizes("mi210", &[high, WAVES]), (16, 16));
    assert_eq!(sizes("mi210", &[high, low, WAVES]), (32, 24));
}

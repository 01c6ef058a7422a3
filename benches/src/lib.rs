//! The event sets that the benchmarks share.

use aqlprofile::{Agent, Block, Event};

/// A set of events on one GPU.
pub struct Case {
    /// The GPU and the set.
    pub name: String,
    /// The GPU.
    pub agent: Agent,
    /// One event for each instance of each counter.
    pub events: Vec<Event>,
}

impl Case {
    /// Counts events 1 to n in every instance of each block.
    ///
    /// # Panics
    ///
    /// If the GPU or a block does not exist.
    pub fn new(gpu: &str, set: &str, counters: &[(Block, u32)]) -> Self {
        let agent = Agent::preset(gpu).expect("a preset");
        let mut events = Vec::new();
        for &(block, count) in counters {
            let instances = agent.block(block).expect("a block of this GPU").instances();
            for id in 1..=count {
                events.extend((0..instances).map(|instance| Event::new(block, id).at(instance)));
            }
        }
        Self { name: format!("{gpu}/{set}"), agent, events }
    }
}

/// As full as the first pass of a rocprof-compute profile: 3,696 values on an MI300X.
pub const FULL_PASS: [(Block, u32); 9] = [
    (Block::SQ, 8),
    (Block::GRBM, 2),
    (Block::TA, 2),
    (Block::TD, 2),
    (Block::TCP, 4),
    (Block::TCC, 4),
    (Block::SPI, 2),
    (Block::CPC, 2),
    (Block::CPF, 2),
];

/// From one counter to a full pass, on CDNA and RDNA.
pub fn cases() -> [Case; 5] {
    [
        Case::new("mi300x", "sq", &[(Block::SQ, 8)]),
        Case::new("mi300x", "pass", &FULL_PASS),
        Case::new("mi210", "pass", &FULL_PASS),
        Case::new("rx7900xtx", "sq", &[(Block::SQ, 8)]),
        Case::new("rx9070xt", "tcp", &[(Block::TCP, 4)]),
    ]
}

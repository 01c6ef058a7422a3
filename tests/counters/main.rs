//! Agents, layouts and packets. What the streams do on a GPU is tested in `aqlprofile-sim`.

mod agents;
mod buffers;
mod decoding;
mod refusals;
mod streams;

use aqlprofile::{Agent, Block, Event, Topology};

const WAVES: Event = Event::new(Block::SQ, 4);

fn preset(name: &str) -> Agent {
    Agent::preset(name).unwrap()
}

fn agent(target: &str, topology: Topology) -> aqlprofile::Result<Agent> {
    Agent::new(target.parse()?, topology)
}

/// Every slot of every instance of those blocks that `wanted` picks.
fn filling(agent: &Agent, wanted: impl Fn(Block) -> bool) -> Vec<Event> {
    let mut events = Vec::new();
    for info in
        agent.blocks().filter(|info| info.slot_owner() == info.block() && wanted(info.block()))
    {
        for id in 1..=info.slots() {
            events.extend((0..info.instances()).map(|n| Event::new(info.block(), id).at(n)));
        }
    }
    events
}

//! PM4 streams and AQL packets: the decoder, the disassembler and the software GPU.

use aqlprofile::trace::{Mark, TraceAddresses, TraceConfig, TraceLayout};
use aqlprofile::{Agent, Event, Layout, Stream};
use aqlprofile_pm4::aql::{AqlPacket, KernelDispatch};
use aqlprofile_pm4::{Disassembly, decode};
use aqlprofile_sim::{AddressSpace, Gpu, Token, WaveSize, Workload};

use crate::accepted;
use crate::choices::{AGENTS, Choices};

// The software GPU's one buffer, and what the seeds keep in it.
const RESULTS: u64 = 0x10_0000;
const COMMANDS: u64 = RESULTS + 0x1_0000;
const TRACE: TraceAddresses = TraceAddresses { control: RESULTS, data: RESULTS + 0x2_0000 };
const TRACE_BYTES: u64 = 1 << 20;
const MAPPED_BYTES: usize = 2 << 20;

// What the software GPU can be asked.
const EXECUTE: u8 = 0;
const CALL: u8 = 1;
const SUBMIT: u8 = 2;
const DISPATCH: u8 = 3;
const IDLE: u8 = 4;

fn to_dwords(bytes: &[u8]) -> Vec<u32> {
    bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect()
}

fn to_bytes(dwords: &[u32]) -> Vec<u8> {
    dwords.iter().flat_map(|dword| dword.to_le_bytes()).collect()
}

pub fn pm4(data: &[u8]) {
    let mut choices = Choices(data);
    let agent = choices.pick(&AGENTS);
    let stream = to_dwords(choices.0);
    let mut decoded_dwords = 0;
    let whole = decode(&stream).all(|decoded| {
        let Some(decoded) = accepted(decoded) else { return false };
        assert_eq!(decoded.offset, decoded_dwords, "packets overlap or leave a gap");
        decoded_dwords += decoded.dwords.len();
        true
    });
    assert_eq!(whole, decoded_dwords == stream.len());
    assert_eq!(Disassembly::new(&stream, agent).to_string().is_empty(), stream.is_empty());
    std::hint::black_box(AqlPacket::decode(&choices.array()));
}

pub fn software_gpu(data: &[u8]) {
    let mut choices = Choices(data);
    let agent = choices.agent();
    let mut gpu = Gpu::new(&agent);
    gpu.memory().map_at(RESULTS, MAPPED_BYTES).unwrap();
    for _ in 0..12 {
        if choices.is_empty() {
            break;
        }
        accepted(match choices.byte() % (IDLE + 1) {
            action @ (EXECUTE | CALL) => {
                let dwords = usize::from(u16::from_le_bytes(choices.array()));
                let bytes = choices.bytes(4 * dwords);
                gpu.memory_mut().store(COMMANDS, bytes).unwrap();
                match agent.packet(COMMANDS, bytes.len() / 4) {
                    Ok(packet) if action == CALL => gpu.submit(packet),
                    _ => gpu.execute(&to_dwords(bytes)),
                }
            }
            SUBMIT => gpu.submit(choices.array()),
            DISPATCH => {
                let wave_size = *choices.pick(&[WaveSize::Wave64, WaveSize::Wave32]);
                gpu.fire(&Workload::dispatch(choices.wild(), wave_size))
            }
            _ => {
                gpu.idle(choices.wild());
                Ok(())
            }
        });
    }
    let mut traced = [0; 256];
    gpu.memory().load(TRACE.data, &mut traced).unwrap();
    std::hint::black_box((Token::decode_all(&traced), Token::decode_all(data)));
    assert_eq!(gpu.memory().buffer_count(), 1);
}

/// For some agents, by index: the streams before and after a kernel, to count it and to trace it.
fn sessions() -> impl Iterator<Item = (u8, [Vec<u32>; 2])> {
    let of_agent = |agent: &Agent| {
        let events = agent.blocks().step_by(5).map(|info| Event::new(info.block(), 1));
        let counters = Layout::new(agent, &events.take(3).collect::<Vec<_>>()).unwrap();
        let stream = |stream| counters.stream(stream, RESULTS).unwrap();
        let config = TraceConfig::default().se_mask(1).buffer_bytes(TRACE_BYTES);
        let trace = TraceLayout::new(agent, &config).unwrap();
        let mark = Mark::User { channel: 1, data: 2 }.stream(agent).unwrap();
        [
            [stream(Stream::Start), [stream(Stream::Read), stream(Stream::Stop)].concat()],
            [
                [trace.start_stream(TRACE).unwrap(), mark].concat(),
                trace.stop_stream(TRACE).unwrap(),
            ],
        ]
    };
    let agents = (0..).zip(&*AGENTS).step_by(3);
    agents.flat_map(move |(index, agent)| of_agent(agent).map(|streams| (index, streams)))
}

pub fn pm4_seeds() -> Vec<Vec<u8>> {
    sessions().map(|(agent, streams)| [vec![agent], to_bytes(&streams.concat())].concat()).collect()
}

pub fn gpu_seeds() -> Vec<Vec<u8>> {
    let run = |action: u8, stream: &[u32]| {
        [&[action][..], &(stream.len() as u16).to_le_bytes(), &to_bytes(stream)].concat()
    };
    let kernel = KernelDispatch::linear(0, 4096, 64).to_bytes();
    let seed = |(agent, [before, after]): (u8, [Vec<u32>; 2])| {
        let (before, after) = (run(CALL, &before), run(EXECUTE, &after));
        [&[agent, 0][..], &before, &[SUBMIT], &kernel, &[DISPATCH, 0, 0, 200], &after].concat()
    };
    sessions().map(seed).collect()
}

/// An agent that was accepted must encode well-formed streams, or refuse.
pub fn use_every_block(agent: &Agent) {
    let owners = agent.blocks().filter(|info| info.slot_owner() == info.block());
    let events: Vec<Event> = owners.map(|info| Event::new(info.block(), 0)).collect();
    let counters = accepted(Layout::new(agent, &events))
        .map(|layout| Stream::ALL.map(|stream| layout.stream(stream, RESULTS)));
    let trace = accepted(TraceLayout::new(agent, &TraceConfig::default()))
        .map(|layout| [layout.start_stream(TRACE), layout.stop_stream(TRACE)]);
    let streams = counters.into_iter().flatten().chain(trace.into_iter().flatten());
    for stream in streams.filter_map(accepted) {
        assert!(decode(&stream).all(|decoded| decoded.is_ok()));
    }
}

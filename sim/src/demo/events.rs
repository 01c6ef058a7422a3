//! What the demo kernel does, in the terms of each counter.
//!
//! A wave runs 48 vector and 12 scalar instructions, 4 LDS accesses, 2 scalar loads, and 4 loads
//! and 1 store of a dword per lane. Of the 16 bytes that an item loads, the L1 cache supplies 4,
//! the L2 cache 4, and memory 8.

use std::collections::BTreeMap;

use aqlprofile::catalog::{Catalog, Entry};
use aqlprofile::{Agent, Generation};

use self::Rate::*;

/// How an event's count at a site follows from the dispatch.
#[derive(Clone, Copy, Debug)]
pub(super) enum Rate {
    PerWave(u64),
    /// Twice as much for a wave of 64 as for one of 32.
    Per32Items(u64),
    /// So much for a wave of 32, and so much for one of 64.
    ByWaveSize(u64, u64),
    PerWorkgroup,
    /// How many things are in flight on average, when those of 32 items take this many cycles.
    Level(u64),
    /// Every cycle.
    Elapsed,
    /// This percentage of the active cycles, or a little less.
    Busy(u64),
    /// The cycles that `Busy` leaves.
    Idle(u64),
}

/// Counter names, separated by spaces, and their rate. A target need not have them all.
type Rules = &'static [(&'static str, Rate)];

/// The cycles that a wave of 32 lives. A wave of 64 lives twice as long.
const LIFE: u64 = 1280;

const FRONT_END: Rules = &[
    ("GRBM_GUI_ACTIVE GRBM_CP_BUSY", Busy(100)),
    ("GRBM_SPI_BUSY SPI_CSN_BUSY SPI_CS0_BUSY", Busy(92)),
    ("SPI_CSN_WINDOW_VALID SPI_CS0_WINDOW_VALID", Busy(95)),
    ("GRBM_TA_BUSY GRBM_TC_BUSY GRBM_GL2CC_BUSY", Busy(80)),
    ("GRBM_EA_BUSY", Busy(65)),
    ("GRBM_UTCL2_BUSY", Busy(8)),
    ("GRBM_CPC_BUSY CPC_CPC_STAT_BUSY", Busy(96)),
    ("CPC_CPC_STAT_IDLE", Idle(96)),
    ("GRBM_CPF_BUSY CPF_CPF_STAT_BUSY", Busy(94)),
    ("CPF_CPF_STAT_IDLE", Idle(94)),
    ("CPC_CPC_TCIU_BUSY CPF_CPF_TCIU_BUSY CPC_CPC_UTCL2IU_BUSY", Busy(4)),
    ("CPC_CPC_TCIU_IDLE CPF_CPF_TCIU_IDLE CPC_CPC_UTCL2IU_IDLE", Idle(4)),
    ("CPC_CPC_STAT_STALL CPF_CPF_STAT_STALL CPC_ME1_BUSY_FOR_PACKET_DECODE", Busy(3)),
    ("CPC_ME1_DC0_SPI_BUSY", Busy(70)),
    ("CPC_ALWAYS_COUNT SQ_CYCLES TCA_CYCLE TCC_CYCLE", Elapsed),
    ("SPI_CSN_WAVE SPI_CS0_WAVE SPI_SWC_CSC_WR SPI_VWC_CSC_WR", PerWave(1)),
    ("SPI_CSN_NUM_THREADGROUPS SPI_CS0_NUM_THREADGROUPS", PerWorkgroup),
];

const SHADERS: Rules = &[
    ("SQ_WAVES SQ_INSTS_SENDMSG", PerWave(1)),
    ("SQ_WAVES_EQ_64", ByWaveSize(0, 1)),
    ("SQ_ITEMS", Per32Items(32)),
    ("SQ_BUSY_CYCLES", Busy(90)),
    ("SQ_LEVEL_WAVES", Level(LIFE)),
    ("SQ_INSTS", PerWave(74)),
    ("SQ_WAVE32_INSTS SQ_INSTS_WAVE32", ByWaveSize(74, 0)),
    ("SQ_WAVE64_INSTS", ByWaveSize(0, 74)),
    ("SQ_INSTS_VALU", PerWave(48)),
    ("SQ_INSTS_WAVE32_VALU", ByWaveSize(48, 0)),
    ("SQ_INSTS_VALU_FMA_F32", PerWave(16)),
    ("SQ_INSTS_VALU_ADD_F32 SQ_INSTS_VALU_INT32", PerWave(8)),
    ("SQ_INSTS_VALU_MUL_F32 SQ_INSTS_VALU_INT64", PerWave(4)),
    ("SQ_INSTS_SALU SQ_INST_CYCLES_SALU", PerWave(12)),
    ("SQ_INSTS_SMEM SQ_INSTS_SMEM_NORM SQ_INST_CYCLES_SMEM SQ_INSTS_BRANCH", PerWave(2)),
    ("SQ_INSTS_VMEM SQ_INSTS_FLAT SQ_INST_CYCLES_VMEM", PerWave(5)),
    ("SQ_INSTS_VMEM_RD SQ_INSTS_TEX_LOAD SQ_INST_CYCLES_VMEM_RD", PerWave(4)),
    ("SQ_INSTS_VMEM_WR SQ_INSTS_TEX_STORE SQ_INST_CYCLES_VMEM_WR", PerWave(1)),
    ("SQ_INSTS_LDS SQ_ACTIVE_INST_LDS", PerWave(4)),
    ("SQ_INSTS_WAVE32_LDS", ByWaveSize(4, 0)),
    ("SQ_INSTS_LDS_LOAD", PerWave(3)),
    ("SQ_INSTS_LDS_STORE SQ_WAIT_INST_LDS", PerWave(1)),
    ("SQ_LDS_IDX_ACTIVE SQC_LDS_IDX_ACTIVE", Per32Items(10)),
    ("SQ_LDS_BANK_CONFLICT SQC_LDS_BANK_CONFLICT", Per32Items(1)),
    ("SQ_ACTIVE_INST_VALU", PerWave(48)),
    // One lane in 16 is masked off.
    ("SQ_THREAD_CYCLES_VALU", Per32Items(48 * 30)),
    ("SQ_ACTIVE_INST_SCA", PerWave(14)),
    ("SQ_ACTIVE_INST_FLAT", PerWave(5)),
    ("SQ_ACTIVE_INST_MISC", PerWave(3)),
    ("SQ_INST_LEVEL_VMEM", Level(1000)),
    ("SQ_INST_LEVEL_SMEM SQ_INST_LEVEL_LDS SQ_IFETCH_LEVEL", Level(128)),
    ("SQ_IFETCH SQC_ICACHE_REQ", PerWave(16)),
    ("SQC_ICACHE_HITS", PerWave(15)),
    ("SQC_DCACHE_REQ SQC_DCACHE_REQ_READ_4", PerWave(2)),
    ("SQC_DCACHE_HITS SQC_DCACHE_MISSES_DUPLICATE SQC_ICACHE_MISSES_DUPLICATE", PerWave(1)),
];

/// Gfx9 counts a wave's time in units of four cycles.
const GFX9_WAVE_TIME: Rules = &[
    ("SQ_WAVE_CYCLES", Per32Items(LIFE / 4)),
    ("SQ_ACTIVE_INST_ANY", Per32Items(37)),
    ("SQ_WAIT_INST_ANY", Per32Items(43)),
    ("SQ_WAIT_ANY", Per32Items(LIFE / 4 - 37 - 43)),
    ("SQ_BUSY_CU_CYCLES", Per32Items(super::CYCLES_PER_32_ITEMS)),
];

const WAVE_TIME: Rules = &[
    ("SQ_WAVE_CYCLES", Per32Items(LIFE)),
    ("SQ_WAIT_INST_ANY", Per32Items(172)),
    ("SQ_WAIT_ANY", Per32Items(960)),
];

const L1: Rules = &[
    ("TA_TA_BUSY", Busy(45)),
    ("TD_TD_BUSY", Busy(55)),
    ("TCP_GATE_EN1", Busy(90)),
    ("TCP_GATE_EN2", Busy(60)),
    ("TCP_PENDING_STALL_CYCLES TD_TC_STALL", Busy(20)),
    ("TCP_TCP_TA_DATA_STALL_CYCLES TA_ADDR_STALLED_BY_TC_CYCLES", Busy(6)),
    ("TA_TOTAL_WAVEFRONTS TA_FLAT_WAVEFRONTS TCP_TA_TCP_STATE_READ", PerWave(5)),
    ("TA_FLAT_READ_WAVEFRONTS TA_FLAT_LOAD_WAVEFRONTS TD_LOAD_WAVEFRONT", PerWave(4)),
    ("TA_FLAT_WRITE_WAVEFRONTS TA_FLAT_STORE_WAVEFRONTS TD_STORE_WAVEFRONT", PerWave(1)),
    ("TCP_TCP_LATENCY", PerWave(5 * 350)),
    ("TCP_TOTAL_ACCESSES", Per32Items(5 * 32)),
    ("TCP_TOTAL_READ", Per32Items(4 * 32)),
    ("TCP_TOTAL_WRITE", Per32Items(32)),
    // Requests are of 64 bytes from here on.
    ("TCP_TOTAL_CACHE_ACCESSES TCP_UTCL1_REQUEST TCP_UTCL1_TRANSLATION_HIT", Per32Items(10)),
    ("TCP_TCC_READ_REQ TCP_TCC_RW_READ_REQ", Per32Items(6)),
    ("TCP_TCC_WRITE_REQ TCP_TCC_RW_WRITE_REQ", Per32Items(2)),
    ("TCP_TCC_READ_REQ_LATENCY", Per32Items(6 * 300)),
    ("TCP_TCC_WRITE_REQ_LATENCY", Per32Items(2 * 150)),
];

const L2: Rules = &[
    ("TCC_BUSY TCA_BUSY", Busy(78)),
    ("TCC_TAG_STALL", Busy(5)),
    ("TCC_EA_WRREQ_STALL TCC_EA0_WRREQ_STALL GL2C_EA_WRREQ_STALL GL2C_MC_WRREQ_STALL", Busy(2)),
    ("TCC_REQ TCC_RW_REQ GL2C_REQ", Per32Items(8)),
    ("TCC_READ", Per32Items(6)),
    ("TCC_WRITE TCC_WRITEBACK TCC_NORMAL_WRITEBACK", Per32Items(2)),
    ("TCC_HIT GL2C_HIT", Per32Items(5)),
    ("TCC_MISS GL2C_MISS", Per32Items(3)),
    // 32 items write 128 bytes: two requests of 32 and one of 64.
    ("TCC_EA_WRREQ TCC_EA_WRREQ_DRAM TCC_EA0_WRREQ TCC_EA0_WRREQ_DRAM", Per32Items(3)),
    ("GL2C_EA_WRREQ GL2C_MC_WRREQ TCC_EA0_WRREQ_WRITE_DRAM", Per32Items(3)),
    ("TCC_EA_WRREQ_64B TCC_EA0_WRREQ_64B GL2C_EA_WRREQ_64B", Per32Items(1)),
    ("TCC_EA0_WRREQ_WRITE_DRAM_32B", Per32Items(4)),
    ("TCC_EA_WRREQ_LEVEL TCC_EA0_WRREQ_LEVEL", Per32Items(3 * 200)),
];

/// 32 items fetch 256 bytes: two requests of 32 and three of 64.
const NARROW_FETCHES: Rules = &[
    ("TCC_EA_RDREQ TCC_EA_RDREQ_DRAM", Per32Items(5)),
    ("TCC_EA_RDREQ_32B", Per32Items(2)),
    ("TCC_EA_RDREQ_LEVEL", Per32Items(5 * 400)),
];

/// The same 256 bytes where requests can be wider: two of 32, one of 64 and one of 128.
const WIDE_FETCHES: Rules = &[
    ("TCC_EA0_RDREQ TCC_EA0_RDREQ_DRAM GL2C_EA_RDREQ GL2C_MC_RDREQ", Per32Items(4)),
    ("TCC_EA0_RDREQ_32B GL2C_EA_RDREQ_32B", Per32Items(2)),
    ("TCC_EA0_RDREQ_64B GL2C_EA_RDREQ_64B", Per32Items(1)),
    ("TCC_BUBBLE TCC_EA0_RDREQ_128B GL2C_EA_RDREQ_128B", Per32Items(1)),
    ("TCC_EA0_RDREQ_DRAM_32B", Per32Items(8)),
    ("TCC_EA0_RDREQ_LEVEL", Per32Items(4 * 400)),
];

/// Gfx12 fetches the second half of a wave of 64 with one request of 256 bytes.
const GFX12_FETCHES: Rules = &[
    ("GL2C_EA_RDREQ", ByWaveSize(4, 5)),
    ("GL2C_EA_RDREQ_32B", PerWave(2)),
    ("GL2C_EA_RDREQ_64B GL2C_EA_RDREQ_128B", PerWave(1)),
    ("GL2C_EA_RDREQ_256B", ByWaveSize(0, 1)),
];

fn rules(generation: Generation) -> impl Iterator<Item = (&'static str, Rate)> {
    let time = if generation == Generation::Gfx9 { GFX9_WAVE_TIME } else { WAVE_TIME };
    let fetches = if generation == Generation::Gfx12 { GFX12_FETCHES } else { WIDE_FETCHES };
    [FRONT_END, SHADERS, time, L1, L2, fetches, NARROW_FETCHES]
        .into_iter()
        .flatten()
        .flat_map(|&(names, rate)| names.split(' ').map(move |name| (name, rate)))
}

/// The rates of an agent's events, by block and event number.
pub(super) fn rates(agent: &Agent) -> BTreeMap<(u32, u32), Rate> {
    let by_name: BTreeMap<_, _> = rules(agent.target().generation()).collect();
    let rate = |entry: &Entry| {
        let event = entry.event()?;
        Some(((event.block.id(), event.id), *by_name.get(entry.name())?))
    };
    Catalog::new(agent).entries().filter_map(rate).collect()
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use aqlprofile::Target;

    use super::*;

    #[test]
    fn every_rule_names_a_counter_of_some_target() {
        let (mut named, mut found) = (BTreeSet::new(), BTreeSet::new());
        for target in Target::all() {
            named.extend(rules(target.generation()).map(|(name, _)| name.to_owned()));
            let catalog = Catalog::new(&Agent::named(target.name()).unwrap());
            let counters = catalog.entries().filter(|entry| entry.event().is_some());
            found.extend(counters.map(|entry| entry.name().to_owned()));
        }
        assert_eq!(named.difference(&found).collect::<Vec<_>>(), [""; 0]);
    }
}

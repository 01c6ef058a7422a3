//! Well-known GPUs, for working without one.

use crate::{CuBitmap, Target, Topology};

pub(super) struct Preset {
    pub name: &'static str,
    pub target: &'static str,
    pub topology: Topology,
}

/// The sizes are XCCs, shader engines, compute units and arrays per engine.
const fn preset(name: &'static str, target: &'static str, sizes: [u32; 4]) -> Preset {
    Preset { name, target, topology: Topology::new(sizes[0], sizes[1], sizes[2], sizes[3]) }
}

impl Preset {
    const fn harvested(mut self, words: [[u32; 4]; 4]) -> Self {
        self.topology.cu_bitmap = Some(CuBitmap::new(words));
        self
    }
}

pub(super) const PRESETS: &[Preset] = &[
    preset("vega64", "gfx900", [1, 4, 64, 1]),
    preset("mi50", "gfx906", [1, 4, 60, 1]),
    preset("mi100", "gfx908", [1, 8, 120, 1]),
    preset("mi210", "gfx90a", [1, 8, 104, 1]),
    preset("mi300x", "gfx942", [8, 32, 304, 1]),
    preset("mi300x-cpx", "gfx942", [1, 4, 38, 1]),
    preset("mi350x", "gfx950", [8, 32, 256, 1]),
    preset("rx5700xt", "gfx1010", [1, 2, 40, 2]),
    preset("rx6900xt", "gfx1030", [1, 4, 80, 2]),
    preset("raphael-igpu", "gfx1036", [1, 1, 2, 1]),
    preset("rx7900xtx", "gfx1100", [1, 6, 96, 2]),
    preset("rx7900xt-harvested", "gfx1100", [1, 6, 84, 2]).harvested([
        [0xFF, 0xF3, 0xFF, 0xF3],
        [0x3F, 0xFF, 0x3F, 0xFF],
        [0xFF, 0xF3, 0, 0],
        [0x3F, 0xFF, 0, 0],
    ]),
    preset("rx7600", "gfx1102", [1, 2, 32, 2]),
    preset("radeon780m", "gfx1103", [1, 1, 12, 2]),
    preset("strix-halo", "gfx1151", [1, 2, 40, 2]),
    preset("strix-halo-harvested", "gfx1151", [1, 2, 32, 2]).harvested([
        [0x33F, 0xFF, 0, 0],
        [0x3FC, 0x3CF, 0, 0],
        [0; 4],
        [0; 4],
    ]),
    preset("rx9060xt", "gfx1200", [1, 2, 32, 2]),
    preset("rx9070xt", "gfx1201", [1, 4, 64, 2]),
];

/// The topology of a target's first preset, or of the largest GPU that has the target.
pub(super) fn typical_topology(target: Target) -> Topology {
    if let Some(preset) = PRESETS.iter().find(|preset| preset.target == target.name()) {
        return preset.topology;
    }
    let (xccs, engines, compute_units, arrays) = match target.name() {
        "gfx902" => (1, 1, 11, 1),
        "gfx909" => (1, 1, 3, 1),
        "gfx90c" => (1, 1, 8, 1),
        "gfx940" => (6, 24, 228, 1),
        "gfx941" => (8, 32, 304, 1),
        "gfx1012" => (1, 1, 24, 2),
        "gfx1032" => (1, 2, 32, 2),
        "gfx1033" | "gfx1152" => (1, 1, 8, 1),
        "gfx1034" | "gfx1150" => (1, 1, 16, 2),
        "gfx1035" => (1, 1, 12, 2),
        "gfx1101" => (1, 3, 60, 2),
        "gfx1153" => (1, 1, 4, 1),
        _ => (1, 2, 40, 2),
    };
    Topology::new(xccs, engines, compute_units, arrays)
}

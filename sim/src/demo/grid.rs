//! How a grid of work-items becomes waves.

use aqlprofile_pm4::aql::KernelDispatch;

use crate::Error;

/// The work-items in a wave. Gfx9 has only waves of 64; later generations have both.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum WaveSize {
    /// 32 lanes.
    Wave32 = 32,
    /// 64 lanes.
    Wave64 = 64,
}

/// The workgroup of a dispatch that does not give one.
const WORKGROUP_ITEMS: u64 = 256;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Grid {
    pub waves: u64,
    pub workgroups: u64,
    pub wave_size: WaveSize,
}

impl Grid {
    pub fn linear(items: u64, wave_size: WaveSize) -> Self {
        let waves = items.div_ceil(wave_size as u64);
        Self { waves, workgroups: items.div_ceil(WORKGROUP_ITEMS), wave_size }
    }

    pub fn of_packet(packet: &KernelDispatch, wave_size: WaveSize) -> Result<Self, Error> {
        let (dimensions, workgroup) = (packet.setup & 3, packet.workgroup_size);
        if dimensions == 0 || workgroup[..dimensions.into()].contains(&0) {
            return Err(Error::BadDispatch { dimensions, workgroup });
        }
        // Along each axis there are full workgroups, and perhaps a short one at the edge. A wave
        // never spans workgroups, so each shape is rounded up on its own.
        let mut shapes = vec![(1_u64, 1_u64)];
        for (&items, size) in packet.grid_size.iter().zip(workgroup).take(dimensions.into()) {
            let (items, size) = (u64::from(items), u64::from(size));
            let along = [(items / size, size), (u64::from(items % size != 0), items % size)];
            let extend = |&(groups, volume): &(u64, u64)| {
                along.map(|(count, length)| (groups.saturating_mul(count), volume * length))
            };
            shapes = shapes.iter().flat_map(extend).collect();
        }
        let mut grid = Self { waves: 0, workgroups: 0, wave_size };
        for (groups, volume) in shapes {
            let waves = groups.saturating_mul(volume.div_ceil(wave_size as u64));
            grid.waves = grid.waves.saturating_add(waves);
            grid.workgroups = grid.workgroups.saturating_add(groups);
        }
        Ok(grid)
    }
}

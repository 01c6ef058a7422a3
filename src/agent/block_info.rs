//! One counter block of one agent: its shape, and its packets made ready.

use aqlprofile_gfx_tables::{
    AmdFault, BlockTable, GfxIndex, Placement, Programming, Register, Slot,
};
use aqlprofile_pm4::{SetUconfigReg, Width};

use super::Dialect;
use super::access::{Access, Reader, Writer};
use super::control::Command;
use super::stencil::{Place, ProgramStencil, Stencil};
use super::topology::Geometry;
use crate::counters::Needs;
use crate::{Block, Dimension, Shape};

/// What one counter block can do on one agent.
#[derive(Debug)]
pub struct BlockInfo {
    pub(crate) table: &'static BlockTable,
    shape: Shape,
    instances: u32,
    pub(crate) method: Method,
    pub(crate) needs: Needs,
    /// Where its instances start among all the agent's, for counting used slots.
    pub(crate) first_instance: usize,
    /// That of instance 0.
    select_index: u32,
    /// The working places of instance 0 in one XCC, in the order of their results.
    pub(crate) places: Box<[Place]>,
    /// For each result word of one counter in one XCC, the bits that the GPU writes.
    pub(crate) masks: Box<[u64]>,
    /// The mask, if all are the same.
    pub(crate) shared_mask: Option<u64>,
    pub(crate) after_select: Box<[Command]>,
    /// By slot. Empty unless programming a counter always takes the same few writes.
    pub(crate) program_stencils: Box<[ProgramStencil]>,
    slots: Box<[SlotPackets]>,
    /// 0 where the instances share their packets.
    slots_per_instance: usize,
}

/// The sequence of packets that programs and reads a counter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Method {
    Select,
    ClearFirst,
    Banked,
    /// Banked, and driven by the first XCC alone.
    OnDie,
}

#[derive(Debug)]
pub(crate) struct SlotPackets {
    pub select: Writer,
    pub low: Reader,
    pub high: Option<Reader>,
    /// Both halves in one copy, where that is possible.
    pub both: Option<Reader>,
    /// The same reads, after a selection of their place.
    pub stencil: Stencil,
    /// The result registers, for blocks that are cleared by hand.
    pub results: [Writer; 2],
    pub bank: Option<BankPackets>,
}

#[derive(Debug)]
pub(crate) struct BankPackets {
    pub control: Writer,
    pub clear: u32,
    pub enable: u32,
    /// The control register's other bits while a slot is read.
    pub while_read: u32,
}

impl BlockInfo {
    /// Which block this is.
    pub fn block(&self) -> Block {
        Block::from_id(self.table.id)
    }

    /// The instances that events can name. Each exists at every place of the [`shape`](Self::shape).
    pub fn instances(&self) -> u32 {
        self.instances
    }

    /// How many events one instance counts at once.
    pub fn slots(&self) -> u32 {
        self.table.slots
    }

    /// The block whose slots it uses: itself, except that `SQ_CS` uses those of `SQ`.
    pub fn slot_owner(&self) -> Block {
        Block::from_id(self.table.slot_owner)
    }

    /// The largest event id that fits the select register.
    pub fn max_event_id(&self) -> u32 {
        self.table.event_field.max()
    }

    /// How many bits of a count are read: 32 or 64.
    pub fn counter_bits(&self) -> u32 {
        if self.slots[0].high.is_some() { 64 } else { 32 }
    }

    /// The dimensions along which it repeats.
    pub fn shape(&self) -> Shape {
        self.shape
    }

    /// How many samples an event gives in each XCC: the product of its SE, SA and WGP extents.
    pub fn places_per_xcc(&self) -> u32 {
        self.masks.len() as u32
    }

    /// Whether it lies outside the XCCs, so that an event gives one sample for the whole GPU.
    pub fn is_on_die(&self) -> bool {
        self.method == Method::OnDie
    }

    /// The index under which an instance is programmed everywhere at once.
    #[inline]
    pub(crate) fn select_index(&self, instance: u8) -> u32 {
        let is_broadcast = self.select_index == GfxIndex::BROADCAST.value();
        self.select_index | if is_broadcast { 0 } else { u32::from(instance) }
    }

    #[inline]
    pub(crate) fn slot(&self, instance: u8, slot: u8) -> &SlotPackets {
        &self.slots[usize::from(instance) * self.slots_per_instance + usize::from(slot)]
    }

    pub(super) fn new(
        table: &'static BlockTable,
        geometry: &Geometry,
        access: &Access,
        dialect: Dialect,
    ) -> Self {
        let is_amds = matches!(dialect, Dialect::AmdV1 | Dialect::AmdV2);
        let table = table.amd.filter(|_| is_amds).unwrap_or(table);
        let method = method_of(table);
        let instances = instances_of(table, geometry, dialect);
        let shape = shape_of(table, geometry, instances);
        // Blocks in a WGP are programmed by broadcast, since their index also names the WGP.
        let instance = (instances > 1 && table.placement != Placement::Wgp).then_some(0);
        let everywhere = GfxIndex { instance, ..GfxIndex::BROADCAST };

        let has_own_packets = method == Method::OnDie || table.has_registers_per_instance();
        let slots: Box<[_]> = (0..if has_own_packets { instances } else { 1 })
            .flat_map(|instance| (0..table.slots).map(move |slot| (instance, slot)))
            .map(|(instance, slot)| {
                let die = (method == Method::OnDie).then_some(instance as u8);
                SlotPackets::new(table, table.slot(instance, slot), die, is_amds, access)
            })
            .collect();

        let after_select: Box<[_]> =
            table.after_select.iter().map(|s| access.set(s.register, s.value)).collect();
        let needs = Needs::of(table, method);
        let is_plain = method == Method::Select && !has_own_packets && !needs.has(Needs::WGP_CHECK);
        let stencil = |slot: &SlotPackets| {
            let mut dwords = access.select(everywhere.value()).to_vec();
            slot.select.write(&mut dwords, 0);
            dwords.extend(after_select.as_flattened());
            ProgramStencil::new(&dwords, instance.is_some()).filter(|_| is_plain)
        };
        let program_stencils = slots.iter().map(stencil).collect::<Option<_>>().unwrap_or_default();

        let indices = indices_of(table, &shape, geometry, everywhere);
        let written = if slots[0].high.is_some() { u64::MAX } else { u32::MAX.into() };
        let place =
            |(index, word): (&Option<GfxIndex>, u32)| Some(Place::new((*index)?.value(), 8 * word));
        Self {
            table,
            shape,
            instances,
            method,
            needs,
            first_instance: 0,
            select_index: everywhere.value(),
            places: indices.iter().zip(0..).filter_map(place).collect(),
            masks: indices.iter().map(|index| index.map_or(0, |_| written)).collect(),
            shared_mask: indices.iter().all(Option::is_some).then_some(written),
            after_select,
            program_stencils,
            slots,
            slots_per_instance: if has_own_packets { table.slots as usize } else { 0 },
        }
    }
}

impl SlotPackets {
    fn new(
        table: &BlockTable,
        slot: &Slot,
        die: Option<u8>,
        is_amds: bool,
        access: &Access,
    ) -> Self {
        let address = |register: &Register| match die {
            Some(die) => access.die_address(register, die),
            None => access.address(register).into(),
        };
        let writer = |register, by_copy| match by_copy {
            true => access.copy_writer(address(register)),
            false => access.writer(register),
        };
        let (low, high) = (address(slot.low), slot.high.map(address));
        // Drivers are known to read two at once only from the user-configuration space.
        let adjacent =
            high == Some(low + 1) && u32::try_from(low).is_ok_and(SetUconfigReg::reaches);
        let bank = match table.programming {
            Programming::Banked(bank) if method_of(table) != Method::Select => Some(BankPackets {
                control: writer(bank.control, true),
                clear: bank.clear,
                enable: bank.enable,
                // AMD's reads clear the enable bit, which stops the block.
                while_read: if is_amds { 0 } else { bank.enable },
            }),
            _ => None,
        };
        let both = adjacent.then(|| access.reader(low, Width::Bits64));
        let reader = |address| access.reader(address, Width::Bits32);
        let (low, high) = (reader(low), high.map(reader));
        Self {
            select: writer(slot.select, die.is_some()),
            low,
            high,
            both,
            stencil: Stencil::new(access.select(0), low, high),
            results: [slot.low, slot.high.unwrap_or(slot.low)].map(|r| access.writer(r)),
            bank,
        }
    }
}

fn method_of(table: &BlockTable) -> Method {
    match table.programming {
        _ if table.placement == Placement::Die => Method::OnDie,
        _ if table.fault == Some(AmdFault::IgnoresBank) => Method::Select,
        Programming::Banked(_) => Method::Banked,
        Programming::ClearFirst => Method::ClearFirst,
        _ => Method::Select,
    }
}

fn instances_of(table: &BlockTable, geometry: &Geometry, dialect: Dialect) -> u32 {
    let aliases_dies = table.fault == Some(AmdFault::AliasesDies);
    if table.placement == Placement::Die && geometry.xccs == 1 && !aliases_dies {
        1
    } else if table.one_per_cu && !matches!(dialect, Dialect::AmdV1 | Dialect::CorrectedV1) {
        // One more than the average, since harvesting leaves a gap in the numbering.
        table.instances.min(geometry.cus_per_array + 1)
    } else {
        table.instances
    }
}

fn shape_of(table: &BlockTable, geometry: &Geometry, instances: u32) -> Shape {
    let inside = |placement| table.placement >= placement;
    Shape::new(|dimension| match dimension {
        Dimension::Xcd => (inside(Placement::Xcc) && geometry.xccs > 1).then_some(geometry.xccs),
        Dimension::Aid => None,
        Dimension::Se => inside(Placement::Se).then_some(geometry.engines),
        Dimension::Sa => inside(Placement::Sa).then_some(geometry.arrays),
        Dimension::Wgp => inside(Placement::Wgp).then_some(geometry.wgps),
        Dimension::Instance => Some(instances as u8),
    })
}

/// The index of each result of instance 0 in one XCC, or `None` where the WGP is fused off.
fn indices_of(
    table: &BlockTable,
    shape: &Shape,
    geometry: &Geometry,
    everywhere: GfxIndex,
) -> Vec<Option<GfxIndex>> {
    let along = |dimension| match shape.extent(dimension) {
        Some(extent) => (0..extent as u8).map(Some).collect(),
        None => vec![None],
    };
    let mut indices = Vec::new();
    for se in along(Dimension::Se) {
        for sa in along(Dimension::Sa) {
            let selects_array = table.fault != Some(AmdFault::SkipsArray);
            let index = GfxIndex { se, sa: sa.filter(|_| selects_array), ..everywhere };
            indices.extend(along(Dimension::Wgp).into_iter().map(|wgp| {
                match wgp {
                    None => Some(index),
                    Some(wgp) => geometry
                        .wgp_is_live(se?, sa?, wgp)
                        .then_some(GfxIndex { instance: Some(GfxIndex::in_wgp(wgp, 0)), ..index }),
                }
            }));
        }
    }
    indices
}

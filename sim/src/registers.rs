//! The register file: finds what an address means, and holds each XCC's controls.

use aqlprofile::Agent;
use aqlprofile_gfx_tables::{
    BlockTable, Chip, DieAddress, GfxIndex, Placement, Programming, Register, block_id,
};

use crate::Fault;
use crate::counters::{BlockCounters, Command, Part};
use crate::geometry::{Access, Floorplan, Site};
use crate::trace::{self, Tracer};

#[derive(Clone, Copy, Debug)]
enum Role {
    /// Holds what was written to it, for each XCC.
    Plain,
    /// `GRBM_GFX_INDEX`.
    Index,
    /// The chip-wide control of the counters.
    Perfmon,
    Counter {
        /// The block's position in the chip's table.
        block: usize,
        instance: Option<u32>,
        part: Part,
    },
    Trace(trace::Part),
}

/// A register that the chip has.
#[derive(Clone, Copy)]
pub(crate) struct Found {
    position: usize,
    die: Option<u8>,
}

#[derive(Clone, Copy, Debug, Default)]
struct Xcc {
    index: GfxIndex,
    counting: bool,
}

#[derive(Debug)]
pub(crate) struct RegisterFile {
    pub chip: &'static Chip,
    pub plan: Floorplan,
    pub tracer: Tracer,
    /// Each register's address and position in the chip's table, by address.
    addresses: Vec<(u32, usize)>,
    /// By position in the chip's table.
    roles: Vec<Role>,
    /// What was last written: by XCC, then by position in the chip's table.
    written: Vec<Option<u32>>,
    xccs: Vec<Xcc>,
    /// By position in the chip's table. A block takes no room until it is first written.
    blocks: Vec<Option<BlockCounters>>,
}

/// A register's position in the chip's table, which is sorted by name.
fn position(chip: &Chip, register: &Register) -> Option<usize> {
    chip.registers.binary_search_by_key(&register.name, |other| other.name).ok()
}

fn assign_roles(chip: &'static Chip, tracer: &Tracer) -> Vec<Role> {
    let mut roles = vec![Role::Plain; chip.registers.len()];
    let mut assign = |register, role| {
        if let Some(position) = position(chip, register) {
            roles[position] = role;
        }
    };
    assign(chip.counters.index, Role::Index);
    assign(chip.counters.start.register, Role::Perfmon);
    for (register, part) in tracer.registers() {
        assign(register, Role::Trace(part));
    }
    let owners = chip.blocks.iter().enumerate().filter(|(_, table)| table.id == table.slot_owner);
    for (block, table) in owners {
        for (nth, registers) in (0..).zip(table.registers) {
            let instance = table.has_registers_per_instance().then_some(nth / table.slots);
            let role = |part| Role::Counter { block, instance, part };
            let slot = nth % table.slots;
            assign(registers.select, role(Part::Select(slot)));
            assign(registers.low, role(Part::Low(slot)));
            if let Some(high) = registers.high {
                assign(high, role(Part::High(slot)));
            }
            if let Programming::Banked(bank) = table.programming {
                assign(bank.control, role(Part::Control(bank)));
            }
        }
    }
    roles
}

impl RegisterFile {
    pub fn new(agent: &Agent) -> Self {
        let chip = Chip::for_target(agent.target().name()).expect("every target has tables");
        let plan = Floorplan::new(agent);
        let tracer = Tracer::new(chip, &plan);
        let roles = assign_roles(chip, &tracer);
        let address = |register| chip.address(register, agent.bases());
        let mut addresses: Vec<_> = chip.registers.iter().map(address).zip(0..).collect();
        // Where two names share an address, the one that does something wins.
        addresses.sort_by_key(|&(address, at)| (address, matches!(roles[at], Role::Plain)));
        addresses.dedup_by_key(|&mut (address, _)| address);
        Self {
            written: vec![None; roles.len() * plan.xccs as usize],
            xccs: vec![Xcc::default(); plan.xccs as usize],
            blocks: chip.blocks.iter().map(|_| None).collect(),
            chip,
            plan,
            tracer,
            addresses,
            roles,
        }
    }

    /// The register at an address in a packet, and the I/O die that the address names.
    pub fn find(&self, address: u64) -> Result<Found, Fault> {
        let unknown = Fault::UnknownRegister(address);
        let (local, die) = match DieAddress::from_value(address) {
            Some(remote) => (remote.register, Some(remote.die)),
            None => (u32::try_from(address).or(Err(unknown))?, None),
        };
        let entry =
            self.addresses.binary_search_by_key(&local, |entry| entry.0).or(Err(unknown))?;
        let position = self.addresses[entry].1;
        let on_die = matches!(self.roles[position], Role::Counter { block, .. }
            if self.chip.blocks[block].placement == Placement::Die);
        if die.is_some() && !on_die { Err(unknown) } else { Ok(Found { position, die }) }
    }

    /// The marker channel that a register is, if it is one.
    pub fn userdata_channel(&self, register: Found) -> Option<u8> {
        match self.roles[register.position] {
            Role::Trace(trace::Part::Userdata(channel)) => Some(channel),
            _ => None,
        }
    }

    pub fn write(&mut self, xcc: u32, register: Found, value: u32, bus: &mut trace::Bus<'_>) {
        let Found { position, die } = register;
        self.written[xcc as usize * self.roles.len() + position] = Some(value);
        let index = self.xccs[xcc as usize].index;
        match self.roles[position] {
            Role::Index => self.xccs[xcc as usize].index = GfxIndex::from_value(value),
            Role::Plain => {}
            Role::Perfmon => self.control(xcc, value),
            Role::Counter { block, instance, part } => self.blocks[block]
                .get_or_insert_with(|| BlockCounters::new(&self.plan, &self.chip.blocks[block]))
                .write(part, Access { xcc, index, die, instance }, value),
            Role::Trace(part) => self.tracer.write(part, xcc, index.se, value, bus),
        }
    }

    pub fn read(&self, xcc: u32, register: Found) -> u32 {
        let Found { position, die } = register;
        let index = self.xccs[xcc as usize].index;
        let value = match self.roles[position] {
            Role::Counter { block, instance, part } => self.blocks[block]
                .as_ref()
                .map(|block| block.read(part, Access { xcc, index, die, instance })),
            Role::Trace(part) => Some(self.tracer.read(part, xcc, index.se)),
            Role::Index => Some(index.value()),
            Role::Plain | Role::Perfmon => self.written[xcc as usize * self.roles.len() + position],
        };
        value.unwrap_or(0)
    }

    fn control(&mut self, xcc: u32, value: u32) {
        let control = &self.chip.counters;
        let sample_bit = control.sample.value ^ control.start.value;
        let state_bits = control.start.value | control.stop.value & !sample_bit;
        let state = value & state_bits;
        self.xccs[xcc as usize].counting = state == control.start.value;
        let command = if state == control.reset.value {
            Command::Reset
        } else if value & sample_bit != 0 {
            Command::Sample
        } else {
            return;
        };
        self.blocks.iter_mut().flatten().for_each(|block| block.obey(xcc, command));
    }

    pub fn is_counting(&self) -> bool {
        self.xccs.iter().any(|xcc| xcc.counting)
    }

    pub fn is_broadcasting(&self) -> bool {
        self.xccs.iter().all(|xcc| xcc.index == GfxIndex::BROADCAST)
    }

    fn last_written(&self, xcc: u32, register: &Register) -> Option<u32> {
        self.written[xcc as usize * self.roles.len() + position(self.chip, register)?]
    }

    /// Whether an XCC lets a block see compute work that runs in `vmid`.
    fn is_open(&self, xcc: u32, table: &BlockTable, vmid: u8) -> bool {
        let control = &self.chip.counters;
        if !self.xccs[xcc as usize].counting {
            return false;
        }
        // The shader blocks have a stage mask of their own. Others borrow the SQ's, or need none.
        let own = table.after_select.iter().find(|it| it.register.field("CS_EN").is_some());
        let borrowed = table.gated_by_shaders.then_some(&control.enable_shaders);
        let Some(stages) = own.or(borrowed).map(|setting| setting.register) else { return true };
        let compute = stages.field("CS_EN").zip(self.last_written(xcc, stages));
        let queue = self.last_written(xcc, control.enable_queue.register);
        let vmids = control.vmids.filter(|_| table.id == block_id::SQ).and_then(|(set, field)| {
            self.last_written(xcc, set.register).map(|value| field.get(value))
        });
        compute.is_some_and(|(field, value)| field.get(value) != 0)
            && queue == Some(control.enable_queue.value)
            && vmids.is_none_or(|mask| mask >> vmid & 1 != 0)
    }

    /// Lets every running counter see what `fired` says of its block, event and site.
    pub fn count(&mut self, cycles: u64, vmid: u8, fired: impl Fn(u32, u32, &Site) -> u64) {
        let mut blocks = std::mem::take(&mut self.blocks);
        for block in blocks.iter_mut().flatten() {
            let table = block.table;
            let open: Vec<_> = (0..self.plan.xccs).map(|x| self.is_open(x, table, vmid)).collect();
            let accumulators = self.chip.counters.accumulators.filter(|_| table.id == block_id::SQ);
            let fired = |event, site: &Site| fired(table.id, event, site);
            block.count(cycles, accumulators, |xcc| open[xcc as usize], fired);
        }
        self.blocks = blocks;
    }
}

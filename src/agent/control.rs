//! The writes that act on all of a GPU's counters, prepared for one agent.

use aqlprofile_gfx_tables::{CounterControl, Field, Setting};
use aqlprofile_pm4::SetUconfigReg;

use super::access::{Access, Writer};
use crate::stream::Sink;

/// A complete register write.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Command {
    writer: Writer,
    value: u32,
}

impl Command {
    pub fn new(access: &Access, setting: &Setting) -> Self {
        Self { writer: access.writer(setting.register), value: setting.value }
    }

    #[inline]
    pub fn put(&self, out: &mut impl Sink) {
        self.writer.write(out, self.value);
    }
}

/// The fields are those of [`CounterControl`].
#[derive(Debug)]
pub(crate) struct Control {
    select: [u32; SetUconfigReg::DWORDS],

    pub reset: Command,
    pub start: Command,
    pub sample: Command,
    pub stop: Command,
    pub enable_queue: Command,
    pub disable_queue: Command,
    pub enable_shaders: Command,
    pub hold_clock: Option<Command>,
    pub release_clock: Option<Command>,
    vmids: Option<(Command, Field)>,
}

impl Control {
    pub fn new(access: &Access, table: &CounterControl) -> Self {
        let command = |setting: Setting| Command::new(access, &setting);
        let queue_command = |Setting { register, value, .. }| Command {
            writer: access.queue_writer(register),
            value,
        };
        Self {
            select: access.select(0),
            reset: command(table.reset),
            start: command(table.start),
            sample: command(table.sample),
            stop: command(table.stop),
            enable_queue: queue_command(table.enable_queue),
            disable_queue: queue_command(table.disable_queue),
            enable_shaders: command(table.enable_shaders),
            hold_clock: table.hold_clock.map(command),
            release_clock: table.release_clock.map(command),
            vmids: table.vmids.map(|(setting, field)| (command(setting), field)),
        }
    }

    /// The packet that sets `GRBM_GFX_INDEX`.
    #[inline]
    pub fn select(&self, index: u32) -> [u32; SetUconfigReg::DWORDS] {
        [self.select[0], self.select[1], index]
    }

    /// The write that lets only these VMIDs count, where the chip has one.
    #[inline]
    pub fn count_vmids(&self, mask: u16) -> Option<Command> {
        let (command, field) = self.vmids?;
        Some(Command { value: command.value | field.pack(mask.into())?, ..command })
    }
}

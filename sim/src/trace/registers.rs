//! Where each generation keeps its thread-trace settings and status.

use aqlprofile_gfx_tables::{Chip, Field, Generation, Register};

/// What a register is to the tracer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Part {
    Setting(Setting),
    /// `COMPUTE_THREAD_TRACE_ENABLE`: lets the queue's waves be traced, from gfx10 on.
    QueueEnable,
    /// Gfx9's `CTRL`, which rewinds the buffer.
    Rewind,
    Status,
    WritePointer,
    /// Counts every token on gfx9, and the bytes that were dropped on later generations.
    Tally,
    Userdata(u8),
}

/// A register that each engine only stores.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Setting {
    Base,
    BaseHigh,
    Size,
    Mode,
    TokenMask,
}

pub(super) type Settings = [u32; 5];

/// A field of a stored register.
#[derive(Clone, Copy, Debug)]
pub(super) struct Bits(Setting, Field);

impl Bits {
    pub fn of(self, settings: &Settings) -> u32 {
        self.1.get(settings[self.0 as usize])
    }
}

#[derive(Debug)]
pub(super) struct TraceRegisters {
    pub parts: Vec<(&'static Register, Part)>,
    pub base_high: Bits,
    pub size: Bits,
    pub mode: Bits,
    /// Gfx9: the tokens included. Later: the instructions excluded.
    pub detail: Bits,
    /// The kinds of register write that are traced. With none, the engine is masked off.
    pub traced_registers: Bits,
    pub write_pointer: Field,
    pub busy: Field,
    pub error: Field,
    /// Only gfx9's status register tells of a full buffer.
    pub full: Option<Field>,
}

impl TraceRegisters {
    /// `None` if the chip's tables have no thread trace.
    pub fn new(chip: &'static Chip) -> Option<Self> {
        use Setting::*;
        let gfx9 = chip.generation == Generation::Gfx9;
        let [base, base_high, size, mode, tally] = match chip.generation {
            Generation::Gfx9 => ["BASE", "BASE2", "SIZE", "MODE", "CNTR"],
            Generation::Gfx10 | Generation::Gfx11 => {
                ["BUF0_BASE", "", "BUF0_SIZE", "CTRL", DROPPED]
            }
            _ => ["BUF0_BASE_LO", "BUF0_BASE_HI", "BUF0_SIZE", "CTRL", DROPPED],
        };
        let names = [
            (base, Part::Setting(Base)),
            (base_high, Part::Setting(BaseHigh)),
            (size, Part::Setting(Size)),
            (mode, Part::Setting(Mode)),
            ("TOKEN_MASK", Part::Setting(TokenMask)),
            (if gfx9 { "CTRL" } else { "" }, Part::Rewind),
            ("STATUS", Part::Status),
            ("WPTR", Part::WritePointer),
            (tally, Part::Tally),
            ("USERDATA_0", Part::Userdata(0)),
            ("USERDATA_1", Part::Userdata(1)),
            ("USERDATA_2", Part::Userdata(2)),
            ("USERDATA_3", Part::Userdata(3)),
        ];
        let parts: Vec<_> = names
            .into_iter()
            .map(|(name, part)| (format!("SQ_THREAD_TRACE_{name}"), part))
            .chain([("COMPUTE_THREAD_TRACE_ENABLE".to_owned(), Part::QueueEnable)])
            .filter_map(|(name, part)| Some((chip.register(&name)?, part)))
            .collect();

        // A field goes by different names in different generations.
        let field = |part, names: &[&str]| {
            let (register, _) = parts.iter().find(|(_, other)| *other == part)?;
            names.iter().find_map(|name| register.field(name))
        };
        let bits = |it, names: &[&str]| Some(Bits(it, field(Part::Setting(it), names)?));
        Some(Self {
            base_high: bits(BaseHigh, &["ADDR_HI", "BASE_HI"]).or(bits(Size, &["BASE_HI"]))?,
            size: bits(Size, &["SIZE"])?,
            mode: bits(Mode, &["MODE"])?,
            detail: bits(TokenMask, &["TOKEN_MASK", "INST_EXCLUDE"])?,
            traced_registers: bits(TokenMask, &["REG_MASK", "REG_INCLUDE"])?,
            write_pointer: field(Part::WritePointer, &["WPTR", "OFFSET"])?,
            busy: field(Part::Status, &["BUSY"])?,
            error: field(Part::Status, &["UTC_ERROR", "UTC_ERR", "WRITE_ERROR"])?,
            full: field(Part::Status, &["FULL"]),
            parts,
        })
    }
}

const DROPPED: &str = "DROPPED_CNTR";

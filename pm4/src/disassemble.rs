//! Prints streams for people.

use core::fmt::{self, Display, Formatter};
use core::ops::Range;

use crate::{
    Compare, CopyData, Decoded, Destination, Packet, Poll, Source, WaitRegMem, Width, decode,
};

/// What the disassembler needs to know about a chip's registers. `()` knows nothing.
pub trait RegisterNames {
    /// The name of the register at `address`, as a packet gives it.
    fn name(&self, address: u64) -> Option<&str>;

    /// Calls `field` with the name and value of each field of `value`, for the register at
    /// `address`.
    fn fields(&self, address: u64, value: u32, field: &mut dyn FnMut(&str, u32)) {
        let _ = (address, value, field);
    }
}

impl RegisterNames for () {
    fn name(&self, _address: u64) -> Option<&str> {
        None
    }
}

/// Displays a stream, one packet to a line, after its offset in dwords.
///
/// Fields that are zero are left out, and packets under a `PRED_EXEC` are indented. The alternate
/// form (`{:#}`) adds each packet's raw dwords. A malformed packet ends the listing with a line
/// that says what is wrong.
#[derive(Clone, Copy)]
pub struct Disassembly<'a> {
    stream: &'a [u32],
    names: &'a dyn RegisterNames,
}

impl<'a> Disassembly<'a> {
    /// A listing of `stream` that takes register names from `names`.
    pub fn new(stream: &'a [u32], names: &'a dyn RegisterNames) -> Self {
        Self { stream, names }
    }
}

impl Display for Disassembly<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let mut region_end = 0;
        for decoded in decode(self.stream) {
            let decoded = match decoded {
                Ok(decoded) => decoded,
                Err(error) => return writeln!(f, "{:6}  error: {}", error.offset, error.kind),
            };
            let indent = if decoded.offset < region_end { "  " } else { "" };
            write!(f, "{:6}  {indent}", decoded.offset)?;
            match decoded.packet {
                Packet::Nop => write!(f, "{}", decoded.opcode)?,
                _ => write!(f, "{:15}  {}", decoded.opcode, decoded.operands(self.names))?,
            }
            if f.alternate() {
                f.write_str("  ;")?;
                decoded.dwords.iter().try_for_each(|dword| write!(f, " {dword:08x}"))?;
            }
            writeln!(f)?;
            if let Packet::PredExec(region) = decoded.packet {
                region_end = decoded.offset + decoded.dwords.len() + region.region_dwords();
            }
        }
        Ok(())
    }
}

impl<'a> Decoded<'a> {
    /// Displays what follows the opcode in a [`Disassembly`], for listings of your own.
    pub fn operands(self, names: &'a dyn RegisterNames) -> impl Display + 'a {
        Operands { decoded: self, names }
    }
}

struct Operands<'a> {
    decoded: Decoded<'a>,
    names: &'a dyn RegisterNames,
}

impl Display for Operands<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self.decoded.packet {
            Packet::Nop => Ok(()),
            Packet::SetUconfigReg { register, values } | Packet::SetShReg { register, values } => {
                for (index, &value) in (0..).zip(values) {
                    f.write_str(if index == 0 { "" } else { ", " })?;
                    self.assignment(f, u64::from(register) + index, value)?;
                }
                Ok(())
            }
            Packet::CopyData(copy) => self.copy(f, copy),
            Packet::WriteData(write, values) => {
                self.destination(f, write.destination())?;
                f.write_str(if write.increments() { " =" } else { " <<" })?;
                values.iter().try_for_each(|value| write!(f, " {value:#010x}"))?;
                f.write_str(if write.is_confirmed() { ", confirmed" } else { "" })
            }
            Packet::PredExec(region) => {
                write!(f, "next {} dwords on XCC", region.region_dwords())?;
                if region.xcc_mask() == 0 {
                    return f.write_str(" none");
                }
                let mut xccs = (0..8).filter(|xcc| region.xcc_mask() >> xcc & 1 != 0);
                xccs.try_for_each(|xcc| write!(f, " {xcc}"))
            }
            Packet::IndirectBuffer(call) => {
                write!(f, "{} dwords at [{:#x}]", call.stream_dwords(), call.address())
            }
            Packet::EventWrite(packet) => match packet.event().name() {
                Some(name) => f.write_str(name),
                None => write!(f, "event {:#04x}", packet.event().0),
            },
            Packet::AcquireMemGfx9(flush) => {
                acquire(f, flush.range(), "CP_COHER_CNTL", flush.actions())
            }
            Packet::AcquireMem(flush) => acquire(f, flush.range(), "GCR_CNTL", flush.actions()),
            Packet::WaitRegMem(wait) => self.wait(f, wait),
            Packet::Unknown => {
                let mut body = self.decoded.dwords.iter().enumerate().skip(1);
                body.try_for_each(|(index, dword)| {
                    write!(f, "{}{dword:#010x}", if index == 1 { "" } else { " " })
                })
            }
        }
    }
}

impl Operands<'_> {
    fn register(&self, f: &mut Formatter<'_>, address: u64) -> fmt::Result {
        match self.names.name(address) {
            Some(name) => f.write_str(name),
            None => write!(f, "{address:#x}"),
        }
    }

    fn assignment(&self, f: &mut Formatter<'_>, address: u64, value: u32) -> fmt::Result {
        self.register(f, address)?;
        write!(f, " = {value:#010x}")?;
        let (mut result, mut opened) = (Ok(()), false);
        self.names.fields(address, value, &mut |name, value| {
            if value != 0 && result.is_ok() {
                let lead = if opened { " " } else { " {" };
                opened = true;
                // Large values are masks and addresses, which read better in hexadecimal.
                result = match value {
                    ..1024 => write!(f, "{lead}{name}={value}"),
                    _ => write!(f, "{lead}{name}={value:#x}"),
                };
            }
        });
        result?;
        f.write_str(if opened { "}" } else { "" })
    }

    fn destination(&self, f: &mut Formatter<'_>, destination: Destination) -> fmt::Result {
        match destination {
            Destination::Register(at) | Destination::PerfCounter(at) => self.register(f, at),
            Destination::Memory(at) | Destination::L2(at) => write!(f, "[{at:#x}]"),
            Destination::Other(select) => write!(f, "(destination {select})"),
        }
    }

    fn copy(&self, f: &mut Formatter<'_>, copy: CopyData) -> fmt::Result {
        if let (Source::Immediate(value), Width::Bits32) = (copy.source(), copy.width())
            && let Destination::Register(at) | Destination::PerfCounter(at) = copy.destination()
        {
            self.assignment(f, at, value as u32)?;
        } else {
            self.destination(f, copy.destination())?;
            f.write_str(" = ")?;
            match copy.source() {
                Source::Register(at) | Source::PerfCounter(at) => self.register(f, at)?,
                Source::Memory(at) | Source::L2(at) => write!(f, "[{at:#x}]")?,
                Source::Immediate(value) => write!(f, "{value:#010x}")?,
                Source::GpuClock => f.write_str("GPU clock")?,
                Source::Other(select) => write!(f, "(source {select})")?,
            }
        }
        f.write_str(if copy.width() == Width::Bits64 { ", 64 bits" } else { "" })?;
        f.write_str(if copy.is_confirmed() { ", confirmed" } else { "" })
    }

    fn wait(&self, f: &mut Formatter<'_>, wait: WaitRegMem) -> fmt::Result {
        f.write_str("until ")?;
        match wait.poll() {
            Poll::Register(at) => self.register(f, at.into())?,
            Poll::Memory(at) => write!(f, "[{at:#x}]")?,
        }
        let test = match wait.compare() {
            Compare::Always => "(always)",
            Compare::Less => "<",
            Compare::LessOrEqual => "<=",
            Compare::Equal => "==",
            Compare::NotEqual => "!=",
            Compare::GreaterOrEqual => ">=",
            Compare::Greater => ">",
            Compare::Reserved => "(reserved)",
        };
        write!(f, " & {:#x} {test} {:#x}", wait.mask(), wait.reference())
    }
}

fn acquire(f: &mut Formatter<'_>, range: Range<u64>, control: &str, actions: u32) -> fmt::Result {
    write!(f, "[{:#x}..{:#x}] {control} = {actions:#010x}", range.start, range.end)
}

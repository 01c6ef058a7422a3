//! The command processor: runs PM4 on every XCC.

use std::collections::VecDeque;

use aqlprofile_gfx_tables::Generation;
use aqlprofile_pm4::{
    CopyData, Decoded, Destination, IndirectBuffer, Packet, Poll, Source, WaitRegMem, Width,
    WriteData, decode,
};
use zerocopy::IntoBytes;

use crate::registers::{Found, RegisterFile};
use crate::trace::Bus;
use crate::{AddressSpace, Error, Fault, Userdata};

/// How many marker words are kept for a caller who never takes them.
const USERDATA_KEPT: usize = 4096;

/// The XCCs that run a packet, one bit each.
#[derive(Clone, Copy)]
struct Xccs(u64);

impl Iterator for Xccs {
    type Item = u32;

    fn next(&mut self) -> Option<u32> {
        let lowest = (self.0 != 0).then_some(self.0.trailing_zeros());
        self.0 &= self.0.wrapping_sub(1);
        lowest
    }
}

/// Whether a stream was reached through `INDIRECT_BUFFER`. A compute queue has one such level.
#[derive(Clone, Copy, PartialEq)]
enum Level {
    Queue,
    Indirect,
}

#[derive(Debug)]
pub(crate) struct Processor {
    pub registers: RegisterFile,
    pub clock: u64,
    pub packets_executed: u64,
    pub userdata: VecDeque<Userdata>,
    /// Room for the stream being run, kept so that running one allocates nothing.
    fetched: Vec<u32>,
}

impl Processor {
    pub fn new(registers: RegisterFile) -> Self {
        let (userdata, fetched) = Default::default();
        Self { registers, clock: 0, packets_executed: 0, userdata, fetched }
    }

    fn all_xccs(&self) -> Xccs {
        Xccs(u64::MAX >> (64 - self.registers.plan.xccs))
    }

    /// Runs a stream as if it stood in the queue itself.
    pub fn execute(&mut self, stream: &[u32], memory: &mut dyn AddressSpace) -> Result<(), Error> {
        self.run(stream, Level::Queue, self.all_xccs(), memory)
    }

    /// Runs the stream of a vendor packet.
    pub fn call(&mut self, ib: IndirectBuffer, memory: &mut dyn AddressSpace) -> Result<(), Error> {
        self.call_on(ib, self.all_xccs(), memory)
    }

    fn call_on(
        &mut self,
        ib: IndirectBuffer,
        xccs: Xccs,
        memory: &mut dyn AddressSpace,
    ) -> Result<(), Error> {
        if !ib.is_valid() {
            return Err(Error::Fetch(Fault::Unsupported("an INDIRECT_BUFFER that is not valid")));
        }
        let mut stream = std::mem::take(&mut self.fetched);
        stream.resize(ib.stream_dwords(), 0);
        let result = match memory.load(ib.address(), stream.as_mut_bytes()) {
            Ok(()) => self.run(&stream, Level::Indirect, xccs, memory),
            Err(unmapped) => Err(Error::Fetch(unmapped.into())),
        };
        self.fetched = stream;
        result
    }

    fn run(
        &mut self,
        stream: &[u32],
        level: Level,
        all: Xccs,
        memory: &mut dyn AddressSpace,
    ) -> Result<(), Error> {
        let (mut region_end, mut region_xccs) = (0, all);
        for decoded in decode(stream) {
            let decoded = decoded.map_err(|error| Error::Stream {
                offset: error.offset,
                fault: error.kind.into(),
            })?;
            let (offset, end) = (decoded.offset, decoded.offset + decoded.dwords.len());
            let at = |fault| Error::Stream { offset, fault };
            let in_region = offset < region_end;
            if in_region && end > region_end {
                return Err(at(Fault::BrokenRegion(region_end)));
            }
            let xccs = if in_region { region_xccs } else { all };
            match decoded.packet {
                Packet::PredExec(_) if in_region => {
                    return Err(at(Fault::Unsupported("a PRED_EXEC within another's region")));
                }
                Packet::PredExec(region) => {
                    region_end = end + region.region_dwords();
                    region_xccs = Xccs(all.0 & u64::from(region.xcc_mask()));
                    if region_end > stream.len() {
                        return Err(at(Fault::BrokenRegion(region_end)));
                    }
                }
                Packet::IndirectBuffer(_) if level == Level::Indirect => {
                    return Err(at(Fault::Unsupported("an INDIRECT_BUFFER within another")));
                }
                Packet::IndirectBuffer(ib) => self.call_on(ib, xccs, memory)?,
                _ => self.step(decoded, xccs, memory).map_err(at)?,
            }
            self.packets_executed += 1;
        }
        Ok(())
    }

    fn step(
        &mut self,
        decoded: Decoded<'_>,
        xccs: Xccs,
        memory: &mut dyn AddressSpace,
    ) -> Result<(), Fault> {
        let gfx9 = self.registers.chip.generation == Generation::Gfx9;
        match decoded.packet {
            Packet::SetUconfigReg { register, values } | Packet::SetShReg { register, values } => {
                for (address, &value) in (u64::from(register)..).zip(values) {
                    self.set(self.registers.find(address)?, xccs, value, memory);
                }
                Ok(())
            }
            Packet::CopyData(copy) => self.copy(copy, xccs, memory),
            Packet::WriteData(write, values) => self.write_data(write, values, xccs, memory),
            Packet::WaitRegMem(wait) => self.wait(wait, xccs, memory),
            Packet::AcquireMemGfx9(_) if !gfx9 => {
                Err(Fault::Unsupported("gfx9's ACQUIRE_MEM here"))
            }
            Packet::AcquireMem(_) if gfx9 => Err(Fault::Unsupported("gfx10's ACQUIRE_MEM on gfx9")),
            // Work is done by the time it is fired, and the model has no caches.
            Packet::AcquireMemGfx9(_) | Packet::AcquireMem(_) => Ok(()),
            Packet::EventWrite(_) | Packet::Nop => Ok(()),
            _ => Err(Fault::UnknownPacket(decoded.opcode)),
        }
    }

    fn set(&mut self, register: Found, xccs: Xccs, value: u32, memory: &mut dyn AddressSpace) {
        if let Some(channel) = self.registers.userdata_channel(register).filter(|_| xccs.0 != 0) {
            if self.userdata.len() == USERDATA_KEPT {
                self.userdata.pop_front();
            }
            self.userdata.push_back(Userdata { channel, value });
        }
        let mut bus = Bus { memory, clock: self.clock };
        for xcc in xccs {
            self.registers.write(xcc, register, value, &mut bus);
        }
    }

    /// Writes `values` to consecutive addresses.
    fn put(
        &mut self,
        destination: Destination,
        values: &[u32],
        alignment: usize,
        xccs: Xccs,
        memory: &mut dyn AddressSpace,
    ) -> Result<(), Fault> {
        match destination {
            Destination::Register(first) | Destination::PerfCounter(first) => {
                for (nth, &value) in (0..).zip(values) {
                    self.set(self.registers.find(first.wrapping_add(nth))?, xccs, value, memory);
                }
                Ok(())
            }
            Destination::Memory(_) | Destination::L2(_) if xccs.0 == 0 => Ok(()),
            Destination::Memory(address) | Destination::L2(address) => {
                Ok(memory.store(aligned(address, alignment)?, values.as_bytes())?)
            }
            _ => Err(Fault::Unsupported("a write to that kind of destination")),
        }
    }

    fn write_data(
        &mut self,
        write: WriteData,
        values: &[u32],
        xccs: Xccs,
        memory: &mut dyn AddressSpace,
    ) -> Result<(), Fault> {
        let at_once = if write.increments() { values.len().max(1) } else { 1 };
        let mut runs = values.chunks(at_once);
        runs.try_for_each(|run| self.put(write.destination(), run, 4, xccs, memory))
    }

    /// What one XCC reads from a source.
    fn get(
        &self,
        source: Source,
        width: Width,
        xcc: u32,
        memory: &dyn AddressSpace,
    ) -> Result<[u32; 2], Fault> {
        let halves = |value: u64| [value as u32, (value >> 32) as u32];
        let mut value = [0; 2];
        match source {
            Source::Immediate(immediate) => value = halves(immediate),
            Source::GpuClock => value = halves(self.clock),
            Source::Register(address) | Source::PerfCounter(address) => {
                value[0] = self.registers.read(xcc, self.registers.find(address)?);
                if width == Width::Bits64 {
                    value[1] = self.registers.read(xcc, self.registers.find(address + 1)?);
                }
            }
            Source::Memory(address) | Source::L2(address) => {
                let bytes = &mut value.as_mut_bytes()[..width.bytes()];
                memory.load(aligned(address, width.bytes())?, bytes)?;
            }
            _ => return Err(Fault::Unsupported("a copy from that kind of source")),
        }
        Ok(value)
    }

    fn copy(
        &mut self,
        copy: CopyData,
        xccs: Xccs,
        memory: &mut dyn AddressSpace,
    ) -> Result<(), Fault> {
        let (source, destination, width) = (copy.source(), copy.destination(), copy.width());
        let (bytes, dwords) = (width.bytes(), width.bytes() / 4);
        let Some(first_xcc) = { xccs }.next() else { return Ok(()) };
        let first = self.get(source, width, first_xcc, memory)?;
        // Only registers differ between XCCs.
        if let Source::Register(_) | Source::PerfCounter(_) = source {
            for xcc in xccs.skip(1) {
                let value = self.get(source, width, xcc, memory)?;
                match destination {
                    Destination::Memory(to) | Destination::L2(to) if value != first => {
                        return Err(Fault::Race(to));
                    }
                    _ => self.put(destination, &value[..dwords], bytes, Xccs(1 << xcc), memory)?,
                }
            }
            return self.put(destination, &first[..dwords], bytes, Xccs(1 << first_xcc), memory);
        }
        self.put(destination, &first[..dwords], bytes, xccs, memory)
    }

    /// Nothing changes while the queue waits, so a test that fails once fails for ever.
    fn wait(&self, wait: WaitRegMem, xccs: Xccs, memory: &dyn AddressSpace) -> Result<(), Fault> {
        for xcc in xccs {
            let value = match wait.poll() {
                Poll::Memory(at) => self.get(Source::Memory(at), Width::Bits32, xcc, memory)?[0],
                // AMD's gfx9 trace stream polls an offset that names no profiling register.
                Poll::Register(at) => match self.registers.find(at.into()) {
                    Ok(register) => self.registers.read(xcc, register),
                    Err(_) => 0,
                },
            };
            if !wait.is_satisfied_by(value) {
                return Err(Fault::Hang(value));
            }
        }
        Ok(())
    }
}

fn aligned(address: u64, alignment: usize) -> Result<u64, Fault> {
    let alignment = alignment as u64;
    match address % alignment {
        0 => Ok(address),
        _ => Err(Fault::Misaligned { address, alignment }),
    }
}

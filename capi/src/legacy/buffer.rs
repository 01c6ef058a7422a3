//! The v1 command buffer, which holds all that the library remembers between calls.
//!
//! It starts with a [`Header`]. A trace's control records follow, and then the streams.

use aqlprofile::Agent;
use aqlprofile::pm4::VendorPacket;
use zerocopy::IntoBytes;

use crate::abi::hsa_ven_amd_aqlprofile_descriptor_t as Descriptor;
use crate::guard::{Failure, Result, output};

/// Where a trace's control records start.
pub const HEADER_BYTES: usize = size_of::<Header>();
const MAGIC: u32 = u32::from_le_bytes(*b"AQL1");
const STREAM_ALIGNMENT: usize = 32;

/// The streams of a profile, in the order in which they are stored.
#[derive(Clone, Copy)]
pub enum Part {
    Start,
    Stop,
    Read,
    /// In concurrent mode, the read that follows the kernel.
    SecondRead,
}

#[derive(Clone, Copy)]
#[repr(C)]
struct Header {
    magic: u32,
    /// The byte at which the first stream starts.
    first_stream: u32,
    /// The lengths of the start and the stop stream, and of each read stream.
    dwords: [u32; 3],
    /// How many read packets have been handed out.
    reads: u32,
}

impl Header {
    fn new(control_bytes: usize, dwords: [usize; 3]) -> Self {
        let first_stream = (HEADER_BYTES + control_bytes).next_multiple_of(STREAM_ALIGNMENT) as u32;
        Self { magic: MAGIC, first_stream, dwords: dwords.map(|dwords| dwords as u32), reads: 0 }
    }

    /// The byte range of the `n`-th stream.
    fn range(&self, n: usize) -> std::ops::Range<usize> {
        let bytes = |n: usize| 4 * self.dwords[n.min(Part::Read as usize)] as usize;
        let before: usize = (0..n).map(|n| bytes(n).next_multiple_of(STREAM_ALIGNMENT)).sum();
        let start = self.first_stream as usize + before;
        start..start + bytes(n)
    }
}

/// What `start` stores.
pub struct Contents {
    /// What a trace keeps behind the header, starting with the GPU's control records.
    pub control: Vec<u8>,
    /// By [`Part`]: the start and stop streams, and up to two read streams of equal length.
    pub streams: Vec<Vec<u32>>,
}

impl Contents {
    fn header(&self) -> Header {
        let dwords = [0, 1, 2].map(|n| self.streams.get(n).map_or(0, Vec::len));
        Header::new(self.control.len(), dwords)
    }

    pub fn bytes(&self) -> usize {
        self.header().range(self.streams.len() - 1).end
    }

    /// # Safety
    ///
    /// The buffer is null or valid for writes of its size.
    pub unsafe fn store(&self, buffer: Descriptor) -> Result<()> {
        let (header, start) = (self.header(), holding(buffer, self.bytes())?);
        // SAFETY: `holding` has checked that the last stream ends inside the buffer.
        unsafe {
            start.cast::<Header>().write_unaligned(header);
            start.add(HEADER_BYTES).copy_from(self.control.as_ptr(), self.control.len());
            for (n, stream) in self.streams.iter().enumerate() {
                let range = header.range(n);
                start.add(range.start).copy_from(stream.as_bytes().as_ptr(), range.len());
            }
        }
        Ok(())
    }
}

/// A command buffer that `start` has filled.
pub struct Stored {
    buffer: Descriptor,
    header: Header,
}

impl Stored {
    /// # Safety
    ///
    /// The buffer is null or valid for reads and writes of its size, while the result lives.
    pub unsafe fn open(buffer: Descriptor) -> Result<Self> {
        // SAFETY: `holding` has checked the size, and any bits are a valid header.
        let header = unsafe { holding(buffer, HEADER_BYTES)?.cast::<Header>().read_unaligned() };
        if header.magic != MAGIC {
            return Err(Failure::invalid(
                "hsa_ven_amd_aqlprofile_start has not filled this command buffer",
            ));
        }
        Ok(Self { buffer, header })
    }

    pub fn packet(&self, agent: &Agent, part: Part) -> Result<VendorPacket> {
        let range = self.header.range(part as usize);
        if range.is_empty() {
            return Err(Failure::invalid(
                "there is no read packet: a trace has none, and with AQLPROFILE_READ_API=0 the stop packet reads",
            ));
        }
        let address = holding(self.buffer, range.end)? as u64 + range.start as u64;
        Ok(agent.packet(address, range.len() / 4)?)
    }

    /// The first read stream, then the second, in turn.
    pub fn alternate_read(&mut self) -> Part {
        let part = if self.header.reads.is_multiple_of(2) { Part::Read } else { Part::SecondRead };
        self.header.reads = self.header.reads.wrapping_add(1);
        // SAFETY: `open` read a header from here, and its caller vouches for writes.
        unsafe { self.buffer.ptr.cast::<Header>().write_unaligned(self.header) };
        part
    }
}

/// The start of a command buffer, if it has room for `needed` bytes.
pub fn holding(buffer: Descriptor, needed: usize) -> Result<*mut u8> {
    let (start, given) = (output(buffer.ptr, "command_buffer.ptr")?, buffer.size as usize);
    if given < needed {
        return Err(
            aqlprofile::Error::BufferTooSmall { what: "command buffer", given, needed }.into()
        );
    }
    Ok(start.as_ptr().cast())
}

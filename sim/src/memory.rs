//! The memory that the GPU sees.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use aqlprofile::{BufferKind, Memory, MemoryError};

/// Where a [`Gpu`](crate::Gpu) fetches its streams and writes its results.
///
/// [`Arena`] is the usual one. Implement this to run packets against memory of your own.
pub trait AddressSpace {
    /// Fills `bytes` from `address`.
    fn load(&self, address: u64, bytes: &mut [u8]) -> Result<(), Unmapped>;

    /// Writes `bytes` to `address`: all of them, or none.
    fn store(&mut self, address: u64, bytes: &[u8]) -> Result<(), Unmapped>;
}

/// An access that does not lie within one mapped buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{bytes} bytes at {address:#x} are outside the mapped buffers")]
pub struct Unmapped {
    /// Where the access starts.
    pub address: u64,
    /// Its length.
    pub bytes: usize,
}

/// Simulated GPU memory, shared by its clones.
///
/// It is both the [`Memory`] that packets are built in and the [`AddressSpace`] that they run
/// against. It is strict where real memory hides mistakes: new buffers are filled with
/// [`Arena::FILL`], unmapped pages lie between them, and freed addresses stay unmapped until the
/// space is used up. Only pages that have been written take up host memory.
#[derive(Clone, Default)]
pub struct Arena(Arc<Mutex<Mappings>>);

/// A buffer in an [`Arena`].
#[derive(Debug, PartialEq, Eq)]
pub struct Buffer {
    address: u64,
    bytes: usize,
}

impl Buffer {
    /// Where the GPU sees it.
    pub fn address(&self) -> u64 {
        self.address
    }

    fn locate(&self, offset: usize, bytes: usize) -> Result<u64, MemoryError> {
        if offset.checked_add(bytes).is_none_or(|end| end > self.bytes) {
            let size = self.bytes;
            let text = format!("{bytes} bytes at offset {offset} overrun a buffer of {size}");
            return Err(MemoryError::new(text));
        }
        Ok(self.address + offset as u64)
    }
}

const PAGE: usize = 4096;
/// Above 4 GiB, so that a dropped high word shows, and within the GPU's 48 bits.
const ALLOCATED: Range<u64> = 0x7000_0000_0000..0x8000_0000_0000;

#[derive(Default)]
struct Mappings {
    by_address: BTreeMap<u64, Mapping>,
    /// Where the search for free addresses resumes.
    cursor: u64,
}

struct Mapping {
    bytes: u64,
    pages: BTreeMap<u64, Box<[u8]>>,
}

impl Mappings {
    /// The end of a mapping that overlaps `range`.
    fn obstacle(&self, range: Range<u64>) -> Option<u64> {
        let (start, mapping) = self.by_address.range(..range.end).next_back()?;
        Some(start + mapping.bytes.max(1)).filter(|&end| end > range.start)
    }

    /// The first address from `start` with room for `bytes` and an unmapped page on each side.
    fn find_room(&self, mut start: u64, bytes: u64) -> Option<u64> {
        loop {
            let address = start.checked_next_multiple_of(PAGE as u64)?.checked_add(PAGE as u64)?;
            let end = address.checked_add(bytes).filter(|&end| end <= ALLOCATED.end)?;
            match self.obstacle(start..end + PAGE as u64) {
                Some(obstacle) => start = obstacle,
                None => return Some(address),
            }
        }
    }

    fn insert(&mut self, address: u64, bytes: usize) -> Buffer {
        self.by_address.insert(address, Mapping { bytes: bytes as u64, pages: BTreeMap::new() });
        Buffer { address, bytes }
    }

    /// The mapping that holds an access, and the access's offset in it.
    fn holding(&mut self, address: u64, bytes: usize) -> Result<(&mut Mapping, u64), Unmapped> {
        let below = self.by_address.range_mut(..=address).next_back();
        below
            .map(|(start, mapping)| (mapping, address - start))
            .filter(|(mapping, offset)| {
                mapping.bytes.checked_sub(*offset).is_some_and(|left| bytes as u64 <= left)
            })
            .ok_or(Unmapped { address, bytes })
    }
}

/// Splits an access at page boundaries: each page, the part of it, and the part of the access.
fn pieces(offset: u64, bytes: usize) -> impl Iterator<Item = (u64, Range<usize>, Range<usize>)> {
    let mut done = 0;
    std::iter::from_fn(move || {
        let (position, start) = (offset + done as u64, done);
        let within = (position % PAGE as u64) as usize;
        let length = (PAGE - within).min(bytes - done);
        done += length;
        (length > 0).then(|| (position / PAGE as u64, within..within + length, start..done))
    })
}

impl Arena {
    /// What memory holds until it is written.
    pub const FILL: u8 = 0xa5;

    /// An arena with nothing mapped.
    pub fn new() -> Self {
        Self::default()
    }

    /// Maps a buffer at an address of your choice, for streams that were built elsewhere.
    pub fn map_at(&self, address: u64, bytes: usize) -> Result<Buffer, MemoryError> {
        let mut mappings = self.lock();
        match address.checked_add(bytes.max(1) as u64) {
            Some(end) if mappings.obstacle(address..end).is_none() => {
                Ok(mappings.insert(address, bytes))
            }
            _ => Err(MemoryError::new(format!("{bytes} bytes at {address:#x} are not free"))),
        }
    }

    /// How many buffers are mapped: zero once everything is freed.
    pub fn buffer_count(&self) -> usize {
        self.lock().by_address.len()
    }

    fn lock(&self) -> MutexGuard<'_, Mappings> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn store_shared(&self, address: u64, bytes: &[u8]) -> Result<(), Unmapped> {
        let mut mappings = self.lock();
        let (mapping, offset) = mappings.holding(address, bytes.len())?;
        for (page, within, part) in pieces(offset, bytes.len()) {
            let page = mapping.pages.entry(page).or_insert_with(|| vec![Self::FILL; PAGE].into());
            page[within].copy_from_slice(&bytes[part]);
        }
        Ok(())
    }
}

impl fmt::Debug for Arena {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Arena").field("buffers", &self.buffer_count()).finish()
    }
}

impl AddressSpace for Arena {
    fn load(&self, address: u64, bytes: &mut [u8]) -> Result<(), Unmapped> {
        let mut mappings = self.lock();
        let (mapping, offset) = mappings.holding(address, bytes.len())?;
        for (page, within, part) in pieces(offset, bytes.len()) {
            match mapping.pages.get(&page) {
                Some(page) => bytes[part].copy_from_slice(&page[within]),
                None => bytes[part].fill(Self::FILL),
            }
        }
        Ok(())
    }

    fn store(&mut self, address: u64, bytes: &[u8]) -> Result<(), Unmapped> {
        self.store_shared(address, bytes)
    }
}

impl Memory for Arena {
    type Buffer = Buffer;

    fn alloc(&self, bytes: usize, _kind: BufferKind) -> Result<Buffer, MemoryError> {
        let mut mappings = self.lock();
        let address = [mappings.cursor.max(ALLOCATED.start), ALLOCATED.start]
            .into_iter()
            .find_map(|start| mappings.find_room(start, bytes as u64))
            .ok_or_else(|| MemoryError::new(format!("the arena has no room for {bytes} bytes")))?;
        mappings.cursor = address + bytes as u64;
        Ok(mappings.insert(address, bytes))
    }

    fn free(&self, buffer: Buffer) {
        self.lock().by_address.remove(&buffer.address);
    }

    fn address(&self, buffer: &Buffer) -> u64 {
        buffer.address
    }

    fn write(&self, buffer: &mut Buffer, offset: usize, bytes: &[u8]) -> Result<(), MemoryError> {
        let address = buffer.locate(offset, bytes.len())?;
        self.store_shared(address, bytes).map_err(|error| MemoryError::new(error.to_string()))
    }

    fn read(&self, buffer: &Buffer, offset: usize, bytes: &mut [u8]) -> Result<(), MemoryError> {
        let address = buffer.locate(offset, bytes.len())?;
        self.load(address, bytes).map_err(|error| MemoryError::new(error.to_string()))
    }
}

//! The caller's side of buffers: allocating, freeing and copying.

use std::error::Error as StdError;
use std::sync::Arc;

/// What a buffer is for, which decides the kind of memory that suits it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum BufferKind {
    /// PM4 streams. The host writes them once, and the GPU must be allowed to execute them.
    Commands,
    /// Counter values. The GPU writes them and the host reads them, best without a cache.
    Results,
    /// The state of a thread trace. The GPU writes it and the host reads it.
    TraceControl,
    /// The bytes of a thread trace, best in the GPU's own memory.
    TraceData,
    /// A short PM4 stream that marks a thread trace.
    Marker,
}

/// Memory that a GPU can reach.
///
/// Buffers must be aligned to at least 8 bytes, and trace data to 4,096. They need not be zeroed.
pub trait Memory {
    /// Owns one allocation.
    type Buffer;

    /// Allocates at least `bytes`.
    fn alloc(&self, bytes: usize, kind: BufferKind) -> Result<Self::Buffer, MemoryError>;

    /// Frees a buffer.
    fn free(&self, buffer: Self::Buffer);

    /// Where the GPU sees a buffer.
    fn address(&self, buffer: &Self::Buffer) -> u64;

    /// Copies `bytes` into a buffer.
    fn write(
        &self,
        buffer: &mut Self::Buffer,
        offset: usize,
        bytes: &[u8],
    ) -> Result<(), MemoryError>;

    /// Fills `bytes` from a buffer.
    fn read(
        &self,
        buffer: &Self::Buffer,
        offset: usize,
        bytes: &mut [u8],
    ) -> Result<(), MemoryError>;
}

macro_rules! forward_memory {
    ($($pointer:ty),+) => {$(
        impl<M: Memory + ?Sized> Memory for $pointer {
            type Buffer = M::Buffer;

            fn alloc(&self, bytes: usize, kind: BufferKind) -> Result<M::Buffer, MemoryError> {
                M::alloc(self, bytes, kind)
            }

            fn free(&self, buffer: M::Buffer) {
                M::free(self, buffer);
            }

            fn address(&self, buffer: &M::Buffer) -> u64 {
                M::address(self, buffer)
            }

            fn write(&self, to: &mut M::Buffer, at: usize, bytes: &[u8]) -> Result<(), MemoryError> {
                M::write(self, to, at, bytes)
            }

            fn read(&self, from: &M::Buffer, at: usize, bytes: &mut [u8]) -> Result<(), MemoryError> {
                M::read(self, from, at, bytes)
            }
        }
    )+};
}

forward_memory!(&M, Arc<M>);

/// Why a [`Memory`] could not do what was asked.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct MemoryError(Box<dyn StdError + Send + Sync>);

impl MemoryError {
    /// Wraps a text, or an error of the implementation's own.
    pub fn new(cause: impl Into<Box<dyn StdError + Send + Sync>>) -> Self {
        Self(cause.into())
    }

    /// What it wraps, for downcasting.
    pub fn cause(&self) -> &(dyn StdError + Send + Sync + 'static) {
        &*self.0
    }
}

/// A memory and `N` buffers from it, which are freed on drop.
pub(crate) struct Buffers<M: Memory, const N: usize> {
    memory: M,
    /// All `Some`, except while being allocated or freed.
    buffers: [Option<M::Buffer>; N],
}

impl<M: Memory, const N: usize> Buffers<M, N> {
    /// Allocates in order. On a failure, the earlier buffers are freed.
    #[inline]
    pub fn new(memory: M, requests: [(usize, BufferKind); N]) -> Result<Self, MemoryError> {
        let mut all = Self::empty(memory);
        for (which, (bytes, kind)) in requests.into_iter().enumerate() {
            all.alloc(which, bytes, kind)?;
        }
        Ok(all)
    }

    /// No buffers yet. Each must be allocated once, before it is used.
    #[inline]
    pub fn empty(memory: M) -> Self {
        Self { memory, buffers: [const { None }; N] }
    }

    #[inline]
    pub fn alloc(
        &mut self,
        which: usize,
        bytes: usize,
        kind: BufferKind,
    ) -> Result<(), MemoryError> {
        self.buffers[which] = Some(self.memory.alloc(bytes, kind)?);
        Ok(())
    }

    #[inline]
    pub fn get(&self, which: usize) -> &M::Buffer {
        self.buffers[which].as_ref().expect("buffers are allocated before use")
    }

    #[inline]
    pub fn address(&self, which: usize) -> u64 {
        self.memory.address(self.get(which))
    }

    #[inline]
    pub fn write(&mut self, which: usize, offset: usize, bytes: &[u8]) -> Result<(), MemoryError> {
        let buffer = self.buffers[which].as_mut().expect("buffers are allocated before use");
        self.memory.write(buffer, offset, bytes)
    }

    pub fn read(&self, which: usize, offset: usize, bytes: &mut [u8]) -> Result<(), MemoryError> {
        self.memory.read(self.get(which), offset, bytes)
    }
}

impl<M: Memory, const N: usize> Drop for Buffers<M, N> {
    #[inline]
    fn drop(&mut self) {
        for buffer in self.buffers.iter_mut().filter_map(Option::take) {
            self.memory.free(buffer);
        }
    }
}

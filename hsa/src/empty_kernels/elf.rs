//! As much of an ELF writer as a code object needs.

use zerocopy::{Immutable, IntoBytes};

use super::{KERNEL_ALIGNMENT, STRING_SECTION};

const TYPE_PROGRAM: u32 = 1;
pub const TYPE_SYMBOLS: u32 = 2;
pub const TYPE_STRINGS: u32 = 3;
pub const TYPE_DYNAMIC_SYMBOLS: u32 = 11;
pub const FLAG_LOADED: u64 = 2;
pub const FLAG_CODE: u64 = 4;
pub const SYMBOL_OBJECT: u8 = 1;
pub const SYMBOL_FUNCTION: u8 = 2;

#[derive(Default, IntoBytes, Immutable)]
#[repr(C)]
pub struct Symbol {
    name: u32,
    info: u8,
    visibility: u8,
    section: u16,
    address: u64,
    size: u64,
}

impl Symbol {
    pub fn global(name: u32, kind: u8, section: u16, address: usize, size: u64) -> Self {
        Self { name, info: 1 << 4 | kind, visibility: 0, section, address: address as u64, size }
    }
}

#[derive(Default, IntoBytes, Immutable)]
#[repr(C)]
pub struct Section {
    name: u32,
    kind: u32,
    flags: u64,
    address: u64,
    offset: u64,
    size: u64,
    link: u32,
    info: u32,
    alignment: u64,
    entry_size: u64,
}

/// The file's header, followed by that of its one segment.
#[derive(Default, IntoBytes, Immutable)]
#[repr(C)]
struct Headers {
    identity: [u8; 16],
    kind: u16,
    machine: u16,
    version: u32,
    entry: u64,
    segments_at: u64,
    sections_at: u64,
    flags: u32,
    header_size: u16,
    segment_size_and_count: [u16; 2],
    section_size_and_count: [u16; 2],
    names_section: u16,

    segment_kind: u32,
    segment_flags: u32,
    segment_offset_and_addresses: [u64; 3],
    segment_sizes: [u64; 2],
    segment_alignment: u64,
}

pub fn add_string(table: &mut Vec<u8>, string: &str) -> u32 {
    let offset = table.len() as u32;
    table.extend(string.bytes().chain([0]));
    offset
}

/// A shared object whose start is its one segment.
pub struct Elf {
    bytes: Vec<u8>,
    loaded_bytes: u64,
    sections: Vec<Section>,
    names: Vec<u8>,
}

impl Elf {
    pub fn new(header_room: usize) -> Self {
        let sections = vec![Section::default()];
        Self { bytes: vec![0; header_room], loaded_bytes: 0, sections, names: vec![0] }
    }

    fn append(&mut self, alignment: usize, bytes: &[u8]) -> u64 {
        let offset = self.bytes.len().next_multiple_of(alignment);
        self.bytes.resize(offset, 0);
        self.bytes.extend(bytes);
        offset as u64
    }

    pub fn add(&mut self, name: &str, kind: u32, alignment: usize, bytes: &[u8]) -> &mut Section {
        let (name, offset) = (add_string(&mut self.names, name), self.append(alignment, bytes));
        let (size, alignment, index) = (bytes.len() as u64, alignment as u64, self.sections.len());
        self.sections.push(Section { name, kind, offset, size, alignment, ..Section::default() });
        &mut self.sections[index]
    }

    pub fn add_loaded(&mut self, name: &str, flags: u64, bytes: &[u8]) {
        let section = self.add(name, TYPE_PROGRAM, KERNEL_ALIGNMENT, bytes);
        (section.flags, section.address) = (flags, section.offset);
        self.loaded_bytes = self.bytes.len() as u64;
    }

    pub fn add_symbols(&mut self, name: &str, kind: u32, symbols: &[Symbol]) {
        let section = self.add(name, kind, 8, symbols.as_bytes());
        // `info` is the index of the first global symbol.
        (section.link, section.info) = (STRING_SECTION, 1);
        section.entry_size = size_of::<Symbol>() as u64;
    }

    pub fn finish(mut self, flags: u32) -> Vec<u8> {
        // The table of section names holds its own.
        let mut names = self.names.clone();
        add_string(&mut names, ".shstrtab");
        self.add(".shstrtab", TYPE_STRINGS, 1, &names);
        let sections = std::mem::take(&mut self.sections);
        let headers = Headers {
            // 64-bit, little-endian, for the HSA ABI with code objects of version 4.
            identity: *b"\x7fELF\x02\x01\x01\x40\x02\0\0\0\0\0\0\0",
            kind: 3,      // ET_DYN
            machine: 224, // EM_AMDGPU
            version: 1,
            segments_at: 64,
            sections_at: self.append(8, sections.as_bytes()),
            flags,
            header_size: 64,
            segment_size_and_count: [56, 1],
            section_size_and_count: [size_of::<Section>() as u16, sections.len() as u16],
            names_section: sections.len() as u16 - 1,
            segment_kind: 1,  // PT_LOAD
            segment_flags: 5, // readable and executable
            segment_sizes: [self.loaded_bytes; 2],
            segment_alignment: 4096,
            ..Headers::default()
        };
        self.bytes[..size_of::<Headers>()].copy_from_slice(headers.as_bytes());
        self.bytes
    }
}

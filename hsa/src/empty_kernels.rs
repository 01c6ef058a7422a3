//! A code object of kernels that do nothing, made without a compiler.

use aqlprofile::{Generation, Target};
use zerocopy::{Immutable, IntoBytes};

const NO_OPERATION: u32 = 0xbf80_0000;
/// `s_code_end`, which fills the gaps in code from gfx10 on.
const END_OF_CODE: u32 = 0xbf9f_0000;
const KERNEL_ALIGNMENT: usize = 256;
/// The GPU fetches instructions up to this far ahead, so that much follows the last kernel.
const PREFETCH_BYTES: usize = 1024;

/// Builds a code object for `target` with one kernel for each of `names`.
///
/// The kernels take no arguments, run in waves of 64 work-items, and end after three `s_nop`. So a
/// launch of `64 * n` items makes exactly `n` waves, which is a known answer to check counters by.
/// The runtime loads the object like any other; it lacks the metadata that HIP and OpenCL need.
///
/// Returns `None` for a target whose ELF machine number is not known.
///
/// ```
/// let object = aqlprofile_hsa::empty_kernels("gfx90a".parse()?, &["probe"]).unwrap();
/// assert!(object.starts_with(b"\x7fELF"));
/// # Ok::<(), aqlprofile::Error>(())
/// ```
pub fn empty_kernels(target: Target, names: &[&str]) -> Option<Vec<u8>> {
    let flags = elf_flags(target)?;
    let generation = target.generation();

    // Everything is loaded at its offset in the file: the descriptors, then the code.
    let descriptors_at = KERNEL_ALIGNMENT;
    let descriptor_at = |index: usize| descriptors_at + index * size_of::<Descriptor>();
    let code_at = descriptor_at(names.len()).next_multiple_of(KERNEL_ALIGNMENT);

    let mut descriptors = Vec::new();
    let mut symbols = vec![Symbol::default()];
    let mut strings = vec![0];
    for (index, name) in names.iter().enumerate() {
        let (descriptor, entry) = (descriptor_at(index), code_at + index * KERNEL_ALIGNMENT);
        descriptors.push(Descriptor::new(generation, entry - descriptor));
        let function = add_string(&mut strings, name);
        symbols.push(Symbol::global(function, SYMBOL_FUNCTION, CODE_SECTION, entry, 16));
        let object = add_string(&mut strings, &format!("{name}.kd"));
        symbols.push(Symbol::global(object, SYMBOL_OBJECT, DESCRIPTOR_SECTION, descriptor, 64));
    }

    let mut elf = Elf::new(descriptors_at);
    elf.add_loaded(".rodata", FLAG_LOADED, descriptors.as_bytes());
    elf.add_loaded(".text", FLAG_LOADED | FLAG_CODE, code(generation, names.len()).as_bytes());
    // Runtimes differ in which of the two tables they read.
    elf.add_symbols(".dynsym", TYPE_DYNAMIC_SYMBOLS, &symbols);
    elf.add_symbols(".symtab", TYPE_SYMBOLS, &symbols);
    elf.add(".strtab", TYPE_STRINGS, 1, &strings);
    Some(elf.finish(flags))
}

/// `e_flags`: the machine, and "either way" for XNACK and SRAM ECC where the chip has them.
fn elf_flags(target: Target) -> Option<u32> {
    const XNACK: u32 = 0x100;
    const XNACK_AND_ECC: u32 = 0x500;
    #[rustfmt::skip]
    const TARGETS: &[(&str, u32)] = &[
        ("gfx900", 0x2c | XNACK), ("gfx902", 0x2d | XNACK), ("gfx904", 0x2e | XNACK),
        ("gfx909", 0x31 | XNACK), ("gfx90c", 0x32 | XNACK),
        ("gfx906", 0x2f | XNACK_AND_ECC), ("gfx908", 0x30 | XNACK_AND_ECC),
        ("gfx90a", 0x3f | XNACK_AND_ECC), ("gfx940", 0x40 | XNACK_AND_ECC),
        ("gfx941", 0x4b | XNACK_AND_ECC), ("gfx942", 0x4c | XNACK_AND_ECC),
        ("gfx950", 0x4f | XNACK_AND_ECC),
        ("gfx1010", 0x33 | XNACK), ("gfx1011", 0x34 | XNACK), ("gfx1012", 0x35 | XNACK),
        ("gfx1013", 0x42 | XNACK),
        ("gfx1030", 0x36), ("gfx1031", 0x37), ("gfx1032", 0x38), ("gfx1033", 0x39),
        ("gfx1034", 0x3e), ("gfx1035", 0x3d), ("gfx1036", 0x45),
        ("gfx1100", 0x41), ("gfx1101", 0x46), ("gfx1102", 0x47), ("gfx1103", 0x44),
        ("gfx1150", 0x43), ("gfx1151", 0x4a), ("gfx1152", 0x55), ("gfx1153", 0x58),
        ("gfx1200", 0x48), ("gfx1201", 0x4e),
    ];
    TARGETS.iter().find(|(name, _)| *name == target.name()).map(|&(_, flags)| flags)
}

fn code(generation: Generation, kernels: usize) -> Vec<u32> {
    let (end_of_program, filler) = match generation {
        Generation::Gfx9 => (0xbf81_0000, NO_OPERATION),
        Generation::Gfx10 => (0xbf81_0000, END_OF_CODE),
        _ => (0xbfb0_0000, END_OF_CODE),
    };
    let mut code = vec![filler; (kernels * KERNEL_ALIGNMENT + PREFETCH_BYTES) / 4];
    for kernel in code.chunks_mut(KERNEL_ALIGNMENT / 4).take(kernels) {
        kernel[..4].copy_from_slice(&[NO_OPERATION, NO_OPERATION, NO_OPERATION, end_of_program]);
    }
    code
}

/// A kernel descriptor. Zeros ask for the fewest registers, no memory and waves of 64.
#[derive(Default, IntoBytes, Immutable)]
#[repr(C)]
struct Descriptor {
    segment_sizes: [u32; 4],
    entry_offset: u64,
    reserved: [u32; 6],
    resources: [u32; 2],
    properties: u64,
}

impl Descriptor {
    fn new(generation: Generation, entry_offset: usize) -> Self {
        const KEEP_DENORMALS: u32 = 0xf << 16;
        const CLAMP_AND_IEEE_MODE: u32 = 1 << 21 | 1 << 23;
        const WGP_MODE_AND_ORDERED_MEMORY: u32 = 1 << 29 | 1 << 30;
        const WORKGROUP_ID_X: u32 = 1 << 7;
        let modes = match generation {
            Generation::Gfx9 => CLAMP_AND_IEEE_MODE,
            Generation::Gfx10 | Generation::Gfx11 => {
                CLAMP_AND_IEEE_MODE | WGP_MODE_AND_ORDERED_MEMORY
            }
            _ => WGP_MODE_AND_ORDERED_MEMORY,
        };
        let resources = [KEEP_DENORMALS | modes, WORKGROUP_ID_X];
        Self { entry_offset: entry_offset as u64, resources, ..Self::default() }
    }
}

const DESCRIPTOR_SECTION: u16 = 1;
const CODE_SECTION: u16 = 2;
const STRING_SECTION: u32 = 5;
const TYPE_PROGRAM: u32 = 1;
const TYPE_SYMBOLS: u32 = 2;
const TYPE_STRINGS: u32 = 3;
const TYPE_DYNAMIC_SYMBOLS: u32 = 11;
const FLAG_LOADED: u64 = 2;
const FLAG_CODE: u64 = 4;
const SYMBOL_OBJECT: u8 = 1;
const SYMBOL_FUNCTION: u8 = 2;

#[derive(Default, IntoBytes, Immutable)]
#[repr(C)]
struct Symbol {
    name: u32,
    info: u8,
    visibility: u8,
    section: u16,
    address: u64,
    size: u64,
}

impl Symbol {
    fn global(name: u32, kind: u8, section: u16, address: usize, size: u64) -> Self {
        Self { name, info: 1 << 4 | kind, visibility: 0, section, address: address as u64, size }
    }
}

#[derive(Default, IntoBytes, Immutable)]
#[repr(C)]
struct Section {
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

fn add_string(table: &mut Vec<u8>, string: &str) -> u32 {
    let offset = table.len() as u32;
    table.extend(string.bytes().chain([0]));
    offset
}

/// A shared object whose start is its one segment.
struct Elf {
    bytes: Vec<u8>,
    loaded_bytes: u64,
    sections: Vec<Section>,
    names: Vec<u8>,
}

impl Elf {
    fn new(header_room: usize) -> Self {
        let sections = vec![Section::default()];
        Self { bytes: vec![0; header_room], loaded_bytes: 0, sections, names: vec![0] }
    }

    fn append(&mut self, alignment: usize, bytes: &[u8]) -> u64 {
        let offset = self.bytes.len().next_multiple_of(alignment);
        self.bytes.resize(offset, 0);
        self.bytes.extend(bytes);
        offset as u64
    }

    fn add(&mut self, name: &str, kind: u32, alignment: usize, bytes: &[u8]) -> &mut Section {
        let (name, offset) = (add_string(&mut self.names, name), self.append(alignment, bytes));
        let (size, alignment, index) = (bytes.len() as u64, alignment as u64, self.sections.len());
        self.sections.push(Section { name, kind, offset, size, alignment, ..Section::default() });
        &mut self.sections[index]
    }

    fn add_loaded(&mut self, name: &str, flags: u64, bytes: &[u8]) {
        let section = self.add(name, TYPE_PROGRAM, KERNEL_ALIGNMENT, bytes);
        (section.flags, section.address) = (flags, section.offset);
        self.loaded_bytes = self.bytes.len() as u64;
    }

    fn add_symbols(&mut self, name: &str, kind: u32, symbols: &[Symbol]) {
        let section = self.add(name, kind, 8, symbols.as_bytes());
        // `info` is the index of the first global symbol.
        (section.link, section.info) = (STRING_SECTION, 1);
        section.entry_size = size_of::<Symbol>() as u64;
    }

    fn finish(mut self, flags: u32) -> Vec<u8> {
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_target_has_a_code_object() {
        for target in Target::all() {
            assert!(empty_kernels(target, &["probe"]).is_some(), "{target}");
        }
    }
}

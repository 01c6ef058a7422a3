//! A code object of kernels that do nothing, made without a compiler.

mod elf;

use aqlprofile::{Generation, Target};
use zerocopy::{Immutable, IntoBytes};

use self::elf::{
    Elf, FLAG_CODE, FLAG_LOADED, SYMBOL_FUNCTION, SYMBOL_OBJECT, Symbol, TYPE_DYNAMIC_SYMBOLS,
    TYPE_STRINGS, TYPE_SYMBOLS, add_string,
};

/// Sections are numbered from 1, in the order in which they are added.
const DESCRIPTOR_SECTION: u16 = 1;
const CODE_SECTION: u16 = 2;
const STRING_SECTION: u32 = 5;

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

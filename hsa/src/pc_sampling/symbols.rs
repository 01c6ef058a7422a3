//! The functions of one loaded code object.

use std::collections::BTreeMap;
use std::sync::Arc;

use object::read::elf::ElfFile64;
use object::{LittleEndian, Object, ObjectSymbol, SymbolKind};

use crate::{CodeObject, Kernel, Uri};

/// Functions by their loaded address.
#[derive(Debug)]
pub struct Symbols {
    functions: BTreeMap<u64, Function>,
    has_tried_file: bool,
}

#[derive(Debug)]
struct Function {
    symbol: Arc<str>,
    /// Where this is unknown, the function reaches to the next.
    size: Option<u64>,
}

impl Symbols {
    /// What the runtime knows: where each kernel starts.
    pub fn new<'a>(kernels: impl Iterator<Item = &'a Kernel>) -> Self {
        let function =
            |kernel: &Kernel| Function { symbol: kernel.symbol.as_str().into(), size: None };
        let functions = kernels.map(|kernel| (kernel.entry, function(kernel))).collect();
        Self { functions, has_tried_file: false }
    }

    /// The symbol of the function that covers `pc`, and the offset from its start.
    ///
    /// The first call reads the ELF file, for sizes and for functions that are not kernels.
    /// Libraries load far more code than they run, so most files are never read.
    pub fn find(&mut self, code: &CodeObject, pc: u64) -> Option<(&Arc<str>, u64)> {
        if !std::mem::replace(&mut self.has_tried_file, true) {
            // The file may have been replaced since it was loaded.
            let agrees = |found: &BTreeMap<u64, Function>| {
                self.functions.iter().all(|(start, kernel)| {
                    found.get(start).is_some_and(|function| function.symbol == kernel.symbol)
                })
            };
            if let Some(found) = self.read_file(code).filter(agrees) {
                self.functions = found;
            }
        }
        let (start, function) = self.functions.range(..=pc).next_back()?;
        let offset = pc - start;
        function.size.is_none_or(|size| offset < size).then_some((&function.symbol, offset))
    }

    fn read_file(&self, code: &CodeObject) -> Option<BTreeMap<u64, Function>> {
        let bytes = Uri::parse(&code.uri).ok()?.read().ok()?;
        let elf = ElfFile64::<LittleEndian>::parse(&*bytes).ok()?;
        let mut functions = BTreeMap::new();
        for symbol in elf.dynamic_symbols().chain(elf.symbols()) {
            if symbol.kind() != SymbolKind::Text || symbol.is_undefined() {
                continue;
            }
            let start = symbol.address().wrapping_add_signed(code.load_delta);
            let function = Function {
                symbol: symbol.name().ok()?.into(),
                size: Some(symbol.size()).filter(|&size| size > 0),
            };
            // Of several names for one address, the runtime's name for the kernel wins.
            let is_kernel = self.functions.get(&start).is_some_and(|k| k.symbol == function.symbol);
            if is_kernel || !functions.contains_key(&start) {
                functions.insert(start, function);
            }
        }
        Some(functions)
    }
}

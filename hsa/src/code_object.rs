//! Loaded code objects, through AMD's loader extension.

use std::ffi::c_void;
use std::ptr;

use crate::kernel::Descriptor;
use crate::{Error, Result, Runtime, Status, query, sys};

/// One ELF file of an executable, as it was placed in a GPU's address space.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct CodeObject {
    /// The handle of the GPU that it is loaded on.
    pub gpu: u64,
    /// Its lowest address.
    pub load_base: u64,
    /// The bytes that it covers from there.
    pub load_size: u64,
    /// What to add to an address in the ELF file to get the loaded one.
    pub load_delta: i64,
    /// Where it came from; see [`Uri`](crate::Uri).
    pub uri: String,
}

impl CodeObject {
    /// Whether `address` lies inside it.
    pub fn contains(&self, address: u64) -> bool {
        address.checked_sub(self.load_base).is_some_and(|offset| offset < self.load_size)
    }
}

pub(crate) struct Loader<'a> {
    runtime: &'a Runtime,
    table: sys::hsa_ven_amd_loader_1_01_pfn_t,
}

impl<'a> Loader<'a> {
    pub fn new(runtime: &'a Runtime) -> Result<Self> {
        // SAFETY: this is the extension's table, and holds only optional function pointers.
        let table = unsafe { runtime.extension_table(sys::HSA_EXTENSION_AMD_LOADER as u16, 1) }?;
        Ok(Self { runtime, table })
    }

    fn require<F>(&self, entry: Option<F>, function: &'static str) -> Result<F> {
        entry.ok_or_else(|| Error::MissingFunction { path: self.runtime.path().into(), function })
    }

    /// Those that are loaded on a GPU.
    ///
    /// # Safety
    /// `executable` is alive.
    pub unsafe fn code_objects(
        &self,
        executable: sys::hsa_executable_t,
    ) -> Result<Vec<CodeObject>> {
        unsafe extern "C" fn visit(
            _: sys::hsa_executable_t,
            object: sys::hsa_loaded_code_object_t,
            objects: *mut c_void,
        ) -> u32 {
            // SAFETY: `objects` is the list below.
            unsafe { query::push(object, objects) }
        }
        let function = "hsa_ven_amd_loader_executable_iterate_loaded_code_objects";
        let entry = self.table.hsa_ven_amd_loader_executable_iterate_loaded_code_objects;
        let iterate = self.require(entry, function)?;
        // SAFETY: the executable is alive, and `visit` takes the list's data.
        let objects =
            query::list(function, |_, data| unsafe { iterate(executable, Some(visit), data) })?;
        // SAFETY: they live as long as their executable.
        objects
            .into_iter()
            .filter_map(|object| unsafe { self.describe(object) }.transpose())
            .collect()
    }

    unsafe fn describe(&self, object: sys::hsa_loaded_code_object_t) -> Result<Option<CodeObject>> {
        let function = "hsa_ven_amd_loader_loaded_code_object_get_info";
        let entry = self.table.hsa_ven_amd_loader_loaded_code_object_get_info;
        let get_info = self.require(entry, function)?;
        let number = |attribute| {
            // SAFETY: the object is alive, and the attributes below are at most 64 bits wide.
            query::info::<u64>(function, |value| unsafe { get_info(object, attribute, value) })
        };
        let kind = number(sys::HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_KIND)?;
        if kind != u64::from(sys::HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_KIND_AGENT) {
            return Ok(None);
        }
        let length = number(sys::HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_URI_LENGTH)?;
        let mut uri = vec![0u8; length as usize + 1];
        // SAFETY: room for the URI, and for a NUL should this release write one.
        Status::check(function, unsafe {
            let attribute = sys::HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_URI;
            get_info(object, attribute, uri.as_mut_ptr().cast())
        })?;
        Ok(Some(CodeObject {
            gpu: number(sys::HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_AGENT)?,
            load_base: number(sys::HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_LOAD_BASE)?,
            load_size: number(sys::HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_LOAD_SIZE)?,
            load_delta: number(sys::HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_LOAD_DELTA)? as i64,
            uri: query::text(&uri),
        }))
    }

    /// Reads the loader's host copy, since the descriptor itself is in the GPU's memory.
    ///
    /// # Safety
    /// `kernel_object` is a kernel of a live executable.
    pub unsafe fn descriptor(&self, kernel_object: u64) -> Result<Descriptor> {
        let function = "hsa_ven_amd_loader_query_host_address";
        let query = self.require(self.table.hsa_ven_amd_loader_query_host_address, function)?;
        let mut host = ptr::null();
        // SAFETY: the loader only looks the address up.
        Status::check(function, unsafe { query(kernel_object as *const c_void, &mut host) })?;
        // SAFETY: the copy of a whole descriptor is there for as long as the executable lives.
        Ok(unsafe { host.cast::<Descriptor>().read_unaligned() })
    }
}

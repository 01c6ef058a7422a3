//! The extension's functions. Older runtimes lack them, so they are not among the generated ones.

use std::ffi::{CStr, c_void};
use std::mem;

use super::{Capability, Error, Method, Unit};
use crate::{Runtime, Status, query, sys};

/// `HSA_STATUS_ERROR_RESOURCE_BUSY`.
pub const BUSY: u32 = 46;

/// The first version of AMD's interface that is known to deliver stochastic samples. ROCr 6.3.3,
/// at 1.6, offers them and accepts the session, then crashes in its first flush.
const STOCHASTIC_SINCE: [u16; 2] = [1, 11];

/// By the extension's number for each, which is one less than the driver's.
pub const METHODS: [Method; 2] = [Method::HostTrap, Method::Stochastic];

/// `hsa_ven_amd_pcs_t`.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct Session {
    pub handle: u64,
}

/// `hsa_ven_amd_pcs_configuration_t`.
#[repr(C)]
pub struct Configuration {
    pub method: u32,
    pub unit: u32,
    pub min_interval: usize,
    pub max_interval: usize,
    pub flags: u64,
}

pub type VisitConfiguration = unsafe extern "C" fn(*const Configuration, data: *mut c_void) -> u32;
pub type CopyData = unsafe extern "C" fn(source: *mut c_void, bytes: usize, to: *mut c_void) -> u32;
pub type DataReady = unsafe extern "C" fn(
    client: *mut c_void,
    bytes: usize,
    lost: usize,
    CopyData,
    source: *mut c_void,
);
pub type Control = unsafe extern "C" fn(Session) -> u32;

#[derive(Clone, Copy, Debug)]
pub struct Extension {
    pub iterate_configuration:
        unsafe extern "C" fn(sys::hsa_agent_t, VisitConfiguration, data: *mut c_void) -> u32,
    pub create: unsafe extern "C" fn(
        sys::hsa_agent_t,
        method: u32,
        unit: u32,
        interval: usize,
        latency_microseconds: usize,
        buffer_bytes: usize,
        DataReady,
        client: *mut c_void,
        *mut Session,
    ) -> u32,
    pub start: Control,
    pub stop: Control,
    pub flush: Control,
    pub destroy: Control,
    pub has_stochastic: bool,
}

impl Extension {
    /// From the exports: the runtime leaves `iterate_configuration` out of the extension's table.
    pub fn of(runtime: &Runtime) -> Result<Self, Error> {
        // SAFETY: each field has the C type of the function that it is named for.
        unsafe {
            Ok(Self {
                iterate_configuration: export(runtime, c"hsa_ven_amd_pcs_iterate_configuration")?,
                create: export(runtime, c"hsa_ven_amd_pcs_create")?,
                start: export(runtime, c"hsa_ven_amd_pcs_start")?,
                stop: export(runtime, c"hsa_ven_amd_pcs_stop")?,
                flush: export(runtime, c"hsa_ven_amd_pcs_flush")?,
                destroy: export(runtime, c"hsa_ven_amd_pcs_destroy")?,
                has_stochastic: interface_version(runtime) >= Some(STOCHASTIC_SINCE),
            })
        }
    }

    pub fn capabilities(&self, agent: u64) -> Result<Vec<Capability>, Error> {
        unsafe extern "C" fn visit(offer: *const Configuration, list: *mut c_void) -> u32 {
            // SAFETY: the runtime passes a configuration, and the list that is given to it below.
            let (offer, list) = unsafe { (&*offer, &mut *list.cast::<Vec<Capability>>()) };
            let known = METHODS.get(offer.method as usize).zip(Unit::from_number(offer.unit));
            list.extend(known.map(|(&method, unit)| {
                let (min, max) = (offer.min_interval as u64, offer.max_interval as u64);
                Capability::new(method, unit, min, max, offer.flags)
            }));
            sys::HSA_STATUS_SUCCESS
        }
        let mut list: Vec<Capability> = Vec::new();
        let agent = sys::hsa_agent_t { handle: agent };
        // SAFETY: `visit` takes this list, and is not called after the function returns.
        let status = unsafe { (self.iterate_configuration)(agent, visit, (&raw mut list).cast()) };
        list.retain(|capability| self.check_method(capability.method).is_ok());
        check("hsa_ven_amd_pcs_iterate_configuration", status).map(|()| list)
    }

    pub fn check_method(&self, method: Method) -> Result<(), Error> {
        match method {
            Method::Stochastic if !self.has_stochastic => Err(Error::NoStochastic),
            _ => Ok(()),
        }
    }
}

fn interface_version(runtime: &Runtime) -> Option<[u16; 2]> {
    // `HSA_AMD_SYSTEM_INFO_EXT_VERSION_MAJOR` and `_MINOR`.
    let [major, minor] = [0x207, 0x208].map(|attribute| {
        // SAFETY: both attributes are 16 bits wide.
        let get = |value| unsafe { runtime.functions().hsa_system_get_info(attribute, value) };
        query::info("hsa_system_get_info", get).ok()
    });
    Some([major?, minor?])
}

pub fn check(function: &'static str, status: u32) -> Result<(), Error> {
    match status {
        BUSY => Err(Error::Busy),
        _ => Ok(Status::check(function, status)?),
    }
}

/// # Safety
/// `F` is the type of the function `name`.
unsafe fn export<F: Copy>(runtime: &Runtime, name: &CStr) -> Result<F, Error> {
    let address = runtime.symbol(name).ok_or(Error::NoExtension)?;
    // SAFETY: the caller's promise. The runtime is never unmapped.
    Ok(unsafe { mem::transmute_copy(&address) })
}

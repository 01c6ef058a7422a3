//! The thread-trace side of the v1 API.

use std::ops::ControlFlow;

use aqlprofile::Agent;

use super::{Plan, Profile};
use crate::abi::*;
use crate::guard::{Failure, Result};

/// # Safety
///
/// The profile's arrays are null or valid.
pub(super) unsafe fn plan(_agent: &Agent, _profile: &Profile) -> Result<Plan> {
    Err(Failure::invalid("thread trace is not built yet"))
}

/// # Safety
///
/// The profile's arrays and buffers are null or valid, and the GPU is not writing to them.
pub(super) unsafe fn iterate(
    _agent: &Agent,
    _profile: &Profile,
    _visit: impl FnMut(&mut hsa_ven_amd_aqlprofile_info_data_t) -> ControlFlow<hsa_status_t>,
) -> Result<()> {
    Err(Failure::invalid("thread trace is not built yet"))
}

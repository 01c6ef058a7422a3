//! The types and constants of the C ABI, under their C names.
//!
//! C enumerations are plain integers here, since a caller can pass any value.
#![allow(non_camel_case_types)]

mod hsa;
mod v1;
mod v2;

pub use hsa::*;
pub use v1::*;
pub use v2::*;

//! Tests across crates and through the real runtime.

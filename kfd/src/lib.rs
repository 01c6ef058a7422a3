//! The AMD kernel driver's side of profiling: discovery, health checks, leases and PC sampling.

//! A software AMD GPU that executes profiling packets.

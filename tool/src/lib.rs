//! An HSA tool library that profiles an unmodified program.

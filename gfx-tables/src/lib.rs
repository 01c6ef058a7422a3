//! Registers and counter blocks of AMD GPUs, as constant tables.

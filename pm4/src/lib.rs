//! Typed PM4 and AQL packets: encode, decode and print.

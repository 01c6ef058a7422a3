//! Gives the shared library the soname that ROCm's programs link against.
#![allow(clippy::print_stdout)]

fn main() {
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libhsa-amd-aqlprofile64.so.1");
    // Agents live as long as the process, and ROCr opens and closes the library just to list
    // its extensions. Staying loaded is what keeps that from leaking them.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
}

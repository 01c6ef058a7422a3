//! `cargo xtask headers [--check]`: the C headers in `capi/include`, from the C library's source.

#[cfg(feature = "cbindgen")]
mod declarations;
#[cfg(feature = "cbindgen")]
mod files;

use anyhow::{Result, ensure};

/// Runs again with cbindgen, which no other command should have to wait for.
#[cfg(not(feature = "cbindgen"))]
pub fn run(arguments: &[String]) -> Result<()> {
    let mut cargo = std::process::Command::new(env!("CARGO"));
    cargo.current_dir(crate::root()).args(["run", "--quiet", "--package", "xtask"]);
    let status =
        cargo.args(["--features", "cbindgen", "--", "headers"]).args(arguments).status()?;
    ensure!(status.success(), "the header generator failed");
    Ok(())
}

#[cfg(feature = "cbindgen")]
pub fn run(arguments: &[String]) -> Result<()> {
    let check = arguments == ["--check"];
    ensure!(check || arguments.is_empty(), "usage: cargo xtask headers [--check]");
    let declarations = declarations::read(&crate::root().join("capi/src/lib.rs"))?;
    for (name, text) in files::write(&declarations)? {
        let path = crate::root().join("capi/include/aqlprofile-sdk").join(name);
        if check {
            let is_current = std::fs::read_to_string(&path).is_ok_and(|old| old == text);
            ensure!(is_current, "{} is stale: run `cargo xtask headers`", path.display());
        } else {
            std::fs::write(path, text)?;
        }
    }
    Ok(())
}

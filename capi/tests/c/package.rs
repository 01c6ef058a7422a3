//! The tarball of `cargo xtask dist`, unpacked somewhere else and used by a C program.

use std::env::consts::{ARCH, OS};
use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;

use crate::support::{assert_example_output, source, succeed};
use crate::symbols::assert_is_a_drop_in;

/// A scratch folder, and the installation in it.
fn unpack() -> (TempDir, PathBuf) {
    let name = format!("aqlprofile-{}-{ARCH}-{OS}", env!("CARGO_PKG_VERSION"));
    let tarball = source(&format!("../target/dist/{name}.tar.gz"));
    assert!(tarball.exists(), "run `cargo xtask dist` first");
    let folder = tempfile::tempdir().unwrap();
    succeed(Command::new("tar").arg("-xf").arg(tarball).current_dir(&folder));
    let prefix = folder.path().join(name);
    (folder, prefix)
}

#[test]
#[ignore = "needs `cargo xtask dist`"]
fn the_shipped_library_is_a_drop_in_under_both_names() {
    let (_folder, prefix) = unpack();
    assert_is_a_drop_in(&prefix.join("lib/libhsa-amd-aqlprofile64.so.1"));
    assert_is_a_drop_in(&prefix.join("lib/libhsa-amd-aqlprofile64.so"));
    assert!(prefix.join("share/doc/aqlprofile/LICENSE").exists());
}

#[test]
#[ignore = "needs `cargo xtask dist` and pkg-config"]
fn a_program_builds_through_pkg_config() {
    let (folder, prefix) = unpack();
    let mut pkg_config = Command::new("pkg-config");
    pkg_config.env("PKG_CONFIG_PATH", prefix.join("lib/pkgconfig"));
    let flags = succeed(pkg_config.args(["--cflags", "--libs", "aqlprofile"]));

    let program = folder.path().join("count_waves");
    let mut cc = Command::new("cc");
    cc.arg(source("examples/count_waves.c")).args(flags.split_whitespace());
    succeed(cc.arg("-o").arg(&program));
    let output = succeed(Command::new(program).env("LD_LIBRARY_PATH", prefix.join("lib")));
    assert_example_output(&output);
}

#[test]
#[ignore = "needs `cargo xtask dist` and cmake"]
fn a_program_builds_through_cmake_with_either_library() {
    let (folder, prefix) = unpack();
    let build = folder.path().join("build");
    let mut cmake = Command::new("cmake");
    cmake.arg("-S").arg(source("examples")).arg("-B").arg(&build);
    succeed(cmake.env("CMAKE_PREFIX_PATH", &prefix));
    succeed(Command::new("cmake").arg("--build").arg(&build));

    assert_example_output(&succeed(&mut Command::new(build.join("count_waves"))));
    std::fs::remove_dir_all(prefix).unwrap();
    assert_example_output(&succeed(&mut Command::new(build.join("count_waves_static"))));
}

//! `resolve_agent` against a stand-in runtime. One test, since a loaded library is process-wide.

use std::process::Command;

use aqlprofile::Topology;
use aqlprofile_hsa::{Error, resolve_agent};

#[test]
fn agents_resolve_only_through_a_runtime_that_is_already_loaded() {
    // Even where ROCm is installed: finding it on disk must not load it.
    assert!(matches!(resolve_agent(2), Err(Error::NotInProcess)));

    let folder = tempfile::tempdir().unwrap();
    let library = folder.path().join("stand-in.so");
    let compiled = Command::new("cc")
        .args(["-shared", "-fPIC", "-Wl,-soname,libhsa-runtime64.so.1", "-o"])
        .arg(&library)
        .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/stand_in.c"))
        .status();
    assert!(compiled.unwrap().success());
    // SAFETY: the stand-in has no initialisers.
    let _loaded = unsafe { libloading::Library::new(&library) }.unwrap();

    let agent = resolve_agent(2).unwrap();
    assert_eq!(agent.target().name(), "gfx90a");
    assert_eq!(agent.topology(), Topology::new(1, 8, 104, 1));
    assert!(matches!(resolve_agent(1), Err(Error::NotAGpu(1))));
    assert!(resolve_agent(3).unwrap_err().to_string().contains("gfx803"));
    for handle in [0, 4, u64::MAX] {
        assert!(matches!(resolve_agent(handle), Err(Error::NotAnAgent(it)) if it == handle));
    }
}

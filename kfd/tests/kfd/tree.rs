//! A machine's files in a temporary folder.

use std::fs;
use std::path::PathBuf;

use aqlprofile_kfd::{PciAddress, System};
use tempfile::TempDir;

pub const NODES: &str = "sys/devices/virtual/kfd/kfd/topology/nodes";
pub const FIRST: PciAddress = PciAddress::new(0, 0x0300);
pub const SECOND: PciAddress = PciAddress::new(0, 0xc100);

/// A GPU's `gfx_target_version` and size, as the driver prints them.
pub type Model = (u32, &'static str);
pub const MI210: Model =
    (90010, "simd_count 416\nsimd_per_cu 4\narray_count 8\nsimd_arrays_per_engine 1");
pub const MI300X: Model =
    (90402, "simd_count 1216\nsimd_per_cu 4\narray_count 32\nsimd_arrays_per_engine 1\nnum_xcc 8");
pub const MI300X_PARTITION: Model =
    (90402, "simd_count 152\nsimd_per_cu 4\narray_count 4\nsimd_arrays_per_engine 1\nnum_xcc 1");
pub const RX6800: Model =
    (100300, "simd_count 120\nsimd_per_cu 2\narray_count 8\nsimd_arrays_per_engine 2");
pub const RX7900XT: Model =
    (110000, "simd_count 168\nsimd_per_cu 2\narray_count 12\nsimd_arrays_per_engine 2");
pub const RX9070XT: Model =
    (120001, "simd_count 128\nsimd_per_cu 2\narray_count 8\nsimd_arrays_per_engine 2");
pub const POLARIS: Model =
    (80003, "simd_count 144\nsimd_per_cu 4\narray_count 4\nsimd_arrays_per_engine 1");

pub struct Tree(TempDir);

impl Tree {
    pub fn empty() -> Self {
        Self(TempDir::new().unwrap())
    }

    /// A healthy machine: a CPU at node 0, then these GPUs, with `gpu_id` 1001, 1002 and so on.
    pub fn with(gpus: &[(Model, PciAddress)]) -> Self {
        let tree = Self::empty();
        tree.write("dev/kfd", "");
        tree.write("proc/self/status", "Name:\ttest\nCapEff:\t0000004000000000\n");
        tree.write("opt/rocm/lib/libhsa-runtime64.so.1", "");
        tree.write(&format!("{NODES}/0/properties"), "cpu_cores_count 32\nsimd_count 0\n");
        for (node, &((version, size), pci)) in (1..).zip(gpus) {
            let (domain, location, minor) = (pci.domain(), pci.location(), 127 + node);
            let properties = format!(
                "cpu_cores_count 0\n{size}\ngfx_target_version {version}\nlocation_id {location}\n\
                 domain {domain}\ndrm_render_minor {minor}\nunique_id 18446744073709551615\n"
            );
            tree.write(&format!("{NODES}/{node}/properties"), properties);
            tree.write(&format!("{NODES}/{node}/gpu_id"), format!("{}\n", 1000 + node));
            tree.write(&format!("dev/dri/renderD{minor}"), "");
            if location % 8 == 0 {
                tree.set_power_level(pci, "profile_standard");
            }
        }
        tree
    }

    pub fn set_power_level(&self, pci: PciAddress, level: &str) {
        self.write(
            &format!("sys/bus/pci/devices/{pci}/power_dpm_force_performance_level"),
            format!("{level}\n"),
        );
    }

    pub fn write(&self, path: &str, contents: impl AsRef<[u8]>) {
        let path = self.path(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
    }

    pub fn remove(&self, path: &str) {
        fs::remove_file(self.path(path)).unwrap();
    }

    pub fn path(&self, path: &str) -> PathBuf {
        self.0.path().join(path)
    }

    pub fn system(&self) -> System {
        System::at(self.0.path())
    }
}

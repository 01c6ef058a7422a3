//! Each of the doctor's findings, in a tree that is otherwise healthy.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::time::Duration;

use aqlprofile_kfd::doctor::{Finding, LoaderEnvironment, Problem, Severity};
use aqlprofile_kfd::{PciAddress, System};

use crate::child::Child;
use crate::fake_driver::{FakeDriver, GET_VERSION};
use crate::tree::{FIRST, MI210, NODES, POLARIS, RX6800, RX7900XT, RX9070XT, SECOND, Tree};

fn findings(system: &System) -> Vec<Finding> {
    system.examine(&LoaderEnvironment::default(), None).findings
}

#[track_caller]
fn sole(system: &System, problem: Problem, severity: Severity) -> Finding {
    let [finding] = findings(system).try_into().unwrap();
    assert_eq!((finding.problem(), finding.severity()), (problem, severity), "{finding}");
    finding
}

#[test]
fn a_healthy_machine_has_no_findings() {
    let tree = Tree::with(&[(MI210, FIRST), (RX7900XT, SECOND)]);
    let report = tree.system().examine(&LoaderEnvironment::default(), None);
    assert_eq!((report.gpus.len(), report.has_errors(), report.findings), (2, false, vec![]));
    assert_eq!(tree.system().check_gpu(SECOND), []);
}

#[test]
fn no_gpu_is_told_from_no_driver() {
    let tree = Tree::with(&[]);
    let message = || sole(&tree.system(), Problem::NoGpu, Severity::Error).to_string();
    assert!(message().starts_with("the driver lists no AMD GPU"));
    fs::remove_dir_all(tree.path(NODES)).unwrap();
    assert!(message().starts_with("this machine has no AMD GPU"));
    tree.write("sys/bus/pci/devices/0000:03:00.0/vendor", "0x1002\n");
    tree.write("sys/bus/pci/devices/0000:03:00.0/class", "0x038000\n");
    assert!(message().ends_with(
        "0000:03:00.0, but the amdgpu driver is not loaded\n  fix: sudo modprobe amdgpu"
    ));
}

#[test]
fn a_missing_device_is_named() {
    for device in ["dev/kfd", "dev/dri/renderD129"] {
        let tree = Tree::with(&[(MI210, FIRST), (MI210, SECOND)]);
        tree.remove(device);
        let finding = sole(&tree.system(), Problem::NoDevice, Severity::Error);
        assert!(finding.message().ends_with(&format!("/{device} does not exist")), "{finding}");
    }
}

#[test]
fn a_forbidden_device_names_the_group_to_join() {
    let tree = Tree::with(&[(MI210, FIRST)]);
    let group = fs::metadata(tree.path("dev/kfd")).unwrap().gid();
    tree.write("etc/group", format!("video:x:{}:\nrender:x:{group}:\n", group + 1));
    let refused = |errno| {
        sole(
            &tree.system().with_calls(FakeDriver::refusing("kfd", errno)),
            Problem::NoAccess,
            Severity::Error,
        )
    };
    assert!(refused(libc::EACCES).remedy().starts_with("sudo usermod -aG render $USER"));
    assert!(refused(libc::EPERM).remedy().contains("--device /dev/kfd"));
}

#[test]
fn the_power_level_is_that_of_the_right_card() {
    let tree = Tree::with(&[(RX7900XT, FIRST), (RX9070XT, SECOND)]);
    for (gated, healthy) in [(FIRST, SECOND), (SECOND, FIRST)] {
        tree.set_power_level(gated, "auto");
        tree.set_power_level(healthy, "profile_peak");
        let system = tree.system();
        let finding = sole(&system, Problem::PowerLevel, Severity::Error);
        let file = format!("/sys/bus/pci/devices/{gated}/power_dpm_force_performance_level");
        assert_eq!(finding.remedy(), format!("echo profile_standard | sudo tee {file}"));
        assert_eq!(finding.gpu(), Some(gated));
        assert_eq!(system.check_gpu(gated), [finding]);
        assert_eq!(system.check_gpu(healthy), []);
        assert_eq!(system.examine(&LoaderEnvironment::default(), Some(healthy)).findings, []);
        assert_eq!(fs::read_to_string(tree.path(&file[1..])).unwrap(), "auto\n");
    }
}

#[test]
fn older_chips_count_at_any_power_level() {
    let tree = Tree::with(&[(MI210, FIRST), (RX6800, SECOND)]);
    tree.set_power_level(FIRST, "auto");
    tree.set_power_level(SECOND, "auto");
    assert_eq!(findings(&tree.system()), []);
}

#[test]
fn perfmon_is_missed_unless_the_driver_has_no_use_for_it() {
    let tree = Tree::with(&[(MI210, FIRST)]);
    tree.write("proc/self/status", "CapPrm:\t000001ffffffffff\nCapEff:\t00000000a80425fb\n");
    assert!(
        sole(&tree.system(), Problem::NoPerfmon, Severity::Warning)
            .message()
            .contains("CAP_PERFMON")
    );
    let lockless =
        FakeDriver::new(
            |call| if call.request == GET_VERSION { Ok(()) } else { Err(libc::ENOTTY) },
        );
    assert_eq!(findings(&tree.system().with_calls(lockless)), []);
    tree.write("proc/self/status", "CapEff:\t0000000000200000\n");
    assert_eq!(findings(&tree.system()), [], "CAP_SYS_ADMIN includes it");
}

#[test]
fn an_unsupported_target_is_an_error_only_when_nothing_else_can_count() {
    let alone = Tree::with(&[(POLARIS, FIRST)]);
    let finding = sole(&alone.system(), Problem::UnsupportedTarget, Severity::Error);
    assert!(finding.message().contains("gfx803") && finding.remedy().contains("gfx942"));
    let pair = Tree::with(&[(POLARIS, FIRST), (MI210, SECOND)]);
    sole(&pair.system(), Problem::UnsupportedTarget, Severity::Warning);
}

#[test]
fn a_missing_runtime_is_an_error() {
    let tree = Tree::with(&[(MI210, FIRST)]);
    tree.remove("opt/rocm/lib/libhsa-runtime64.so.1");
    sole(&tree.system(), Problem::NoRuntime, Severity::Error);
}

#[test]
fn a_lease_holder_is_named_and_left_alone() {
    let tree = Tree::with(&[(MI210, FIRST), (MI210, SECOND)]);
    let system = tree.system();
    let _own = system.lease_gpu(FIRST, Duration::ZERO).unwrap();
    let holder = Child::holding(|| system.lease_gpu(SECOND, Duration::ZERO).unwrap());
    let finding = sole(&system, Problem::GpuInUse, Severity::Warning);
    assert_eq!(finding.gpu(), Some(SECOND));
    assert!(finding.message().contains(&format!("process {} ", holder.pid())));
    drop(holder);
    assert_eq!(findings(&system), []);
}

#[test]
fn amds_profiler_is_seen_on_the_gpu_where_it_has_a_queue() {
    let tree = Tree::with(&[(MI210, FIRST), (MI210, SECOND)]);
    for (pid, library) in [(41, "librocprofiler-sdk.so.1"), (42, "librocprofiler-sdk-tool.so.1")] {
        tree.write(&format!("sys/devices/virtual/kfd/kfd/proc/{pid}/queues/0/gpuid"), "1002");
        tree.write(
            &format!("proc/{pid}/maps"),
            format!("1000-2000 r-xp 0 0:1 9 /opt/rocm/lib/{library}\n"),
        );
    }
    let finding = sole(&tree.system(), Problem::GpuInUse, Severity::Warning);
    assert!(
        finding
            .message()
            .starts_with("GPU 0000:c1:00.0 (gfx90a): process 42 runs on it under rocprofv3")
    );
}

#[test]
fn a_bad_node_and_a_wrong_address_are_reported() {
    let tree = Tree::with(&[(MI210, FIRST), (MI210, SECOND)]);
    tree.remove(&format!("{NODES}/1/properties"));
    sole(&tree.system(), Problem::UnusableNode, Severity::Warning);
    let report =
        tree.system().examine(&LoaderEnvironment::default(), Some(PciAddress::new(0, 0x400)));
    assert_eq!(report.findings[0].message(), "there is no AMD GPU at 0000:04:00.0");
}

//! Privileged counters: a fake IOMMU, and the kernel's real software events.

use std::io;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use aqlprofile_kfd::perf::{Error, EventSource};
use aqlprofile_kfd::{DeviceFile, System, SystemCalls};

use crate::child::Child;
use crate::tree::{NODES, Tree};

const NOW: Duration = Duration::ZERO;

fn describe(tree: &Tree, source: &str, files: &[(&str, &str)]) {
    for (file, text) in files {
        tree.write(&format!("sys/bus/event_source/devices/{source}/{file}"), format!("{text}\n"));
    }
}

fn with_iommu(name: &str) -> Tree {
    let tree = Tree::empty();
    let files = [
        ("type", "14"),
        ("cpumask", "3-4,9"),
        ("format/csource", "config:0-7"),
        ("format/devid", "config:8-23"),
        ("format/devid_mask", "config1:0-15"),
        ("format/split", "config2:0-1,62-63"),
        ("events/mem_trans_total", "csource=0x05"),
        ("events/mem_dte_hit", "csource=0x0a"),
        ("events/mem_dte_hit.unit", "hits"),
    ];
    describe(&tree, name, &files);
    describe(&tree, "cpu", &[("type", "4")]);
    tree
}

fn iommu(system: &System) -> EventSource {
    system.iommu_event_sources().unwrap().remove(0)
}

/// Logs every call, and opens at most `counters` events.
#[derive(Clone)]
struct FakePerf {
    log: Arc<Mutex<Vec<String>>>,
    counters: usize,
}

impl FakePerf {
    fn new(counters: usize) -> Self {
        Self { log: Arc::default(), counters }
    }
}

impl SystemCalls for FakePerf {
    fn open_device(&self, _: &Path) -> io::Result<Box<dyn DeviceFile>> {
        unreachable!("perf events need no device")
    }

    fn open_perf_event(
        &self,
        attributes: &[u8],
        pid: i32,
        cpu: i32,
    ) -> io::Result<Box<dyn DeviceFile>> {
        let mut log = self.log.lock().unwrap();
        if log.len() >= self.counters {
            return Err(io::Error::from_raw_os_error(libc::EACCES));
        }
        let word = |at: usize| u64::from_ne_bytes(attributes[at..at + 8].try_into().unwrap());
        let (kind, configs, flags) = (word(0) as u32, [word(8), word(56), word(64)], word(40));
        log.push(format!("open type {kind} {configs:x?} flags {flags} pid {pid} cpu {cpu}"));
        Ok(Box::new(self.clone()))
    }
}

impl DeviceFile for FakePerf {
    fn ioctl(&self, request: u32, _: &mut [u8], _: &mut [u8]) -> io::Result<()> {
        self.log.lock().unwrap().push(format!("{request:#x}"));
        Ok(())
    }
}

#[test]
fn lists_the_iommus_events_under_either_name() {
    for name in ["amd_iommu_0", "amd_iommu"] {
        let sources = with_iommu(name).system().iommu_event_sources().unwrap();
        assert_eq!(sources.iter().map(EventSource::name).collect::<Vec<_>>(), [name]);
        assert_eq!(sources[0].events().collect::<Vec<_>>(), ["mem_dte_hit", "mem_trans_total"]);
    }
    assert!(Tree::empty().system().iommu_event_sources().unwrap().is_empty());
}

#[test]
fn events_reach_the_kernel_as_sysfs_describes_them() {
    let (tree, perf) = (with_iommu("amd_iommu_0"), FakePerf::new(1));
    let source = iommu(&tree.system().with_calls(perf.clone()));
    let registered =
        source.register(["mem_trans_total, devid=0x300,devid_mask=65535,split=0xd"]).unwrap();
    registered.acquire(NOW).unwrap().start().unwrap().stop().unwrap().release();
    let open = "open type 14 [30005, ffff, c000000000000001] flags 1 pid -1 cpu 3";
    assert_eq!(*perf.log.lock().unwrap(), [open, "0x2400", "0x2401"]);
}

#[test]
fn registration_names_what_is_wrong() {
    let tree = with_iommu("amd_iommu_0");
    tree.write(&format!("{NODES}/0/perf/iommu/max_concurrent"), "2\n");
    let refusal = |events: &[&str]| iommu(&tree.system()).register(events).unwrap_err().to_string();
    assert_eq!(refusal(&["mem"]), "bad event `mem`: amd_iommu_0 has no event or field `mem`");
    assert_eq!(
        refusal(&["csource=256"]),
        "bad event `csource=256`: 256 does not fit the 8 bits of `csource`"
    );
    assert_eq!(refusal(&["devid=x"]), "bad event `devid=x`: `x` is not a number");
    assert_eq!(refusal(&["mem_dte_hit"; 3]), "amd_iommu_0 has 2 slots, but 3 were asked for");
}

#[test]
fn processes_share_the_slots() {
    let tree = with_iommu("amd_iommu_0");
    let source = iommu(&tree.system().with_calls(FakePerf::new(usize::MAX)));
    let acquire = |count| source.register(vec!["mem_dte_hit"; count]).unwrap().acquire(NOW);
    let other = Child::holding(|| acquire(5).unwrap());
    let refusal = acquire(4).unwrap_err().to_string();
    assert!(
        refusal.contains(&format!("process {}", other.pid())) && refusal.ends_with("with 5 slots")
    );
    acquire(3).unwrap().release();
    drop(other);
    acquire(8).unwrap().release();
}

#[test]
fn a_refused_event_names_the_privilege_and_leaks_no_slot() {
    let tree = with_iommu("amd_iommu_0");
    let acquire =
        |perf| iommu(&tree.system().with_calls(perf)).register(["mem_dte_hit"; 8])?.acquire(NOW);
    let refusal = acquire(FakePerf::new(3)).unwrap_err();
    assert!(matches!(refusal, Error::Denied(_)) && refusal.to_string().contains("CAP_PERFMON"));
    acquire(FakePerf::new(8)).unwrap().release();
}

/// Touches `pages` new pages, each far enough from the last to fault on its own.
fn fault_in(pages: usize) {
    const STRIDE: usize = 4 << 20;
    let mut memory = vec![0u8; (pages + 16) * STRIDE];
    memory.iter_mut().step_by(STRIDE).take(pages).for_each(|byte| *byte = 1);
    std::hint::black_box(memory);
}

#[test]
#[ignore = "needs root, or a kernel that allows perf_event_open"]
fn root_the_real_system_call_counts_only_while_started() {
    // The kernel's software source, whose type and event numbers are fixed.
    let tree = Tree::empty();
    let files =
        [("type", "1"), ("events/task-clock", "config=1"), ("events/page-faults", "config=2")];
    describe(&tree, "software", &files);
    let source = tree.system().event_source("software").unwrap();
    let stopped = source.register(["page-faults", "task-clock"]).unwrap().acquire(NOW).unwrap();
    fault_in(20);
    assert!(stopped.query().unwrap().iter().all(|reading| reading.value == 0));

    let running = stopped.start().unwrap();
    fault_in(20);
    assert!(running.query().unwrap()[0].value >= 20);

    let stopped = running.stop().unwrap();
    let totals = stopped.query().unwrap();
    assert!(totals[1].value > 0 && totals[1].running == totals[1].enabled);
    fault_in(20);
    assert_eq!(stopped.query().unwrap(), totals);

    let running = stopped.start().unwrap();
    fault_in(20);
    assert!(running.query().unwrap()[0].value >= totals[0].value + 20);
}

//! Several software GPUs in one process, of the same kind and of different kinds.

use aqlprofile::{Agent, Block, Event, Layout};
use aqlprofile_hsa::{DeviceCounting, Executable, Gpu, Grid, Queue, empty_kernels};
use aqlprofile_integration::{Artifact, Runtime, succeed};

fn names() -> Vec<&'static str> {
    let newer = Runtime::get().is_modern().then_some(["mi300x", "gfx1201"]);
    ["mi210", "gfx1030", "mi210"].into_iter().chain(newer.into_iter().flatten()).collect()
}

fn launch(gpu: &Gpu, waves: u32, times: u32) {
    let object = empty_kernels(gpu.name().parse().unwrap(), &["probe"]).unwrap();
    let code = Executable::load(gpu, &object).unwrap();
    let (kernel, mut queue) = (code.kernel("probe").unwrap(), Queue::new(gpu).unwrap());
    for _ in 0..times {
        // SAFETY: the kernel is loaded on this GPU, and does nothing.
        unsafe { queue.dispatch(&kernel, Grid::linear(waves * 64, 64), &[]) }.unwrap();
    }
}

#[test]
#[ignore = "needs the ROCr runtime: cargo xtask runtime-test"]
fn each_gpu_has_its_own_shape_and_counts_only_its_own_waves() {
    let names = names();
    Runtime::get().in_process(&names.join(","), || {
        let gpus = aqlprofile_hsa::Runtime::load().unwrap().gpus().unwrap();
        assert_eq!(gpus.len(), names.len());
        let mut counting = Vec::new();
        for (gpu, name) in gpus.iter().zip(&names) {
            let (agent, named) = (gpu.agent().unwrap(), Agent::named(name).unwrap());
            let mut topology = agent.topology();
            topology.cu_bitmap = named.topology().cu_bitmap.and(topology.cu_bitmap);
            assert_eq!((agent.target(), topology), (named.target(), named.topology()));
            assert_eq!(gpu.pci().to_string(), format!("5151:{:02x}:00.0", gpu.index() + 1));
            let waves = Layout::new(&agent, &[Event::new(Block::SQ, 4)]).unwrap();
            counting.push(DeviceCounting::start(gpu, waves).unwrap());
        }

        std::thread::scope(|scope| {
            for (gpu, waves) in gpus.iter().zip(1001..) {
                scope.spawn(move || launch(gpu, waves, 100));
            }
        });
        for (counting, waves) in counting.iter_mut().zip(1001..) {
            assert_eq!(counting.read().unwrap().sums(), [waves * 100]);
        }
    });
}

#[test]
#[ignore = "needs the ROCr runtime: cargo xtask runtime-test"]
fn selftest_visits_them_all() {
    let names = names();
    let report =
        succeed(Runtime::get().pretend(Artifact::Cli.path(), &names.join(",")).arg("selftest"));
    assert_eq!(report.matches("counted 16,384 and 64").count(), 2 * names.len(), "{report}");
    assert!(report.starts_with("SIMULATED"), "{report}");
}

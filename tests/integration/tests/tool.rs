//! The tool library's Rust API, and the `hsa` crate under it, through the real runtime.

use std::path::PathBuf;
use std::process::Command;
use std::sync::OnceLock;
use std::time::Duration;

use aqlprofile::trace::{Mark, TraceConfig};
use aqlprofile::{Agent, Block, Event, Layout};
use aqlprofile_hsa::{
    DeviceCounting, Error, Executable, Grid, Packet, Placement, Queue, Signal, TraceCapture, Uri,
};
use aqlprofile_integration::{Artifact, KERNELS, Runtime, run, succeed};
use aqlprofile_sim::{Token, TokenKind};

fn unruly_profiler() -> &'static PathBuf {
    static BUILT: OnceLock<PathBuf> = OnceLock::new();
    BUILT.get_or_init(|| {
        let mut cargo = Command::new(env!("CARGO"));
        cargo.args(["build", "-p", "aqlprofile-integration", "--example", "unruly_profiler"]);
        let messages = succeed(cargo.arg("--message-format=json"));
        let path = messages.split('"').find(|text| text.ends_with("/libunruly_profiler.so"));
        path.expect("cargo names what it built").into()
    })
}

fn with_gpu(name: &str, body: impl FnOnce(aqlprofile_hsa::Gpu)) {
    Runtime::get().in_process(name, || {
        body(aqlprofile_hsa::Runtime::load().unwrap().gpus().unwrap().remove(0));
    });
}

#[test]
#[ignore = "needs the ROCr runtime: cargo xtask runtime-test"]
fn a_profiler_chooses_per_dispatch_and_its_failures_do_not_reach_the_program() {
    let runtime = Runtime::get();
    let gpu = runtime.gpus()[0];
    for ending in [&[][..], &["--no-shutdown"]] {
        let mut program = runtime.on_gpu(runtime.c_program("dispatch"), gpu);
        program.arg(runtime.code_object(gpu)).args([
            "--threads",
            "1",
            "--wait",
            "--dispatches",
            "8",
        ]);
        let output = succeed(program.args(ending).env("HSA_TOOLS_LIB", unruly_profiler()));
        let told: Vec<_> = output.lines().filter_map(|line| line.strip_prefix("tool: ")).collect();
        let expected = [
            "loaded 1 with 3 kernels",
            "1 is launch 1 of fill: Some(16384)",
            "4 is launch 2 of fill: None",
            "5 missed, bad event true",
            "the profiler panicked: cannot choose",
            "the profiler panicked: cannot take it",
            "8 is launch 3 of scale(float*, int): Some(1024)",
            "unloading 1",
            "finished",
        ];
        assert_eq!(told, expected);
        assert!(output.contains("dispatched 8"));
    }
}

#[test]
#[ignore = "needs the ROCr runtime: cargo xtask runtime-test"]
fn a_kernel_that_cannot_be_measured_stays_out_of_other_measurements() {
    let runtime = Runtime::get();
    let gpu = runtime.gpus()[0];
    let mut program = runtime.on_gpu(runtime.c_program("dispatch"), gpu);
    program.arg(runtime.code_object(gpu)).args(["--dispatches", "1000"]);
    let output = succeed(program.env("HSA_TOOLS_LIB", unruly_profiler()));
    let is_right = |line: &str| {
        KERNELS.iter().any(|k| line.ends_with(&format!("of {}: Some({})", k.name, k.waves())))
    };
    let counted: Vec<_> = output.lines().filter(|line| line.contains("Some(")).collect();
    assert!(counted.len() > 400 && output.matches("missed").count() > 400, "{output}");
    // The second dispatch is passed on purpose, and may spoil the measurement that it meets.
    assert!(counted.iter().filter(|line| !is_right(line)).count() <= 1, "{output}");
}

#[test]
#[ignore = "needs the ROCr runtime: cargo xtask runtime-test"]
fn a_preloaded_tool_is_found_by_its_priority() {
    let runtime = Runtime::get();
    let mut program = runtime.pretend(runtime.c_program("dispatch"), "mi210");
    let preload = format!("{}:{}", Artifact::Driver.path().display(), unruly_profiler().display());
    let output = succeed(program.arg(runtime.code_object("mi210")).env("LD_PRELOAD", preload));
    // ROCr 5.2 does not look for tools among the loaded libraries.
    assert_eq!(output.contains("tool: loaded 1"), runtime.is_modern(), "{output}");
}

#[test]
#[ignore = "needs the ROCr runtime: cargo xtask runtime-test"]
fn the_stock_tool_declines_without_settings_and_the_program_goes_on() {
    let runtime = Runtime::get();
    let gpu = runtime.gpus()[0];
    for (settings, said) in [(None, "aqlprofile run"), (Some("/nowhere.json"), "/nowhere.json")] {
        let mut program = runtime.on_gpu(runtime.c_program("dispatch"), gpu);
        program.arg(runtime.code_object(gpu)).env("HSA_TOOLS_LIB", Artifact::Tool.path());
        let output = run(program.envs(settings.map(|path| ("AQLPROFILE_TOOL_SETTINGS", path))));
        assert!(output.status.success());
        assert!(String::from_utf8_lossy(&output.stderr).contains(said), "{output:?}");
    }
}

#[test]
#[ignore = "needs the ROCr runtime: cargo xtask runtime-test"]
fn device_counting_gives_totals_and_intervals() {
    for name in Runtime::get().gpus() {
        let elf = std::fs::read(Runtime::get().code_object(name)).unwrap();
        with_gpu(name, |gpu| {
            let executable = Executable::load(&gpu, &elf).unwrap();
            let kernel = executable.kernel(KERNELS[1].symbol).unwrap();
            let object = executable.code_objects().unwrap().remove(0);
            assert!(object.contains(kernel.object) && object.contains(kernel.entry));
            assert_eq!(Uri::parse(&object.uri).unwrap().read().unwrap(), elf);

            let layout = Layout::new(&gpu.agent().unwrap(), &[Event::new(Block::SQ, 4)]).unwrap();
            let mut queue = Queue::new(&gpu).unwrap();
            let mut counting = DeviceCounting::start(&gpu, layout).unwrap();
            let mut after = |items| {
                // SAFETY: the kernel does nothing.
                unsafe { queue.dispatch(&kernel, Grid::linear(items, 64), &[]) }.unwrap();
                counting.read().unwrap()
            };
            let (first, second) = (after(640), after(6400));
            assert_eq!((first.sums()[0], second.sums()[0]), (10, 110));
            assert_eq!(second.since(&first).unwrap().sums(), [100]);
            counting.stop().unwrap();
        });
    }
}

#[test]
#[ignore = "needs the ROCr runtime: cargo xtask runtime-test"]
fn a_capture_holds_the_waves_and_the_marker() {
    for name in Runtime::get().gpus() {
        let elf = std::fs::read(Runtime::get().code_object(name)).unwrap();
        with_gpu(name, |gpu| {
            let executable = Executable::load(&gpu, &elf).unwrap();
            let kernel = executable.kernel("fill").unwrap();
            let config = TraceConfig::default().se_mask(0b10).buffer_bytes(8 << 20);
            let mut capture = TraceCapture::start(&gpu, &config).unwrap();
            capture.mark(Mark::User { channel: 9, data: 0xfeed }).unwrap();
            // SAFETY: the kernel does nothing.
            unsafe { capture.queue().dispatch(&kernel, Grid::linear(1 << 16, 64), &[]) }.unwrap();
            let traces = capture.stop().unwrap();
            assert_eq!(Vec::from_iter(traces.iter().map(|trace| trace.engine.se)), [1]);
            // Only the software GPU's tokens can be read here.
            if !Runtime::get().sim_arguments(name).is_empty() {
                let tokens = Token::decode_all(&traces[0].bytes).unwrap();
                let has = |wanted: fn(TokenKind) -> bool| tokens.iter().any(|it| wanted(it.kind));
                assert!(has(|kind| matches!(kind, TokenKind::Wave(_))));
                assert!(has(|kind| matches!(kind, TokenKind::Userdata(it) if it.value == 0xfeed)));
            }
        });
    }
}

#[test]
#[ignore = "needs the ROCr runtime: cargo xtask runtime-test"]
fn misuse_and_time_outs_are_errors() {
    with_gpu("mi210", |gpu| {
        assert!(matches!(gpu.runtime().gpu(7), Err(Error::NotAnAgent(7))));
        assert!(matches!(Executable::load(&gpu, b"not an ELF file"), Err(Error::Call { .. })));
        let other = Layout::new(&Agent::named("gfx1100").unwrap(), &[Event::new(Block::SQ, 4)]);
        assert!(matches!(
            DeviceCounting::start(&gpu, other.unwrap()),
            Err(Error::WrongAgent { .. })
        ));

        let never = Signal::new(gpu.runtime(), 1).unwrap();
        let mut queue = Queue::new(&gpu).unwrap();
        queue.set_timeout(Duration::from_millis(50));
        // SAFETY: the signal outlives the queue.
        let mut wait = || unsafe { queue.run(&[Packet::barrier_on(never.handle())]) };
        assert!(matches!(wait(), Err(Error::Timeout(_))));
        assert!(matches!(wait(), Err(Error::QueueClosed)));
    });
}

#[test]
#[ignore = "needs the ROCr runtime: cargo xtask runtime-test"]
fn every_kind_of_memory_keeps_its_bytes_and_its_bounds() {
    with_gpu(Runtime::get().gpus()[0], |gpu| {
        // More than one staging buffer's worth, from an odd offset.
        let bytes = Vec::from_iter((0..(4 << 20) + 999).map(|index| (index % 251) as u8));
        for placement in [Placement::Host, Placement::KernelArguments, Placement::Device] {
            let mut buffer = gpu.memory().allocate(bytes.len() + 3, placement).unwrap();
            buffer.write(3, &bytes).unwrap();
            let mut copy = vec![0; bytes.len()];
            buffer.read(3, &mut copy).unwrap();
            assert!(copy == bytes, "{placement:?}");
            for offset in [4, usize::MAX] {
                assert!(matches!(buffer.read(offset, &mut copy), Err(Error::OutOfBounds { .. })));
            }
        }
    });
}

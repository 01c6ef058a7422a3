//! The right numbers for the right kernels.

use super::*;

/// Runs `dispatches` from two threads on two queues, checks every row, and returns the program's
/// peak memory in KiB.
fn check_every_row(bench: &Bench, options: &str, dispatches: usize) -> u64 {
    let outcome = bench.dispatch(options, &format!("--dispatches {dispatches}"));
    let rows = outcome.counters();
    assert_right_waves(&rows);
    assert_eq!((rows.len(), distinct(&rows, "Dispatch_Id")), (dispatches, dispatches));
    assert_eq!((distinct(&rows, "Queue_Id"), distinct(&rows, "Thread_Id")), (2, 2));
    // The first thread makes the program's even dispatches, the second its odd ones.
    for queue in 0..2 {
        let ours = rows.iter().filter(|row| row["Queue_Id"] == (queue + 1).to_string());
        for (row, index) in ours.zip((queue..).step_by(2)) {
            assert_eq!(row["Kernel_Name"], KERNELS[index % 3].name);
        }
    }
    let times = |name| column(&rows, name).into_iter().map(|time| time.parse::<u64>().unwrap());
    assert!(times("Start_Timestamp").zip(times("End_Timestamp")).all(|(start, end)| start <= end));
    outcome.stdout.rsplit_once("peak_kib ").unwrap().1.trim().parse().unwrap()
}

#[test]
#[ignore = "needs the ROCr runtime: cargo xtask runtime-test"]
fn ten_thousand_dispatches_are_each_right_in_flat_memory() {
    let bench = Bench::new();
    let few = check_every_row(&bench, "SQ_WAVES", 300);
    let many = check_every_row(&bench, "SQ_WAVES", 10_000);
    assert!(many < few + 1024, "{few} KiB for 300 dispatches, {many} KiB for 10,000");
}

/// `AQLPROFILE_TEST_DISPATCHES=10000` makes it a soak test.
#[test]
#[ignore = "needs the ROCr runtime: cargo xtask runtime-test"]
fn twenty_runs_in_a_row_do_not_hang() {
    let dispatches =
        std::env::var("AQLPROFILE_TEST_DISPATCHES").map_or(200, |n| n.parse().unwrap());
    for _ in 0..20 {
        check_every_row(&Bench::new(), "SQ_WAVES", dispatches);
    }
}

#[test]
#[ignore = "needs the ROCr runtime: cargo xtask runtime-test"]
fn every_generation_counts_with_both_kinds_of_stream() {
    for gpu in Runtime::get().gpus() {
        check_every_row(&Bench::on(gpu), "SQ_WAVES", 60);
        check_every_row(&Bench::on(gpu), "SQ_WAVES --compact", 60);
    }
}

#[test]
#[ignore = "needs the ROCr runtime: cargo xtask runtime-test"]
fn each_of_two_different_gpus_gets_its_own_plan() {
    let (runtime, bench) = (Runtime::get(), Bench::new());
    runtime.cli();
    let mut command =
        runtime.pretend(aqlprofile_integration::Artifact::Cli.path(), "mi210,gfx1030");
    command.current_dir(bench.folder.path()).args(["run", "SQ_WAVES", "--", "sh", "-c"]);
    command.arg(r#""$0" "$1" --gpu 0 && "$0" "$2" --gpu 1"#).arg(runtime.c_program("dispatch"));
    command.args(["mi210", "gfx1030"].map(|gpu| runtime.code_object(gpu)));
    let rows = bench.finish(&mut command).clean().counters();
    assert_right_waves(&rows);
    assert_eq!(column(&rows, "Agent_Id"), [["Agent 1"; 6], ["Agent 2"; 6]].concat());
    assert_eq!(column(&rows, "Simulated"), ["true"; 12]);
}

#[test]
#[ignore = "needs the ROCr runtime: cargo xtask runtime-test"]
fn a_file_gives_a_run_for_each_pass_unless_repacked() {
    let bench = Bench::new();
    bench.write("in.txt", "pmc: SQ_WAVES\npmc: GRBM_COUNT\n");
    let outcome = bench.dispatch("-i in.txt", "");
    assert!(outcome.stderr.contains("pass 2 of 2: GRBM_COUNT"), "{outcome:#?}");
    assert_eq!(outcome.stdout.matches("dispatched 6").count(), 2);
    let rows = outcome.counters();
    assert_eq!(column(&rows, "Pass"), [["1"; 6], ["2"; 6]].concat());
    assert_right_waves(&rows[..6]);

    let rows = bench.dispatch("-i in.txt --repack", "").counters();
    assert_eq!(column(&rows, "Pass"), ["1"; 12]);
}

#[test]
#[ignore = "needs the ROCr runtime: cargo xtask runtime-test"]
fn filters_choose_kernels_and_iterations_and_the_rest_do_not_disturb() {
    let bench = Bench::new();
    let job = r#"{"pmc": ["SQ_WAVES"], "kernel_include_regex": "float",
        "kernel_exclude_regex": "reduce", "kernel_iteration_range": "[2-4]"}"#;
    bench.write("in.json", &format!(r#"{{"jobs": [{job}]}}"#));
    let rows = bench.dispatch("-i in.json", "--dispatches 60").counters();
    assert_eq!(column(&rows, "Kernel_Name"), [KERNELS[1].name; 3]);
    assert_right_waves(&rows);

    let rows =
        bench.dispatch("-i in.json --kernels ^fill$", "--dispatches 60 --threads 1").counters();
    assert_eq!(column(&rows, "Dispatch_Id"), ["4", "7", "10"]);
}

#[test]
#[ignore = "needs the ROCr runtime: cargo xtask runtime-test"]
fn groups_take_turns_within_one_run() {
    let bench = Bench::new();
    bench.write(
        "in.yml",
        "jobs:\n- pmc_groups: [[SQ_WAVES], [GRBM_COUNT]]\n  pmc_group_interval: 2\n",
    );
    let rows = bench.dispatch("-i in.yml", "--threads 1").counters();
    let [waves, clocks] = [["SQ_WAVES"; 2], ["GRBM_COUNT"; 2]];
    assert_eq!(column(&rows, "Counter_Name"), [waves, clocks, waves].concat());
    assert_eq!(distinct(&rows, "Pass"), 1);
}

/// GRBM has two slots, so this needs two passes. Its value is the number of waves.
const SPLIT: &str = "-D Split=reduce(SQ_WAVES,sum)+0*(reduce(GRBM_COUNT,sum)+\
                     reduce(GRBM_GUI_ACTIVE,sum)+reduce(GRBM_CP_BUSY,sum)) Split";

#[test]
#[ignore = "needs the ROCr runtime: cargo xtask runtime-test"]
fn a_metric_that_spans_passes_is_joined_by_kernel_and_iteration() {
    let bench = Bench::new();
    let outcome = bench.script(SPLIT, r#""$@" --dispatches 30; "$@" --dispatches 9"#);
    assert!(outcome.stderr.contains("Split: the inputs come from several passes"), "{outcome:#?}");
    let mut rows = outcome.counters();
    assert_eq!(column(&rows, "Pass"), ["2"; 39]);
    rows.iter_mut().for_each(|row| _ = row.insert("Counter_Name".into(), "SQ_WAVES".into()));
    assert_right_waves(&rows);

    // A program that does more the second time has dispatches with nothing to join.
    let outcome = bench.script(SPLIT, r#"n=6; [ -e ran ] && n=8; touch ran; "$@" --dispatches $n"#);
    assert!(outcome.stderr.contains("2 dispatches had no match"), "{outcome:#?}");
    assert_eq!(outcome.counters().len(), 6);
}

#[test]
#[ignore = "needs the ROCr runtime: cargo xtask runtime-test"]
fn values_by_engine_add_up() {
    let rows = Bench::on("mi210").dispatch("SQ_WAVES --by se,se", "--dispatches 1").counters();
    assert_eq!(column(&rows, "SE"), ["0", "1", "2", "3", "4", "5", "6", "7"]);
    let waves =
        column(&rows, "Counter_Value").into_iter().map(|value| value.parse::<u64>().unwrap());
    assert_eq!(waves.sum::<u64>(), KERNELS[0].waves());
}

#[test]
#[ignore = "needs the ROCr runtime: cargo xtask runtime-test"]
fn a_gpu_that_another_profiler_holds_is_not_counted_on() {
    let bench = Bench::on("mi210");
    let mut command = bench.command("SQ_WAVES --wait 0.1");
    command.args(bench.program("dispatch")).env("AQLPROFILE_SIM_PROFILER_LOCK", "busy");
    let outcome = bench.finish(&mut command);
    assert!(outcome.stderr.contains("6 dispatches not measured: GPU 5151:01:00.0"), "{outcome:#?}");
    assert_eq!((outcome.code, outcome.counters().len()), (Some(0), 0));
}

#[test]
#[ignore = "needs the ROCr runtime: cargo xtask runtime-test"]
fn the_holder_of_a_lease_is_named_and_the_doctors_warnings_are_given() {
    // The pretend driver's own files are private to a process, so both sides use this tree.
    let bench = Bench::on("mi210");
    let node = "root/sys/devices/virtual/kfd/kfd/topology/nodes/1";
    std::fs::create_dir_all(bench.folder.path().join(node)).unwrap();
    bench.write(&format!("{node}/gpu_id"), "20736");
    bench.write(
        &format!("{node}/properties"),
        "simd_count 416\nsimd_per_cu 4\narray_count 8\nsimd_arrays_per_engine 1\n\
         gfx_target_version 90010\ndomain 20817\nlocation_id 256\ndrm_render_minor 128\n",
    );
    let system = aqlprofile_kfd::System::at(bench.folder.path().join("root"));
    let pci = "5151:01:00.0".parse().unwrap();
    let attempt = || bench.run("SQ_WAVES --sysroot root --wait 0.1", "dispatch", "");

    let lease = system.lease_gpu(pci, std::time::Duration::ZERO).unwrap();
    let outcome = attempt();
    let refusal =
        format!("6 dispatches not measured: GPU {pci} is held by process {}", std::process::id());
    assert!(outcome.stderr.contains(&refusal), "{outcome:#?}");
    drop(lease);

    let outcome = attempt();
    assert_eq!(outcome.counters().len(), 6);
    let finding = system.check_gpu(pci).remove(0).to_string();
    assert!(outcome.stderr.contains(finding.lines().next().unwrap()), "{finding}\n{outcome:#?}");
}

//! The files that AMD's profilers really use.

use std::collections::BTreeSet;
use std::path::PathBuf;

use serde_json::Value;

use crate::{Run, aqlprofile, assert_has, texts};

fn inputs() -> PathBuf {
    let shared = std::env::var_os("AQLPROFILE_SHARED").expect("AQLPROFILE_SHARED is not set");
    std::path::absolute(shared).unwrap().join("inputs")
}

/// One file for each pass of a full profile.
fn profile(target: &str) -> Vec<PathBuf> {
    let folder = inputs().join("rocprof-compute").join(target).read_dir().unwrap();
    let mut paths: Vec<_> = folder.map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    paths
}

fn passes(plan: &Value) -> &[Value] {
    plan["passes"].as_array().unwrap()
}

fn metrics(plan: &Value) -> BTreeSet<&str> {
    passes(plan).iter().flat_map(|pass| texts(&pass["metrics"])).collect()
}

#[test]
#[ignore = "needs the input files in $AQLPROFILE_SHARED"]
fn shared_profiles_repack_to_their_lower_bound() {
    for (target, as_given, fewest) in [("gfx942", 23, 14), ("gfx90a", 24, 14), ("gfx950", 13, 13)] {
        let plan = |flag| {
            aqlprofile(&format!("plan --gpu {target} {flag} -i")).args(profile(target)).json()
        };
        let (given, repacked) = (plan(""), plan("--repack"));
        assert_eq!(passes(&given).len(), as_given, "{target}");
        assert_eq!(passes(&repacked).len(), fewest, "{target}");
        assert_eq!(repacked["lower_bound"], fewest, "{target}");
        assert_eq!(metrics(&repacked), metrics(&given), "{target}");
    }
}

#[test]
#[ignore = "needs the input files in $AQLPROFILE_SHARED"]
fn shared_profiles_give_the_same_values_repacked_and_compact() {
    for target in ["gfx942", "gfx90a"] {
        let values = |flags| {
            let line = format!("collect --sim {target} {flags} -i");
            let report = aqlprofile(&line).args(profile(target)).json();
            let rows = report["values"].as_array().unwrap().iter();
            rows.map(|row| format!("{} {}", row["name"], row["value"])).collect::<BTreeSet<_>>()
        };
        let given = values("");
        assert!(given.len() > 200, "{target}");
        assert_eq!(values("--repack --compact"), given, "{target}");
    }
}

#[test]
#[ignore = "needs the input files in $AQLPROFILE_SHARED"]
fn shared_profile_of_another_gpu_is_refused_by_name() {
    let refusal = aqlprofile("plan --gpu gfx1100 -i").args(profile("gfx942")).refusal();
    assert_has(&refusal, "pmc_perf_0.txt:1: gfx1100 has no counter or metric `TCC_");
}

#[test]
#[ignore = "needs the input files in $AQLPROFILE_SHARED"]
fn shared_rocprofv3_files_collect() {
    let folder = inputs().join("rocprofv3");
    for name in ["groups.yml", "jobs.json", "jobs.yml", "kernel-filter.json", "two-passes.txt"] {
        let (csv, _) = aqlprofile("collect --sim mi300x -f csv -i").arg(folder.join(name)).exits(0);
        assert_has(&csv, "\nSQ_WAVES,16384,");
    }
    let mut collect = aqlprofile("collect --sim mi210 GRBM_GUI_ACTIVE TEST_YAML_LOAD -E");
    collect
        .arg(inputs().join("counter_defs.yaml"))
        .arg("-E")
        .arg(folder.join("extra-counters.yaml"));
    let report = collect.json();
    let [active, scaled] = [0, 1].map(|row| report["values"][row]["value"].as_u64().unwrap());
    assert_eq!(scaled, active * 104);
}

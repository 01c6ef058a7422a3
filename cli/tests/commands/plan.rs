//! `plan`.

use serde_json::json;

use crate::{Run, aqlprofile, assert_has, column};

const FILES: &str = "passes/waves.txt passes/cache.txt passes/memory.txt";

#[test]
fn json_has_the_passes_and_the_bound() {
    let plan = aqlprofile("plan --gpu mi300x L2CacheHit").json();
    assert_eq!(column(&plan["passes"], "counters"), json!([["TCC_HIT", "TCC_MISS"]]));
    assert_eq!(json!([plan["lower_bound"], plan["limiting_block"]]), json!([1, "TCC"]));
}

#[test]
fn files_keep_their_passes_until_repacked() {
    let given = aqlprofile(&format!("plan --gpu gfx942 -i {FILES}")).json();
    let sources = ["waves.txt:1", "cache.txt:1", "memory.txt:1", "memory.txt:2"];
    assert_eq!(column(&given["passes"], "source"), json!(sources.map(|s| format!("passes/{s}"))));
    assert_eq!(given["lower_bound"], 2);
    let repeated = FILES.replace(' ', " -i ");
    assert_eq!(aqlprofile(&format!("plan --gpu gfx942 -i {repeated}")).json(), given);

    assert_has(&aqlprofile(&format!("plan --gpu gfx942 -i {FILES}")).text(), "Add --repack");
    let repacked = aqlprofile(&format!("plan --gpu gfx942 --repack -i {FILES}")).text();
    assert_has(
        &repacked,
        "2 passes in place of 4, the fewest possible: TCC needs 7 slots and has 4",
    );
}

#[test]
fn pmc_lines_and_their_definitions_read_back_as_the_same_plan() {
    let folder = tempfile::tempdir().unwrap();
    let (lines, definitions) = (folder.path().join("pmc.txt"), folder.path().join("extra.yaml"));
    let line = format!("plan --gpu mi210 SQ_LEVEL_WAVES_ACCUM --repack -i {FILES}");

    let (_, warning) = aqlprofile(&line).args(["-f", "pmc"]).exits(0);
    assert_has(&warning, "--save-definitions");
    let pmc = aqlprofile(&line).args(["-f", "pmc", "--save-definitions"]).arg(&definitions).text();
    assert!(pmc.lines().all(|line| line.starts_with("pmc: ")), "{pmc}");
    std::fs::write(&lines, pmc).unwrap();

    let again = aqlprofile("plan --gpu mi210 -i").arg(lines).arg("-E").arg(definitions).json();
    let first = aqlprofile(&line).json();
    assert_eq!(column(&again["passes"], "counters"), column(&first["passes"], "counters"));
}

#[test]
fn every_bad_name_is_reported_with_its_place() {
    let refusal = aqlprofile(&format!("plan --gpu gfx1100 SQ_WAVS -i {FILES}")).refusal();
    assert_has(&refusal, "`SQ_WAVS`; did you mean SQ_WAVES?");
    assert_has(&refusal, "passes/cache.txt:1: gfx1100 has no counter or metric `TCC_HIT_sum`");
    assert_has(&refusal, "passes/cache.txt:1: gfx1100 has no counter or metric `TCC_MISS_sum`");
}

#[test]
fn common_slips_get_a_way_out() {
    for (arguments, advice) in [
        ("", "aqlprofile list --gpu gfx90a"),
        ("counters.txt", "read it with -i counters.txt"),
        ("-i absent.txt", "absent.txt: No such file"),
        ("SQ_WAVES -D Half", "NAME=FORMULA"),
        ("SQ_WAVES --save-definitions x.yaml", "needs --format pmc"),
    ] {
        assert_has(&aqlprofile(&format!("plan --gpu mi210 {arguments}")).refusal(), advice);
    }
}

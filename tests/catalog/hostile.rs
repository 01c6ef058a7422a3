//! Input made to exhaust memory, time or the stack, and random damage to good input.

use aqlprofile::catalog::{Catalog, ErrorKind, Result};
use aqlprofile::input::{Definitions, InputFile};
use aqlprofile::metrics::Evaluator;
use aqlprofile::passes::Plan;
use aqlprofile::{Block, Dimension};
use aqlprofile_sim::Workload;
use proptest::prelude::*;
use proptest::sample::{Index, select};

use crate::harness::{catalog, totals};

/// Defines `M0` as `first`, and each further metric by a formula with the one before as `$`.
fn chain(first: &str, step: &str, length: usize) -> Result<Catalog> {
    let mut text = format!("counters:\n- {{name: M0, definitions: {{expression: '{first}'}}}}\n");
    for index in 1..=length {
        let formula = step.replace('$', &format!("M{}", index - 1));
        text += &format!("- {{name: M{index}, definitions: {{expression: '{formula}'}}}}\n");
    }
    let mut catalog = catalog("mi210");
    catalog.define(&Definitions::parse("chain.yaml", text.as_bytes())?)?;
    Ok(catalog)
}

#[test]
fn metrics_that_double_at_each_step_stay_small() {
    let catalog = chain("SQ_WAVES_max", "$ + $", 50).unwrap();
    let workload = Workload::new().each(Block::SQ, 4, 1);
    assert_eq!(totals(&catalog, ["M50"], &workload), [2f64.powi(50)]);
}

#[test]
fn definitions_that_go_too_deep_or_too_wide_are_refused() {
    let wide = ["$"; 1000].join("+");
    for result in [
        chain("1", "$ + 1", 5000),
        chain("1", &wide, 20),
        chain(&wide.replace('$', "1"), "M0", 2000),
    ] {
        assert_eq!(result.unwrap_err().kind(), ErrorKind::Limit);
    }
}

#[test]
fn a_formula_that_is_too_deep_or_too_long_is_refused() {
    for formula in
        ["(".repeat(4000), "-".repeat(4000), "reduce(".repeat(1000), "1+".repeat(100_000) + "1"]
    {
        let error = catalog("mi210").define_metric("Deep", &formula).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Limit);
        assert!(error.to_string().len() < 400, "the message quotes it all");
    }
    assert_eq!(
        catalog("mi210").resolve(&"_sum".repeat(9999)).unwrap_err().kind(),
        ErrorKind::Limit
    );
}

#[test]
fn files_that_are_too_large_or_too_deep_are_refused() {
    let mut bomb = "a0: &a0 [x, x, x, x, x, x, x, x, x, x]\n".to_owned();
    let mut tower = "a0: &a0 [x]\n".to_owned();
    for level in 1..100 {
        bomb +=
            &format!("a{level}: &a{level} [{}]\n", vec![format!("*a{}", level - 1); 10].join(", "));
        tower += &format!("a{level}: &a{level} [*a{}]\n", level - 1);
    }
    let long_aliases = format!("a: &a {}\nb: [{}]\n", "x".repeat(100_000), "*a,".repeat(1000));
    for (name, text) in [
        ("a.txt", "#".repeat((4 << 20) + 1)),
        ("a.txt", "pmc: A\n".repeat(1001)),
        ("a.txt", format!("pmc: {}", "A ".repeat(100_001))),
        ("a.json", "[".repeat(100_000) + &"]".repeat(100_000)),
        ("a.yaml", "- ".repeat(100_000)),
        ("a.yaml", "[".repeat(100) + &"]".repeat(100)),
        ("a.yaml", bomb),
        ("a.yaml", tower),
        ("a.yaml", long_aliases),
    ] {
        let error = InputFile::parse(name, text.as_bytes()).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Limit, "{error}");
    }
    assert!(InputFile::parse("a.yaml", b"jobs: &loop [*loop]").is_err());
}

#[test]
fn a_plan_too_large_to_evaluate_is_refused() {
    let catalog = catalog("mi350x");
    let group = catalog.resolve_all(["TCP:1", "TCP:2", "TCP:3", "TCP:4"]).unwrap();
    let plan = Plan::grouped(catalog.agent(), vec![group; 4000]).unwrap();
    assert_eq!(Evaluator::new(&plan, &[]).unwrap_err().kind(), ErrorKind::Limit);
}

#[test]
fn a_file_without_end_is_read_only_up_to_the_limit() {
    assert_eq!(InputFile::read("/dev/zero").unwrap_err().kind(), ErrorKind::Limit);
}

#[test]
fn messages_carry_no_control_characters() {
    let error = catalog("mi210").resolve("\x1b[2J\x07").unwrap_err();
    assert!(!error.to_string().contains(char::is_control), "{error:?}");
}

const SAMPLES: [(&str, &str); 4] = [
    ("a.txt", "pmc: SQ_LEVEL_WAVES SQ_ACCUM_PREV_HIRES TCC_HIT[3] # why\ngpu:\n"),
    (
        "a.json",
        r#"{"jobs": [{"pmc": ["SQ:4", "L2CacheHit"], /* c */ "kernel_iteration_range": "[1-2]"}]}"#,
    ),
    (
        "a.yaml",
        "jobs:\n- &j {pmc_groups: [[SQ_WAVES], [TCC_HIT[1]]], kernel_include_regex: a.*}\n- <<: *j\n",
    ),
    (
        "a.yaml",
        "counters:\n- name: A\n  definitions:\n  - expression: select(TCC_HIT,[INSTANCE=[0:3]])/2.5\n",
    ),
];

const PIECES: &[&str] = &[
    "[", "]", "{", "}", "\"", "\\", ",", ":", "\n", "\t", " ", "-", "*j", "&j", "#", "/", "é",
    "\u{2003}", "9", "_sum",
];

/// Well-formed formulas, though not all with dimensions that agree.
fn formulas() -> impl Strategy<Value = String> {
    let leaves = [
        "0",
        "2.5",
        "CU_NUM",
        "SQ_WAVES",
        "GL2C_HIT",
        "GL2C_HIT[2]",
        "TA_TA_BUSY",
        "GRBM_COUNT",
        "SQ_WAVES_ACCUM",
    ];
    let axes = || select(&["XCC", "SE", "SA", "WGP", "INSTANCE", "AID"][..]);
    select(leaves.to_vec()).prop_map(String::from).prop_recursive(4, 24, 2, move |inner| {
        let reductions = || select(&["sum", "avr", "min", "max"][..]);
        prop_oneof![
            (inner.clone(), select(&['+', '-', '*', '/'][..]), inner.clone())
                .prop_map(|(left, sign, right)| format!("({left}{sign}{right})")),
            (inner.clone(), reductions())
                .prop_map(|(operand, how)| format!("reduce({operand},{how})")),
            (inner.clone(), reductions(), axes())
                .prop_map(|(operand, how, axis)| format!("reduce({operand},{how},[{axis}])")),
            (inner, axes(), 0..2, 0..2).prop_map(|(operand, axis, first, more)| {
                format!("select({operand},[{axis}=[{first}:{}]])", first + more)
            }),
        ]
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 128, failure_persistence: None, ..Default::default() })]

    #[test]
    fn damaged_files_give_a_result_or_an_error_with_a_place(
        (name, text) in select(&SAMPLES[..]),
        edits in prop::collection::vec((any::<Index>(), 0..3usize, select(PIECES)), 1..4),
    ) {
        let mut bytes = text.as_bytes().to_vec();
        for (at, removed, piece) in edits {
            let at = at.index(bytes.len() - removed);
            bytes.splice(at..at + removed, piece.bytes());
        }
        let mut catalog = catalog("mi210");
        let as_input = InputFile::parse(name, &bytes).and_then(|file| {
            file.jobs().iter().flat_map(|job| job.groups()).try_for_each(|group| group.resolve(&catalog).map(drop))
        });
        let as_definitions = Definitions::parse(name, &bytes).and_then(|file| catalog.define(&file));
        for error in as_input.err().into_iter().chain(as_definitions.err()) {
            prop_assert_eq!(error.place().map(|place| place.file()), Some(name));
        }
    }

    #[test]
    fn any_formula_that_compiles_has_one_value_for_the_chip(formula in formulas()) {
        let mut catalog = catalog("strix-halo-harvested");
        if let Err(error) = catalog.define_metric("Random", &formula) {
            prop_assert_eq!(error.kind(), ErrorKind::Dimensions);
            return Ok(());
        }
        let plan = Plan::new(catalog.agent(), catalog.resolve("Random")).unwrap();
        prop_assert!(Evaluator::new(&plan, &Dimension::ALL).is_ok());
        let mut evaluator = crate::harness::run(&plan, &[], &Workload::from_fn(crate::harness::scattered));
        prop_assert_eq!(evaluator.values().count(), 1);
    }
}

//! What users write: formulas, definition files and input files, taken through to values.

use std::sync::LazyLock;

use aqlprofile::catalog::Catalog;
use aqlprofile::input::{Definitions, InputFile};
use aqlprofile::metrics::{Evaluator, Metric};
use aqlprofile::passes::Plan;
use aqlprofile::{Agent, Dimension, Layout};

use crate::choices::Choices;
use crate::{accepted, text_seeds};

static CATALOGS: LazyLock<[Catalog; 3]> = LazyLock::new(|| {
    ["gfx942", "gfx1100", "gfx1201"].map(|name| Catalog::new(&Agent::named(name).unwrap()))
});

/// The first byte picks a GPU, and the rest is the text.
fn split(data: &[u8]) -> (&'static Catalog, &[u8]) {
    let mut choices = Choices(data);
    (choices.pick(&*CATALOGS), choices.0)
}

fn for_each_catalog(texts: &[&str]) -> Vec<Vec<u8>> {
    let seeds = text_seeds(texts);
    let prefixed = |first| seeds.iter().map(move |seed| [&[first], &seed[..]].concat());
    (0..CATALOGS.len() as u8).flat_map(prefixed).collect()
}

/// Whatever has been planned must fit the hardware, and give each metric a value.
fn evaluate(catalog: &Catalog, metrics: Vec<Metric>) -> Option<()> {
    let plan = accepted(Plan::new(catalog.agent(), metrics))?;
    std::hint::black_box(plan.for_rocprofv3());
    let mut totals = accepted(Evaluator::new(&plan, &[]))?;
    let mut by_place = accepted(Evaluator::new(&plan, &[Dimension::Se, Dimension::Instance]))?;
    for (index, pass) in plan.passes().iter().enumerate() {
        let layout = Layout::new(catalog.agent(), pass.events()).expect("a pass does not fit");
        let words: Vec<u64> = (0..layout.result_words() as u64).collect();
        for evaluator in [&mut totals, &mut by_place] {
            evaluator.load(index, layout.samples(&words).unwrap()).unwrap();
        }
    }
    assert_eq!(totals.values().count(), plan.metrics().len());
    assert!(by_place.values().count() >= plan.metrics().len());
    Some(())
}

pub fn formula(data: &[u8]) {
    let (catalog, text) = split(data);
    let (mut catalog, text) = (catalog.clone(), String::from_utf8_lossy(text));
    let name = accepted(catalog.define_metric("Fuzzed", &text)).map_or(&*text, |()| "Fuzzed");
    if let Some(metric) = accepted(catalog.resolve(name)) {
        evaluate(&catalog, vec![metric]);
    }
}

pub fn definitions(data: &[u8]) {
    let (catalog, text) = split(data);
    let Some(definitions) = accepted(Definitions::parse("fuzzed.yaml", text)) else { return };
    let mut defined = catalog.clone();
    if accepted(defined.define(&definitions)).is_none() {
        let (before, after) = (catalog.entries().count(), defined.entries().count());
        assert_eq!(before, after, "a refused file changed the catalog");
        return;
    }
    let added =
        defined.entries().filter(|entry| entry.origin() == aqlprofile::catalog::Origin::User);
    evaluate(&defined, added.filter_map(|entry| accepted(defined.resolve(entry.name()))).collect());
}

pub fn input_file(data: &[u8]) {
    let (catalog, text) = split(data);
    // With no extension, the contents decide the format.
    let name = ["fuzzed", "fuzzed.txt", "fuzzed.json", "fuzzed.yaml"]
        [data.first().map_or(0, |first| usize::from(first >> 6))];
    let Some(file) = accepted(InputFile::parse(name, text)) else { return };
    assert!(file.warnings().iter().all(|warning| !warning.to_string().is_empty()));
    for job in file.jobs() {
        let filter = job.filter();
        std::hint::black_box((filter.accepts_name("add(float*)"), filter.accepts_iteration(2)));
        for metrics in job.groups().iter().filter_map(|group| accepted(group.resolve(catalog))) {
            evaluate(catalog, metrics);
        }
    }
}

pub fn formula_seeds() -> Vec<Vec<u8>> {
    for_each_catalog(&[
        "100 * reduce(GRBM_GUI_ACTIVE, max) / (SQ_WAVES_sum - -1.5e3) // busy",
        "reduce(SQ_WAVES, avr, [DIMENSION_XCC, SE]) / CU_NUM + simd_count",
        "select(SQ_WAVES, [DIMENSION_SHADER_ENGINE=[0, 1:2], XCC=[0]]) / reduce(GRBM_COUNT, min)",
        "select(TA_TA_BUSY, [DIMENSION_INSTANCE=[1]]) * TA_TA_BUSY[0] + L2CacheHit",
        "accumulate(SQ_LEVEL_WAVES, HIGH_RES) / accumulate(SQ_WAVES, NONE)",
        "SQ:4",
        "sq_waves_ACCUM",
    ])
}

pub fn definition_seeds() -> Vec<Vec<u8>> {
    for_each_catalog(&[
        "rocprofiler-sdk:
  counters-schema-version: 1
  counters:
  - name: Launched
    description: \"Waves,\\n launched\"
    definitions:
    - architectures: &all [gfx942, gfx1100, gfx1201]
      block: SQ
      event: 4
  - name: PerCycle
    unit: waves
    definitions:
    - architectures: *all
      expression: >
        reduce(Launched,sum)/reduce(GRBM_COUNT,max)
",
        "Twice:
  architectures:
    gfx942/gfx1100/gfx1201:
      expression: 2*SQ_WAVES
  description: Each wave, twice.
",
        "counters:
- {name: A, definitions: {expression: 'B + B'}}
- {name: B, definitions: {block: GRBM, event: 0x2}}
",
    ])
}

pub fn input_seeds() -> Vec<Vec<u8>> {
    for_each_catalog(&[
        "# Two passes\npmc: SQ_WAVES, GRBM_COUNT TA_TA_BUSY[1]\r\npmc : L2CacheHit SQ:4\n\
         range: 1:4\ngpu: 0\nkernel: add mul\n",
        "pmc: SQ_LEVEL_WAVES SQ_ACCUM_PREV_HIRES\n",
        r#"{"jobs": [{"pmc": ["SQ_WAVES"], "kernel_include_regex": "^a.+(d|\\w{2})",
            "kernel_iteration_range": "[1-2],5", "truncate_kernels": true},
            {"pmc_groups": [["GRBM_COUNT"], ["SQ_WAVES_sum"]], "pmc_group_interval": 4}]}"#,
        "jobs:
  - pmc: &both [SQ_WAVES, GRBM_COUNT]
    kernel_exclude_regex: 'copy.*'
    kernel_iteration_range: [1, 2, [5-8]]
  - pmc_groups:
      - *both
      - - L2CacheHit
    pmc_group_interval: 2
",
    ])
}

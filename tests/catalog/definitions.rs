//! Users' own counters and metrics.

use aqlprofile::Block;
use aqlprofile::catalog::{ErrorKind, Origin};
use aqlprofile::input::Definitions;
use aqlprofile_sim::Workload;

use crate::harness::{assert_mentions, catalog, totals};

/// A file whose counters start on line 4, one a line.
fn file(counters: &[(&str, &str)]) -> String {
    let line = |(name, definitions): &(&str, &str)| {
        format!("  - {{name: {name}, definitions: [{definitions}]}}\n")
    };
    let counters: String = counters.iter().map(line).collect();
    format!("rocprofiler-sdk:\n  counters-schema-version: 1\n  counters:\n{counters}")
}

fn definitions(counters: &[(&str, &str)]) -> Definitions {
    Definitions::parse("mine.yaml", file(counters).as_bytes()).unwrap()
}

#[test]
fn definitions_build_on_each_other_and_on_the_builtin_ones() {
    let mut catalog = catalog("mi210");
    let mine = definitions(&[
        ("PerWave", "{architectures: [gfx90a], expression: MY_EVENT_sum / Wavefronts}"),
        (
            "MY_EVENT",
            "{architectures: [GFX90A], block: sq, event: 0x20}, {architectures: [gfx942], block: SQ, event: 1}",
        ),
        ("Elsewhere", "{architectures: [gfx1100], expression: NO_SUCH_NAME}"),
    ]);
    assert_eq!(catalog.define(&mine), Ok(2));
    assert_eq!(catalog.entry("perwave").unwrap().origin(), Origin::User);
    let workload = Workload::new().each(Block::SQ, 32, 60).each(Block::SQ, 4, 5);
    assert_eq!(totals(&catalog, ["PerWave"], &workload), [12.0]);
}

#[test]
fn a_replaced_counter_reaches_the_metrics_that_use_it() {
    let mut catalog = catalog("mi210");
    let entries = catalog.entries().count();
    catalog.define(&definitions(&[("SQ_WAVES", "{block: SQ, event: 6}")])).unwrap();
    assert_eq!(catalog.entries().count(), entries);
    assert_eq!(catalog.resolve("Wavefronts").unwrap().events().next().unwrap().id, 6);
}

#[test]
fn the_closest_architecture_wins() {
    let variants = "{expression: 1}, {architectures: [gfx9, gfx11], expression: 2}, \
                    {architectures: [gfx1101], expression: 3}";
    for (gpu, expected) in [("gfx942", "1"), ("gfx90c", "2"), ("gfx1151", "2"), ("gfx1101", "3")] {
        let mut catalog = catalog(gpu);
        catalog.define(&definitions(&[("Which", variants)])).unwrap();
        assert_eq!(catalog.entry("Which").unwrap().formula(), Some(expected), "{gpu}");
    }
}

#[test]
fn the_form_before_schema_versions_loads_too() {
    let text = "Old:\n  architectures:\n    gfx90a/gfx942:\n      expression: 2*SQ_WAVES\n  description: >\n    Two\n    lines.\n";
    let mut catalog = catalog("mi300x");
    assert_eq!(catalog.define(&Definitions::parse("old.yaml", text.as_bytes()).unwrap()), Ok(1));
    assert_eq!(catalog.entry("Old").unwrap().description(), "Two lines.");
}

#[test]
fn what_the_hardware_lacks_is_listed_and_refused_on_use() {
    let mut catalog = catalog("gfx1030");
    let mine = [
        ("MY_TCP", "{block: TCP, event: 9}"),
        ("Twice", "{expression: 2*MY_TCP}"),
        ("Fine", "{expression: 1}"),
    ];
    assert_eq!(catalog.define(&definitions(&mine)), Ok(3));
    assert!(catalog.unavailable().map(|(name, _)| name).eq(["MY_TCP", "Twice"]));
    assert!(
        catalog
            .entries()
            .filter(|entry| entry.origin() == Origin::User)
            .map(|entry| entry.name())
            .eq(["Fine"])
    );
    assert_mentions(
        catalog.resolve("Twice").unwrap_err(),
        &["mine.yaml:5", "gfx1030 has no counter block TCP"],
    );

    catalog.define_metric("MY_TCP", "SQ_WAVES").unwrap();
    assert_eq!(catalog.unavailable().count(), 0);
}

#[test]
fn a_bad_definition_shows_its_place_and_changes_nothing() {
    for (second, kind, parts) in [
        (("B", "{expression: 1 + A}"), ErrorKind::Cycle, ["mine.yaml:5: in B", "A -> B -> A"]),
        (
            ("B", "{expression: SQ_WAVS}"),
            ErrorKind::UnknownName,
            ["mine.yaml:5: in B", "SQ_WAVES?"],
        ),
        (("B", "{expression: 1 +}"), ErrorKind::Syntax, ["mine.yaml:5: in B", "expected a number"]),
        (
            ("B", "{block: SQQ, event: 1}"),
            ErrorKind::UnknownName,
            ["mine.yaml:5", "no block `SQQ`"],
        ),
        (("A", "{expression: 2}"), ErrorKind::Syntax, ["mine.yaml:5", "at mine.yaml:4 already"]),
    ] {
        let mut catalog = catalog("mi300x");
        let error = catalog.define(&definitions(&[("A", "{expression: B}"), second])).unwrap_err();
        assert_eq!(error.kind(), kind);
        assert_mentions(error, &parts);
        assert!(catalog.entry("A").is_err());
    }
}

#[test]
fn a_malformed_file_is_refused_with_its_line() {
    for (text, line, cause) in [
        (file(&[("A", "{block: SQ}")]), 4, "`block` and `event`"),
        (file(&[("A", "{block: SQ, event: 4, expression: 1}")]), 4, "either"),
        (file(&[("A", "{block: SQ, event: -4}")]), 4, "an event number"),
        (file(&[("A", "{architecture: [gfx90a], expression: 1}")]), 4, "found `architecture`"),
        (file(&[("A", "{expression: 1}")]).replace("name:", "nmae:"), 4, "no `name`"),
        (file(&[("L2 hits", "{expression: 1}")]), 4, "cannot be a name"),
        (file(&[]).replace(": 1", ": 2"), 2, "schema version 1"),
        ("jobs:\n- pmc: [SQ_WAVES]\n".into(), 1, "`rocprofiler-sdk`"),
    ] {
        let error = Definitions::parse("mine.yaml", text.as_bytes()).unwrap_err();
        assert_mentions(error, &[&format!("mine.yaml:{line}: "), cause]);
    }
}

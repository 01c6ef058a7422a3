//! Runs the examples in `--help` and in the manual, apart from those that need a runtime.

use std::path::Path;

use crate::{BINARY, Run, aqlprofile, data, plain};

/// Runs a line as a shell would, among the sample files, and returns all that it prints.
fn run_in_shell(line: &str) -> String {
    let home = tempfile::tempdir().unwrap();
    let setup = r#"
        set -e -o pipefail
        cp -r "$SAMPLES"/. .
        mkdir -p .local/share/bash-completion/completions .zfunc .config/fish/completions
        aqlprofile() { "$AQLPROFILE" "$@"; }
        exec 2>&1
    "#;
    let mut shell = plain("bash");
    shell.current_dir(&home).env("HOME", home.path());
    shell.env("SAMPLES", data()).env("AQLPROFILE", BINARY);
    shell.arg("-c").arg(format!("{setup}{line}")).text()
}

fn needs_no_runtime(line: &str) -> bool {
    let mut words = line.split_whitespace();
    match (words.next(), words.next()) {
        (Some("aqlprofile"), Some("list" | "plan" | "packets" | "completions")) => true,
        (Some("aqlprofile"), Some("collect")) => words.any(|word| word == "--sim"),
        _ => false,
    }
}

/// Whether the lines are those expected, where `...` stands for any number of them.
fn matches(expected: &[&str], printed: &[&str]) -> bool {
    match expected {
        [] => printed.is_empty(),
        ["...", rest @ ..] => (0..=printed.len()).any(|skipped| matches(rest, &printed[skipped..])),
        [line, rest @ ..] => printed.first() == Some(line) && matches(rest, &printed[1..]),
    }
}

#[test]
fn every_example_in_the_help_works() {
    for command in ["", "list", "plan", "collect", "packets", "completions"] {
        let help = aqlprofile(&format!("{command} --help")).text();
        let (_, section) = help.split_once("Examples:").unwrap();
        let examples: Vec<_> = section.lines().filter(|line| needs_no_runtime(line)).collect();
        assert!(examples.len() >= 3, "{help}");
        examples.into_iter().for_each(|line| drop(run_in_shell(line)));
    }
}

/// A `console` block is a command and what it prints. An `sh` block has commands only.
#[test]
fn every_example_in_the_manual_works_and_prints_what_it_shows() {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../docs/cli.md");
    let manual = std::fs::read_to_string(path).unwrap();
    let (mut transcripts, mut commands) = (0, 0);
    for block in manual.split("```").skip(1).step_by(2) {
        match &block.lines().collect::<Vec<_>>()[..] {
            ["console", prompt, expected @ ..] => {
                let printed = run_in_shell(prompt.strip_prefix("$ ").unwrap());
                let lines: Vec<_> = printed.lines().collect();
                assert!(matches(expected, &lines), "docs/cli.md is stale:\n{prompt}\n{printed}");
                transcripts += 1;
            }
            ["sh", lines @ ..] => {
                for line in lines.iter().filter(|line| needs_no_runtime(line)) {
                    run_in_shell(line);
                    commands += 1;
                }
            }
            _ => {}
        }
    }
    assert!(transcripts > 0 && commands > 0);
}

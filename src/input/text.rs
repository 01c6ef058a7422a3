//! The text format: each `pmc:` line is one pass.

use super::{Builder, Job, KernelFilter};
use crate::catalog::{Result, quoted};

/// The older rocprof's settings, which its files carry even when they are empty.
const OLD_KEYS: [&str; 3] = ["gpu", "range", "kernel"];

pub(super) fn parse(builder: &mut Builder<'_>) -> Result<()> {
    let source = builder.source;
    for (line, number) in source.text.lines().zip(1..) {
        let line = without_comment(line).trim_matches(is_separator);
        let (key, rest) = line.split_once(':').unwrap_or((line, ""));
        let key = key.trim().to_ascii_lowercase();
        if key == "pmc" {
            let Some(group) = builder.group(number, &[(rest, number)])? else {
                builder.warn(number, "this `pmc:` line names no counters".into());
                continue;
            };
            let filter = KernelFilter::default();
            builder.file.jobs.push(Job { groups: vec![group], group_interval: None, filter });
        } else if OLD_KEYS.contains(&&*key) {
            if !rest.trim().is_empty() {
                builder.warn(number, format!("`{key}:` is ignored, as it is by rocprofv3"));
            }
        } else if key.starts_with("pmc") || may_hold_counters(line) {
            let message = format!("expected `pmc:` or `#` at the start of {}", quoted(line));
            return Err(source.fault(Some(number), message));
        } else if !line.is_empty() {
            builder.warn(number, format!("{} is ignored: it is not a `pmc:` line", quoted(line)));
        }
    }
    Ok(())
}

/// Whether the text has a line that only JSON or YAML would have.
pub(super) fn is_structured(text: &str) -> bool {
    let mut lines = text.lines().map(|line| without_comment(line).trim().to_ascii_lowercase());
    lines.any(|line| line.starts_with('{') || line.starts_with("jobs:"))
}

/// The names in a list, whatever separates them. `TCC_HIT [ 3 ]` is one name.
pub(super) fn words(text: &str) -> impl Iterator<Item = &str> {
    let mut rest = text;
    std::iter::from_fn(move || {
        rest = rest.trim_start_matches(is_separator);
        let mut length = rest.find(|char| is_separator(char) || char == '[').unwrap_or(rest.len());
        if rest[length..].trim_start().starts_with('[') {
            length = rest.find(']').map_or(rest.len(), |end| (end + 1).max(length));
        }
        let word;
        (word, rest) = rest.split_at(length);
        (!word.is_empty()).then_some(word)
    })
}

fn without_comment(line: &str) -> &str {
    let line = line.split('#').next().unwrap_or_default();
    line.split("//").next().unwrap_or_default()
}

/// Quotes come from spreadsheets and word processors, and a zero-width space from web pages.
fn is_separator(char: char) -> bool {
    char.is_whitespace() || ",;\"'\u{2018}\u{2019}\u{201c}\u{201d}\u{200b}".contains(char)
}

/// To skip such a line might lose counters, where skipping a title loses nothing.
fn may_hold_counters(line: &str) -> bool {
    words(line).any(|word| word.contains('_') || crate::catalog::is_builtin_metric(word))
}

//! rocprofv3's JSON and YAML: a list of jobs.

use super::source::Source;
use super::tree::{Member, Node, Value};
use super::{Builder, Job, KernelFilter};
use crate::catalog::{Result, quoted};

const KEYS: [&str; 6] = [
    "pmc",
    "pmc_groups",
    "pmc_group_interval",
    "kernel_include_regex",
    "kernel_exclude_regex",
    "kernel_iteration_range",
];

pub(super) fn parse(builder: &mut Builder<'_>) -> Result<()> {
    const EXPECTED: &str = "a `jobs` list, as in rocprofv3's input files";
    let source = builder.source;
    let root = source.tree()?;
    let members = source.members(&root, EXPECTED)?;
    let jobs = source.get(members, "jobs")?;
    let jobs = jobs.ok_or_else(|| source.fault(Some(root.line), format!("expected {EXPECTED}")))?;
    for member in members.iter().filter(|member| member.normal_key() != "jobs") {
        builder
            .warn(member.line, format!("{} is outside any job, and ignored", quoted(&member.key)));
    }
    for node in jobs.items() {
        let members = source.members(node, "a job, with a key such as `pmc`")?;
        warn_of_other_keys(builder, members)?;
        match job(builder, members)? {
            Some(job) => builder.file.jobs.push(job),
            None => builder.warn(node.line, "this job names no counters, and is skipped".into()),
        }
    }
    Ok(())
}

fn job(builder: &mut Builder<'_>, members: &[Member]) -> Result<Option<Job>> {
    let source = builder.source;
    let interval = source.get(members, "pmc_group_interval")?.map(|node| {
        const EXPECTED: &str = "a number of dispatches, from 1";
        let interval = source.text(node, EXPECTED)?.trim().parse().ok().filter(|&count| count > 0);
        interval.ok_or_else(|| source.fault(Some(node.line), format!("expected {EXPECTED}")))
    });
    let interval = interval.transpose()?;
    let (lists, group_interval) =
        match (source.get(members, "pmc")?, source.get(members, "pmc_groups")?) {
            (None, None) => return Ok(None),
            (Some(list), None) => (std::slice::from_ref(list), None),
            (None, Some(lists)) => (lists.items(), interval.or(Some(1))),
            (Some(_), Some(lists)) => {
                return Err(
                    source.fault(Some(lists.line), "a job takes `pmc` or `pmc_groups`, not both")
                );
            }
        };
    let mut groups = Vec::new();
    for list in lists {
        if group_interval.is_some() && !matches!(list.value, Value::List(_)) {
            return Err(source.fault(Some(list.line), "expected a list of counters for each group"));
        }
        let items = list.items().iter().filter(|item| !matches!(item.value, Value::Null));
        let texts = items.map(|item| Ok((source.text(item, "a counter's name")?, item.line)));
        groups.extend(builder.group(list.line, &texts.collect::<Result<Vec<_>>>()?)?);
    }
    if groups.is_empty() {
        return Ok(None);
    }
    Ok(Some(Job { groups, group_interval, filter: filter(source, members)? }))
}

fn filter(source: &Source, members: &[Member]) -> Result<KernelFilter> {
    let at = |node: &Node| source.place(Some(node.line));
    let mut filter = KernelFilter::default();
    if let Some(node) = source.get(members, "kernel_include_regex")? {
        let regex = source.text(node, "a regular expression, in quotes")?;
        filter = filter.including(regex).map_err(|error| error.at(Some(&at(node))))?;
    }
    if let Some(node) = source.get(members, "kernel_exclude_regex")? {
        let regex = source.text(node, "a regular expression, in quotes")?;
        filter = filter.excluding(regex).map_err(|error| error.at(Some(&at(node))))?;
    }
    if let Some(node) = source.get(members, "kernel_iteration_range")? {
        // Without quotes, YAML takes [1, [3-4]] for lists.
        let ranges = node.items().iter().flat_map(Node::items);
        let ranges = ranges.map(|range| source.text(range, "a range such as \"[1-4]\""));
        let text = ranges.collect::<Result<Vec<_>>>()?.join(",");
        filter = filter.with_iterations(&text).map_err(|error| error.at(Some(&at(node))))?;
    }
    Ok(filter)
}

/// rocprofv3 has many options for output and tracing. They pass with a warning, but a slip in
/// one of our keys would change what is measured.
fn warn_of_other_keys(builder: &mut Builder<'_>, members: &[Member]) -> Result<()> {
    let source = builder.source;
    let mut ignored = Vec::new();
    for member in members {
        let key = member.normal_key();
        let edits = |known: &str| strsim::osa_distance(known, &key);
        let similar = KEYS.iter().filter(|known| known.len().abs_diff(key.len()) <= 2);
        match similar.map(|known| (edits(known), known)).min() {
            Some((0, _)) => {}
            Some((edits, known)) if edits <= 1 + known.len() / 16 => {
                let message = format!("unknown key {}; did you mean {known}?", quoted(&member.key));
                return Err(source.fault(Some(member.line), message));
            }
            _ => ignored.push(member),
        }
    }
    if let Some(first) = ignored.first() {
        let keys: Vec<_> = ignored.iter().take(10).map(|member| quoted(&member.key)).collect();
        let more = if ignored.len() > keys.len() { " and more" } else { "" };
        builder.warn(first.line, format!("ignoring {}{more}", keys.join(", ")));
    }
    Ok(())
}

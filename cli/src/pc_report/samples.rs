//! The samples of all processes, added up.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use aqlprofile::input::KernelFilter;
use aqlprofile_tool::pc_sampling::{EXTENSION, Site, Summary};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Origin {
    /// Its name, so that the workers of one program add up.
    pub process: String,
    pub gpu: usize,
    pub site: Site,
}

#[derive(Debug, Default)]
pub struct Samples {
    pub counts: BTreeMap<Origin, u64>,
    pub configs: BTreeSet<String>,
    pub problems: BTreeSet<String>,
    pub lost: u64,
    pub invalid: u64,
}

impl Samples {
    /// Those of the functions whose names pass `filter`.
    pub fn read(directory: &Path, filter: &KernelFilter) -> Result<Self> {
        let mut samples = Self::default();
        for entry in fs::read_dir(directory)
            .with_context(|| format!("cannot read {}", directory.display()))?
        {
            let path = entry?.path();
            if path.extension().is_some_and(|extension| extension == EXTENSION) {
                match Summary::read(&path) {
                    Ok(summary) => samples.add(summary),
                    Err(error) => {
                        _ = samples
                            .problems
                            .insert(format!("cannot read {}: {error}", path.display()))
                    }
                }
            }
        }
        samples.counts.retain(|origin, _| {
            filter.accepts_name(origin.site.function.as_deref().unwrap_or_default())
        });
        if filter.iterations().is_some() && !samples.configs.is_empty() {
            samples.problems.insert("--iterations does not apply to PC samples".into());
        }
        Ok(samples)
    }

    pub fn add(&mut self, summary: Summary) {
        for gpu in summary.gpus {
            self.configs.extend(gpu.config);
            self.problems.extend(
                gpu.problem.map(|text| format!("GPU {} ({}): {text}", gpu.index, gpu.name)),
            );
            self.lost = self.lost.saturating_add(gpu.lost);
            self.invalid = self.invalid.saturating_add(gpu.invalid);
            for (site, count) in gpu.sites {
                let origin = Origin { process: summary.process.clone(), gpu: gpu.index, site };
                *self.counts.entry(origin).or_default() += count;
            }
        }
    }

    pub fn total(&self) -> u64 {
        self.counts.values().sum()
    }

    /// The totals for each value of `key`, largest first.
    pub fn ranked<'a, K: Ord>(&'a self, key: impl Fn(&'a Origin) -> K) -> Vec<(K, u64)> {
        let mut totals = BTreeMap::new();
        for (origin, count) in &self.counts {
            *totals.entry(key(origin)).or_default() += count;
        }
        let mut ranked: Vec<_> = totals.into_iter().collect();
        ranked.sort_by_key(|&(_, total)| std::cmp::Reverse(total));
        ranked
    }
}

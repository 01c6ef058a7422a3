//! Names, planning and evaluation: `cargo bench -p aqlprofile-benches --bench catalog`.
#![allow(missing_docs, reason = "criterion's macros make public functions")]

use std::hint::black_box;

use aqlprofile::catalog::Catalog;
use aqlprofile::metrics::Evaluator;
use aqlprofile::passes::Plan;
use aqlprofile::{Agent, Layout};
use criterion::{Criterion, criterion_group, criterion_main};

/// From an agent to a plan for every counter and metric that it has.
fn whole_catalog(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("plan a whole catalog");
    group.sample_size(20);
    for gpu in ["mi50", "mi100", "mi210", "mi300x", "mi350x", "rx6900xt", "rx7900xtx", "rx9070xt"] {
        let agent = Agent::preset(gpu).unwrap();
        group.bench_function(gpu, |bencher| {
            bencher.iter(|| {
                let catalog = Catalog::new(&agent);
                let metrics = catalog.entries().map(|entry| catalog.resolve(entry.name()).unwrap());
                Plan::new(&agent, metrics).unwrap()
            });
        });
    }
    group.finish();
}

/// From one dispatch's result buffer to its values.
fn one_dispatch(criterion: &mut Criterion) {
    let agent = Agent::preset("mi300x").unwrap();
    let names = ["SQ_WAVES", "VALUBusy", "VALUUtilization", "GPU_UTIL", "L2CacheHit", "WRITE_SIZE"];
    let plan = Plan::new(&agent, Catalog::new(&agent).resolve_all(names).unwrap()).unwrap();
    let [pass] = plan.passes() else { panic!("these metrics fit one pass") };
    let layout = Layout::new(&agent, pass.events()).unwrap();
    let words: Vec<u64> = (1..).take(layout.result_words()).collect();
    let mut evaluator = Evaluator::new(&plan, &[]).unwrap();
    criterion.bench_function("evaluate six metrics on mi300x", |bencher| {
        bencher.iter(|| {
            evaluator.load(0, layout.samples(black_box(&words)).unwrap()).unwrap();
            evaluator.values().filter_map(|row| row.value).sum::<f64>()
        });
    });
}

criterion_group!(benches, whole_catalog, one_dispatch);
criterion_main!(benches);

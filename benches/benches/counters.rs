//! Encoding and decoding through the Rust API.
#![allow(missing_docs, reason = "criterion's macros define undocumented functions")]

use std::hint::black_box;

use aqlprofile::{Layout, Options, Stream};
use aqlprofile_benches::cases;
use criterion::{Criterion, criterion_group, criterion_main};

fn encode(criterion: &mut Criterion) {
    for case in cases() {
        let mut group = criterion.benchmark_group(format!("encode/{}", case.name));
        for (mode, compact) in [("default", false), ("compact", true)] {
            let options = Options::default().compact(compact);
            let lay_out =
                || Layout::with_options(&case.agent, black_box(&case.events), options).unwrap();
            group.bench_function(format!("layout/{mode}"), |bench| bench.iter(lay_out));

            let layout = lay_out();
            let mut commands = vec![0; layout.command_bytes() / 4];
            group.bench_function(format!("streams/{mode}"), |bench| {
                bench.iter(|| {
                    for stream in Stream::ALL {
                        black_box(layout.encode(stream, black_box(0x1000), &mut commands).unwrap());
                    }
                });
            });
        }
    }
}

fn decode(criterion: &mut Criterion) {
    for case in cases() {
        let layout = Layout::new(&case.agent, &case.events).unwrap();
        let words: Vec<u64> = (0..layout.result_words() as u64).collect();
        let mut sums = vec![0; case.events.len()];
        let mut group = criterion.benchmark_group(format!("decode/{}", case.name));
        group.bench_function("samples", |bench| {
            let samples = || layout.samples(black_box(&words)).unwrap();
            bench.iter(|| {
                samples().map(|sample| sample.value + u64::from(sample.event.id)).sum::<u64>()
            });
        });
        group.bench_function("sums", |bench| {
            bench.iter(|| layout.sums(black_box(&words), black_box(&mut sums)).unwrap());
        });
        group.bench_function("plain-sum", |bench| {
            bench.iter(|| black_box(&words).iter().copied().fold(0, u64::wrapping_add));
        });
    }
}

criterion_group!(benches, encode, decode);
criterion_main!(benches);

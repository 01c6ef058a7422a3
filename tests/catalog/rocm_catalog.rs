//! The built-in catalog against ROCm's `counter_defs.yaml`.
//!
//! The file is read and its formulas are worked out here, with none of the library's code for
//! either. Values are plain lists, paired by position.

use std::collections::{BTreeMap, HashMap};
use std::iter::Peekable;

use aqlprofile::catalog::Origin;
use aqlprofile::{Accumulation, Agent, Event, Generation, Target};
use aqlprofile_sim::Workload;

use crate::harness::{catalog, count, plan, run, scattered, shared_inputs};

/// A definition's `block` and `event`, or its `expression`.
type Fields = HashMap<String, String>;

/// By architecture and name. This relies on the file's regular indentation.
fn read_counter_defs() -> HashMap<String, BTreeMap<String, Fields>> {
    let text = std::fs::read_to_string(shared_inputs().join("counter_defs.yaml")).unwrap();
    let mut all: HashMap<_, BTreeMap<_, _>> = HashMap::new();
    for counter in text.split("\n  - name: ").skip(1) {
        let name = counter.lines().next().unwrap().trim();
        for definition in counter.split("\n    - architectures:").skip(1) {
            let definition = definition.replace("\n        ", " ");
            let lines = || definition.lines().map(str::trim).filter(|line| !line.starts_with('#'));
            let fields = lines().filter_map(|line| line.split_once(": "));
            let fields: Fields = fields.map(|(key, value)| (key.into(), value.into())).collect();
            for architecture in lines().filter_map(|line| line.strip_prefix("- ")) {
                all.entry(architecture.to_owned())
                    .or_default()
                    .insert(name.to_owned(), fields.clone());
            }
        }
    }
    all
}

/// The architecture in the file that stands for a target.
fn architecture(target: Target) -> &'static str {
    match (target.name(), target.generation()) {
        ("gfx902" | "gfx909" | "gfx90c", _) => "gfx9",
        ("gfx1011" | "gfx1012" | "gfx1013" | "gfx1033" | "gfx1034" | "gfx1035" | "gfx1036", _) => {
            "gfx10"
        }
        ("gfx1100" | "gfx1101" | "gfx1102", _) => target.name(),
        (_, Generation::Gfx11) => "gfx11",
        (name, _) => name,
    }
}

fn event(fields: &Fields) -> Option<Event> {
    Some(Event::new(fields.get("block")?.parse().unwrap(), fields["event"].parse().unwrap()))
}

struct Oracle<'a> {
    agent: &'a Agent,
    workload: &'a Workload,
    definitions: &'a BTreeMap<String, Fields>,
    counted: HashMap<Event, Vec<f64>>,
}

type Tokens = Peekable<std::vec::IntoIter<String>>;

impl Oracle<'_> {
    fn named(&mut self, name: &str) -> Vec<f64> {
        let topology = self.agent.topology();
        let is_gfx9 = self.agent.target().generation() == Generation::Gfx9;
        let simds = if is_gfx9 { 4 } else { 2 };
        let constant = match name {
            "simd_count" => topology.compute_units * simds,
            "simd_per_cu" => simds,
            "wave_front_size" => 16 * simds,
            "array_count" => topology.shader_engines * topology.arrays_per_engine,
            "simd_arrays_per_engine" => topology.arrays_per_engine,
            _ if name.starts_with(char::is_numeric) => name.parse().unwrap(),
            _ => {
                let definitions = self.definitions;
                let fields = &definitions[name];
                return match event(fields) {
                    Some(event) => self.samples(event),
                    None => self.formula(&fields["expression"]),
                };
            }
        };
        vec![constant.into()]
    }

    fn samples(&mut self, event: Event) -> Vec<f64> {
        let measure = || {
            let instances = 0..self.agent.block(event.block).unwrap().instances();
            let events: Vec<_> = instances.map(|instance| event.at(instance)).collect();
            let results = count(self.agent, &events, self.workload);
            results.samples().map(|sample| sample.value as f64).collect()
        };
        self.counted.entry(event).or_insert_with(measure).clone()
    }

    fn formula(&mut self, text: &str) -> Vec<f64> {
        let spaced = "+-*/(),"
            .chars()
            .fold(text.to_owned(), |text, sign| text.replace(sign, &format!(" {sign} ")));
        let tokens: Vec<_> = spaced.split_whitespace().map(String::from).collect();
        let mut tokens = tokens.into_iter().peekable();
        let values = self.level(&mut tokens, &["+-", "*/"]);
        assert_eq!(tokens.next(), None, "{text}");
        values
    }

    fn level(&mut self, tokens: &mut Tokens, levels: &[&str]) -> Vec<f64> {
        let [signs, tighter @ ..] = levels else { return self.operand(tokens) };
        let mut left = self.level(tokens, tighter);
        while let Some(sign) = tokens.next_if(|token| signs.contains(&**token)) {
            let right = self.level(tokens, tighter);
            let pairs =
                left.iter().cycle().zip(right.iter().cycle()).take(left.len().max(right.len()));
            let apply = |(left, right): (&f64, &f64)| match &*sign {
                "+" => left + right,
                "-" => left - right,
                "*" => left * right,
                _ => left / right,
            };
            left = pairs.map(apply).collect();
        }
        left
    }

    fn operand(&mut self, tokens: &mut Tokens) -> Vec<f64> {
        let values = match &*tokens.next().unwrap() {
            "(" => self.level(tokens, &["+-", "*/"]),
            "reduce" => {
                tokens.next();
                let values = self.level(tokens, &["+-", "*/"]).into_iter();
                let count = values.len() as f64;
                vec![match &*tokens.nth(1).unwrap() {
                    "sum" => values.sum(),
                    "avr" => values.sum::<f64>() / count,
                    "min" => values.reduce(f64::min).unwrap(),
                    _ => values.reduce(f64::max).unwrap(),
                }]
            }
            "accumulate" => {
                let source = event(&self.definitions[&tokens.nth(1).unwrap()]).unwrap();
                let is_high = tokens.nth(1).unwrap() == "HIGH_RES";
                self.samples(source.accumulated(if is_high {
                    Accumulation::HighRes
                } else {
                    Accumulation::LowRes
                }))
            }
            name => return self.named(name),
        };
        assert_eq!(tokens.next().unwrap(), ")");
        values
    }
}

#[test]
#[ignore = "needs AQLPROFILE_SHARED"]
fn shared_counters_have_rocms_block_and_number() {
    let all = read_counter_defs();
    let mut compared = 0;
    for target in Target::all() {
        let (catalog, theirs) = (catalog(target.name()), &all[architecture(target)]);
        for (name, fields) in theirs.iter().filter(|(_, fields)| event(fields).is_some()) {
            let entry = catalog.entry(name).unwrap();
            assert_eq!((entry.name(), entry.event()), (&**name, event(fields)), "{target}");
            compared += 1;
        }
        // Two LDS metrics are listed for gfx942 but not for its earlier steppings.
        let theirs = if target.name().starts_with("gfx94") { &all["gfx942"] } else { theirs };
        let entries = catalog.entries().cloned().chain(catalog.reductions());
        for entry in entries.filter(|entry| entry.origin() == Origin::Rocm) {
            assert!(theirs.contains_key(entry.name()), "ROCm has no {} on {target}", entry.name());
        }
    }
    println!("{compared} counters compared");
    assert!(compared > 2500);
}

#[test]
#[ignore = "needs AQLPROFILE_SHARED"]
fn shared_metrics_have_rocms_value() {
    let all = read_counter_defs();
    let workload = Workload::from_fn(scattered).lasting(4000);
    let mut compared = 0;
    let mut corrected = Vec::new();
    for target in Target::all() {
        let (catalog, definitions) = (catalog(target.name()), &all[architecture(target)]);
        let agent = catalog.agent();
        let mut oracle =
            Oracle { agent, workload: &workload, definitions, counted: HashMap::new() };
        let metrics = definitions.iter().filter(|(_, fields)| event(fields).is_none());
        let names: Vec<_> = metrics.map(|(name, _)| name).collect();
        for row in run(&plan(&catalog, &names), &[], &workload).values() {
            let name = row.metric.name();
            // Like rocprofv3, add up what a formula leaves unreduced.
            let theirs: f64 = oracle.named(name).iter().sum();
            let is_same = row
                .value
                .map_or(!theirs.is_finite(), |ours| (ours - theirs).abs() <= theirs.abs() * 1e-12);
            if !is_same {
                corrected.push(format!("{name} on {target}"));
            }
            compared += 1;
        }
    }
    println!("{compared} metrics compared");
    assert_eq!(corrected, ["FETCH_SIZE on gfx1200", "FETCH_SIZE on gfx1201"]);
    assert!(compared > 2000);
}

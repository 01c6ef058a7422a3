//! Event sources, as sysfs describes them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::{Error, Registered};
use crate::System;
use crate::lease::{LeaseError, SlotPool};
use crate::system::parse_number;
use crate::topology::NODES;

const SOURCES: &str = "/sys/bus/event_source/devices";

/// Two banks of four counters, as on Zen processors. Current kernels publish no figure.
const DEFAULT_SLOTS: u32 = 8;

/// The words of `perf_event_attr` that select an event.
const CONFIG_WORDS: [&str; 3] = ["config", "config1", "config2"];
pub(super) type Config = [u64; CONFIG_WORDS.len()];

/// A unit that the kernel counts on, such as one IOMMU.
#[derive(Clone, Debug)]
pub struct EventSource {
    pub(super) system: System,
    pub(super) source_type: u32,
    /// The CPU through which a machine-wide source is read.
    pub(super) cpu: Option<i32>,
    name: String,
    slots: u32,
    /// Each event's terms, such as `csource=0x05`.
    events: BTreeMap<String, String>,
    /// Each field's place, such as `config:0-7`.
    formats: BTreeMap<String, String>,
}

impl System {
    /// Every AMD IOMMU that has counters.
    pub fn iommu_event_sources(&self) -> Result<Vec<EventSource>, Error> {
        // `amd_iommu_N`, or plain `amd_iommu` before Linux 4.12.
        let names = self.list(SOURCES).unwrap_or_default();
        let slots = self.published_iommu_slots().unwrap_or(DEFAULT_SLOTS);
        (names.iter().filter(|name| name.starts_with("amd_iommu")))
            .map(|name| Ok(self.event_source(name)?.with_slots(slots)))
            .collect()
    }

    /// Any event source, by its name under `/sys/bus/event_source/devices`.
    ///
    /// One with a `cpumask` counts the whole machine. Any other counts the user-mode work of the
    /// thread that acquires it.
    pub fn event_source(&self, name: &str) -> Result<EventSource, Error> {
        let folder = Path::new(SOURCES).join(name);
        let bad = |file, reason: String| Error::Description {
            path: self.path(folder.join(file)),
            reason,
        };
        let number =
            self.read(folder.join("type")).map_err(|error| bad("type", error.to_string()))?;
        let first_cpu = |mask: String| {
            let first = mask.split([',', '-']).next().unwrap_or_default();
            first.parse().map_err(|_| bad("cpumask", format!("{mask:?} is not a list of CPUs")))
        };
        Ok(EventSource {
            system: self.clone(),
            source_type: number
                .parse()
                .map_err(|_| bad("type", format!("{number:?} is not a number")))?,
            cpu: self.read(folder.join("cpumask")).ok().map(first_cpu).transpose()?,
            name: name.to_owned(),
            slots: DEFAULT_SLOTS,
            events: self.attributes(folder.join("events")),
            formats: self.attributes(folder.join("format")),
        })
    }

    fn published_iommu_slots(&self) -> Option<u32> {
        self.list_numbered(NODES).ok()?.into_iter().find_map(|node| {
            let text = self.read(format!("{NODES}/{node}/perf/iommu/max_concurrent")).ok()?;
            text.parse().ok().filter(|&slots| slots > 0)
        })
    }

    /// The files of a folder, less those like `EVENT.unit` that only annotate another.
    fn attributes(&self, folder: PathBuf) -> BTreeMap<String, String> {
        let names = self.list(&folder).unwrap_or_default().into_iter();
        (names.filter(|name| !name.contains('.')))
            .filter_map(|name| self.read(folder.join(&name)).ok().map(|text| (name, text)))
            .collect()
    }
}

impl EventSource {
    /// Its name in sysfs, such as `amd_iommu_0`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The names of its events, sorted.
    pub fn events(&self) -> impl Iterator<Item = &str> {
        self.events.keys().map(String::as_str)
    }

    /// How many events all processes together can count at once: the driver's `max_concurrent`
    /// where it publishes one, and otherwise 8.
    pub fn slots(&self) -> u32 {
        self.slots
    }

    /// Sets the number of slots, for hardware that is known to have another.
    #[must_use]
    pub fn with_slots(self, slots: u32) -> Self {
        Self { slots: slots.min(SlotPool::MAX_SLOTS), ..self }
    }

    /// Checks a set of events without touching the hardware.
    ///
    /// An event is written as for `perf`: a name, fields, or both, as in
    /// `mem_trans_total,devid=0x300,devid_mask=0xffff`.
    pub fn register(
        &self,
        events: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Result<Registered, Error> {
        let encode = |event: &str| match self.encode(event) {
            Ok(config) => Ok((event.to_owned(), config)),
            Err(reason) => Err(Error::BadEvent { event: event.to_owned(), reason }),
        };
        let events: Vec<_> =
            events.into_iter().map(|event| encode(event.as_ref())).collect::<Result<_, _>>()?;
        let wanted = events.len().try_into().unwrap_or(u32::MAX);
        if wanted > self.slots {
            let resource = self.name.clone();
            return Err(LeaseError::TooMany { resource, wanted, limit: self.slots }.into());
        }
        Ok(Registered { source: self.clone(), events })
    }

    pub(super) fn pool(&self) -> SlotPool {
        SlotPool::new(&self.name, self.system.path(SOURCES).join(&self.name), self.slots)
    }

    fn encode(&self, event: &str) -> Result<Config, String> {
        let mut config = Config::default();
        for term in event.split(',').map(str::trim) {
            let terms = self.events.get(term).map_or(term, String::as_str);
            for term in terms.split(',') {
                self.set_field(&mut config, term)?;
            }
        }
        Ok(config)
    }

    fn set_field(&self, config: &mut Config, term: &str) -> Result<(), String> {
        let (name, text) = term.split_once('=').unwrap_or((term, "1"));
        let (name, text) = (name.trim(), text.trim());
        let (word, mask) = match (self.formats.get(name), config_word(name)) {
            (Some(format), _) => parse_format(format)
                .ok_or_else(|| format!("the kernel's format {format:?} for `{name}` is unknown"))?,
            (None, Some(word)) => (word, u64::MAX),
            (None, None) => return Err(format!("{} has no event or field `{name}`", self.name)),
        };
        let value = parse_number(text).ok_or_else(|| format!("`{text}` is not a number"))?;
        let bits = deposit(value, mask).ok_or_else(|| {
            format!("{text} does not fit the {} bits of `{name}`", mask.count_ones())
        })?;
        config[word] = config[word] & !mask | bits;
        Ok(())
    }
}

fn config_word(name: &str) -> Option<usize> {
    CONFIG_WORDS.iter().position(|&word| word == name)
}

/// `config1:0-7,32` as a word's index and a mask.
fn parse_format(format: &str) -> Option<(usize, u64)> {
    let (word, ranges) = format.split_once(':')?;
    let mut mask = 0;
    for range in ranges.split(',') {
        let (low, high) = range.split_once('-').unwrap_or((range, range));
        let (low, high): (u32, u32) = (low.parse().ok()?, high.parse().ok()?);
        if low > high || high >= u64::BITS {
            return None;
        }
        mask |= u64::MAX >> (u64::BITS - 1 - (high - low)) << low;
    }
    Some((config_word(word)?, mask))
}

/// Spreads `value` over the set bits of `mask`, if it fits.
fn deposit(mut value: u64, mask: u64) -> Option<u64> {
    let mut bits = 0;
    for position in (0..u64::BITS).filter(|position| mask >> position & 1 == 1) {
        bits |= (value & 1) << position;
        value >>= 1;
    }
    (value == 0).then_some(bits)
}

//! Ways to sample, and choosing among them.

use std::fmt;
use std::str::FromStr;

use super::Error;

/// How a sample is taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Method {
    /// The driver interrupts a wave on a timer.
    HostTrap,
    /// The hardware snapshots a wave, and says what it was issuing or waiting for.
    Stochastic,
}

/// What an interval counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Unit {
    /// Microseconds.
    Microseconds,
    /// Cycles of the graphics clock.
    Cycles,
    /// Instructions issued.
    Instructions,
}

impl Unit {
    /// The unit with this number, on which the driver and the HSA runtime agree.
    pub fn from_number(number: u32) -> Option<Self> {
        [Self::Microseconds, Self::Cycles, Self::Instructions].get(number as usize).copied()
    }

    /// Its number for the driver and the HSA runtime.
    pub fn number(self) -> u32 {
        self as u32
    }

    /// About two thousand samples a second from each sampler.
    fn default_interval(self) -> u64 {
        match self {
            Self::Microseconds => 1 << 9,
            Self::Cycles | Self::Instructions => 1 << 20,
        }
    }
}

/// One way in which a GPU can sample.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Capability {
    /// How.
    pub method: Method,
    /// What its interval counts.
    pub unit: Unit,
    /// The shortest interval.
    pub min_interval: u64,
    /// The longest interval.
    pub max_interval: u64,
    /// Whether the interval must be a power of two.
    pub power_of_two: bool,
}

impl Capability {
    /// From the fields that the driver and the HSA runtime report. Flag 1 asks for a power of two.
    pub fn new(
        method: Method,
        unit: Unit,
        min_interval: u64,
        max_interval: u64,
        flags: u64,
    ) -> Self {
        Self { method, unit, min_interval, max_interval, power_of_two: flags & 1 != 0 }
    }

    /// This way of sampling at `interval`, if that is allowed.
    pub fn at(&self, interval: u64) -> Result<Config, Error> {
        let in_range = (self.min_interval.max(1)..=self.max_interval).contains(&interval);
        if !in_range || (self.power_of_two && !interval.is_power_of_two()) {
            return Err(Error::BadInterval { interval, allowed: *self });
        }
        Ok(Config { method: self.method, unit: self.unit, interval })
    }

    fn default_interval(&self) -> u64 {
        let nearest = self.unit.default_interval().max(self.min_interval).min(self.max_interval);
        if !self.power_of_two {
            return nearest;
        }
        let above = nearest.checked_next_power_of_two().filter(|&above| above <= self.max_interval);
        above.unwrap_or(1 << nearest.max(1).ilog2())
    }
}

/// Settings that a [`Capability`] allows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Config {
    /// How to sample.
    pub method: Method,
    /// What the interval counts.
    pub unit: Unit,
    /// The distance between samples.
    pub interval: u64,
}

/// What a user asks for. The default leaves everything to the GPU.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Request {
    /// How to sample. By default host-trap, which every GPU that samples has.
    pub method: Option<Method>,
    /// The distance between samples, in the method's unit.
    pub interval: Option<u64>,
}

impl Request {
    /// A request for this method and interval, where they are given.
    pub fn new(method: Option<Method>, interval: Option<u64>) -> Self {
        Self { method, interval }
    }

    /// The settings that meet this request on a GPU with these capabilities.
    pub fn resolve(&self, capabilities: &[Capability]) -> Result<Config, Error> {
        let method = self.method.unwrap_or(Method::HostTrap);
        let matching = capabilities.iter().find(|capability| capability.method == method);
        let capability = match (matching, capabilities.first()) {
            (Some(capability), _) => capability,
            (None, Some(first)) if self.method.is_none() => first,
            (None, Some(_)) => {
                return Err(Error::NotOffered { method, offered: capabilities.to_vec() });
            }
            (None, None) => return Err(Error::Unsupported),
        };
        capability.at(self.interval.unwrap_or_else(|| capability.default_interval()))
    }
}

impl FromStr for Method {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        match text.to_ascii_lowercase().replace(['-', '_'], "").as_str() {
            "hosttrap" => Ok(Self::HostTrap),
            "stochastic" => Ok(Self::Stochastic),
            _ => Err(Error::UnknownMethod(text.to_owned())),
        }
    }
}

impl fmt::Display for Method {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::HostTrap => "host-trap",
            Self::Stochastic => "stochastic",
        })
    }
}

impl fmt::Display for Unit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Microseconds => "microseconds",
            Self::Cycles => "cycles",
            Self::Instructions => "instructions",
        })
    }
}

impl fmt::Display for Capability {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { method, unit, min_interval, max_interval, power_of_two } = self;
        match *max_interval {
            u64::MAX => write!(f, "{method} every {min_interval} or more {unit}")?,
            _ => write!(f, "{method} every {min_interval} to {max_interval} {unit}")?,
        }
        f.write_str(if *power_of_two { " (a power of two)" } else { "" })
    }
}

impl fmt::Display for Config {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} every {} {}", self.method, self.interval, self.unit)
    }
}

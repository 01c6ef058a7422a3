//! GPU architectures, by their compiler target names.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::str::FromStr;

use aqlprofile_gfx_tables::{Chip, Generation};

use crate::Error;

/// A supported GPU architecture, such as `gfx942`.
#[derive(Clone, Copy)]
pub struct Target {
    name: &'static str,
    chip: &'static Chip,
}

impl Target {
    /// Every supported target, oldest first.
    pub fn all() -> impl Iterator<Item = Target> {
        let of_chip =
            |chip: &'static Chip| chip.targets.iter().map(move |name| Self { name, chip });
        let mut targets: Vec<Self> = Chip::all().iter().flat_map(of_chip).collect();
        targets.sort_by_key(|target| (target.generation(), target.name));
        targets.into_iter()
    }

    /// Its name, without feature suffixes.
    pub fn name(self) -> &'static str {
        self.name
    }

    /// Its GFX generation.
    pub fn generation(self) -> Generation {
        self.chip.generation
    }

    pub(crate) fn chip(self) -> &'static Chip {
        self.chip
    }

    pub(crate) fn list() -> String {
        Self::all().map(Self::name).collect::<Vec<_>>().join(", ")
    }
}

impl FromStr for Target {
    type Err = Error;

    /// Takes a name in any letter case, and ignores suffixes as in `gfx90a:sramecc+:xnack-`.
    fn from_str(name: &str) -> Result<Self, Error> {
        let bare = name.split(':').next().unwrap_or(name);
        let found = Self::all().find(|target| target.name.eq_ignore_ascii_case(bare));
        found.ok_or_else(|| Error::UnknownTarget { name: name.to_owned() })
    }
}

impl PartialEq for Target {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Eq for Target {}

impl Hash for Target {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name)
    }
}

impl fmt::Debug for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name)
    }
}

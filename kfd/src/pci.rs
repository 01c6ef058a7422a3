//! PCI addresses.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

const FUNCTION_BITS: u32 = 0x7;

/// Where an agent sits on the PCI bus, written `0000:03:00.0`.
///
/// The driver gives each partition of a GPU an address of its own, by putting the partition's
/// number in place of the function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PciAddress {
    domain: u32,
    location: u32,
}

impl PciAddress {
    /// From a domain and `bus << 8 | device << 3 | function`, which the driver calls
    /// `location_id` and the HSA runtime `BDFID`.
    pub const fn new(domain: u32, location: u32) -> Self {
        Self { domain, location }
    }

    /// The PCI domain.
    pub const fn domain(self) -> u32 {
        self.domain
    }

    /// `bus << 8 | device << 3 | function`.
    pub const fn location(self) -> u32 {
        self.location
    }

    /// Callers that have no address pass zeros, which is the host bridge and never a GPU.
    pub(crate) fn is_unknown(self) -> bool {
        self == Self::new(0, 0)
    }

    pub(crate) fn function(self) -> u32 {
        self.location & FUNCTION_BITS
    }

    pub(crate) fn first_function(self) -> Self {
        Self::new(self.domain, self.location & !FUNCTION_BITS)
    }

    pub(crate) fn sysfs_folder(self) -> PathBuf {
        format!("/sys/bus/pci/devices/{self}").into()
    }
}

impl fmt::Display for PciAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (bus, device) = (self.location >> 8, self.location >> 3 & 0x1f);
        write!(f, "{:04x}:{bus:02x}:{device:02x}.{}", self.domain, self.function())
    }
}

/// Text that is not a PCI address.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{0}` is not a PCI address such as 0000:03:00.0")]
pub struct ParsePciAddressError(String);

impl FromStr for PciAddress {
    type Err = ParsePciAddressError;

    /// The domain may be left out, as `lspci` does.
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let hex = |digits, max| u32::from_str_radix(digits, 16).ok().filter(|&value| value <= max);
        let parse = || {
            let (rest, function) = text.trim().rsplit_once('.')?;
            let (rest, device) = rest.rsplit_once(':')?;
            let (domain, bus) = rest.split_once(':').unwrap_or(("0", rest));
            let location = hex(bus, 0xff)? << 8 | hex(device, 0x1f)? << 3 | hex(function, 7)?;
            Some(Self::new(hex(domain, u32::MAX)?, location))
        };
        parse().ok_or_else(|| ParsePciAddressError(text.to_owned()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_what_it_prints() {
        let address = PciAddress::new(0x1_0002, 0xc1fb);
        assert_eq!(address.to_string(), "10002:c1:1f.3");
        assert_eq!("10002:c1:1f.3".parse(), Ok(address));
        assert_eq!("03:00.0".parse(), Ok(PciAddress::new(0, 0x300)));
    }

    #[test]
    fn refuses_fields_that_do_not_fit() {
        for text in ["", "3", "100:00.0", "03:20.0", "03:00.8", "0:0:03:00.0", "gg:00.0"] {
            assert!(text.parse::<PciAddress>().is_err(), "{text}");
        }
    }
}

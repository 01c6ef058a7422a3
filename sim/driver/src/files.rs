//! The part of the filesystem that the driver replaces, held in memory.

use std::collections::BTreeMap;

use crate::device::{Device, PCI_DOMAIN};
use crate::topology;

const KFD: &str = "/sys/devices/virtual/kfd/kfd";
const PCI_DEVICES: &str = "/sys/bus/pci/devices/";

/// Whatever is at or under these paths is ours or absent: the real devices are out of reach.
const REPLACED: [&str; 7] = [
    "/dev/kfd",
    "/dev/dri",
    "/dev/accel",
    "/sys/devices/virtual/kfd",
    "/sys/class/kfd",
    "/sys/class/drm",
    "/sys/class/accel",
];

/// A device file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DeviceFile {
    Kfd,
    /// The render node of the GPU with this index.
    Render(usize),
}

#[derive(Debug, PartialEq, Eq)]
pub enum Entry {
    Folder,
    Text(String),
    Device(DeviceFile),
}

/// The plain form of `path`, if the driver answers for it. Other paths cost no allocation, as a
/// memory allocator may be what is opening them.
pub fn claim(path: &[u8]) -> Option<String> {
    let path = std::str::from_utf8(path).ok().filter(|path| path.starts_with('/'))?;
    let parts = || path.split('/').filter(|part| !matches!(*part, "" | "."));
    let below = |root: &str| {
        let mut parts = parts();
        root.split('/')
            .filter(|part| !part.is_empty())
            .all(|part| parts.next() == Some(part))
            .then_some(parts)
    };
    let is_our_pci_device = below(PCI_DEVICES)
        .and_then(|mut rest| rest.next()?.split_once(':'))
        .is_some_and(|(domain, _)| u32::from_str_radix(domain, 16) == Ok(PCI_DOMAIN));
    (is_our_pci_device || REPLACED.iter().any(|root| below(root).is_some()))
        .then(|| parts().flat_map(|part| ["/", part]).collect())
}

#[derive(Default)]
pub struct Files(BTreeMap<String, Entry>);

impl Files {
    pub fn new(devices: &[Device]) -> Self {
        let mut files = Self::default();
        files.add("/dev/kfd".to_owned(), Entry::Device(DeviceFile::Kfd));
        for (name, text) in topology::files(devices) {
            files.add(format!("/sys/class/kfd/kfd/topology/{name}"), Entry::Text(text.clone()));
            files.add(format!("{KFD}/topology/{name}"), Entry::Text(text));
        }
        files.add(format!("{KFD}/proc"), Entry::Folder);
        for device in devices {
            let node = format!("renderD{}", device.render_minor());
            files.add(format!("/dev/dri/{node}"), Entry::Device(DeviceFile::Render(device.index)));
            let by_address = format!("{PCI_DEVICES}{}", device.pci_address());
            for folder in [by_address, format!("/sys/class/drm/{node}/device")] {
                // The level at which the counters' clock is not gated.
                let level = Entry::Text("profile_standard\n".to_owned());
                files.add(format!("{folder}/power_dpm_force_performance_level"), level);
            }
        }
        files
    }

    fn add(&mut self, path: String, entry: Entry) {
        for (end, _) in path.match_indices('/').skip(1) {
            self.0.entry(path[..end].to_owned()).or_insert(Entry::Folder);
        }
        self.0.insert(path, entry);
    }

    pub fn get(&self, path: &str) -> Option<&Entry> {
        self.0.get(path)
    }

    /// The names and entries directly inside `folder`.
    pub fn list(&self, folder: &str) -> impl Iterator<Item = (&str, &Entry)> {
        self.0.iter().filter_map(move |(path, entry)| {
            let (parent, name) = path.rsplit_once('/')?;
            (parent == folder).then_some((name, entry))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gpu_paths_are_claimed_and_their_neighbours_are_not() {
        assert_eq!(claim(b"//dev/./dri/card0/").as_deref(), Some("/dev/dri/card0"));
        for path in ["/dev/kfd", "/dev/accel/accel0", "/sys/bus/pci/devices/5151:01:00.0/x"] {
            assert_eq!(claim(path.as_bytes()).as_deref(), Some(path));
        }
        for path in ["/dev/kfd2", "/dev", "dev/kfd", "", "/sys/bus/pci/devices/0000:03:00.0"] {
            assert_eq!(claim(path.as_bytes()), None, "{path}");
        }
    }

    #[test]
    fn only_the_software_gpus_have_nodes() {
        let files = Files::new(&crate::device::parse("mi210,gfx1030").unwrap());
        let names = |folder| files.list(folder).map(|(name, _)| name).collect::<Vec<_>>();
        assert_eq!(names("/dev/dri"), ["renderD128", "renderD129"]);
        assert_eq!(names("/sys/devices/virtual/kfd/kfd/topology/nodes"), ["0", "1", "2"]);
        assert_eq!(files.get("/dev/accel/accel0"), None);
    }
}

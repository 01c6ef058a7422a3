use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

use crate::{Error, Result};

/// Where the runtime says that a code object came from.
///
/// ```
/// use aqlprofile_hsa::Uri;
///
/// let uri = Uri::parse("file:///opt/my%20app#offset=0x1000&size=4096")?;
/// assert_eq!(uri, Uri::File { path: "/opt/my app".into(), offset: 4096, size: Some(4096) });
/// # Ok::<(), aqlprofile_hsa::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Uri {
    /// `file://PATH[#offset=N&size=N]`
    File {
        /// The file, which is often a program or library that embeds the code object.
        path: PathBuf,
        /// Where the code object starts in it.
        offset: u64,
        /// Its size, unless it reaches to the end.
        size: Option<u64>,
    },
    /// `memory://PID#offset=N&size=N`
    Memory {
        /// The process that loaded it.
        pid: u32,
        /// Where it was in that process.
        address: u64,
        /// Its size.
        size: u64,
    },
}

impl Uri {
    /// Parses a URI. `?` may stand for `#`, and numbers are written as in C.
    pub fn parse(uri: &str) -> Result<Self> {
        Self::try_parse(uri).map_err(|reason| Error::BadUri { uri: uri.into(), reason })
    }

    fn try_parse(uri: &str) -> Result<Self, &'static str> {
        let (scheme, rest) = uri.split_once("://").ok_or("it has no scheme")?;
        let (place, range) = rest.split_once(['#', '?']).unwrap_or((rest, ""));
        let (mut offset, mut size) = (None, None);
        for parameter in range.split('&').filter(|parameter| !parameter.is_empty()) {
            match parameter.split_once('=').ok_or("a parameter has no value")? {
                ("offset", value) => offset = Some(number(value)?),
                ("size", value) => size = Some(number(value)?),
                _ => {}
            }
        }
        match scheme.to_ascii_lowercase().as_str() {
            "file" if place.is_empty() => Err("it has no path"),
            "file" => Ok(Self::File { path: unescape(place)?, offset: offset.unwrap_or(0), size }),
            "memory" => Ok(Self::Memory {
                pid: place.parse().map_err(|_| "its process id is not a number")?,
                address: offset.ok_or("it has no offset")?,
                size: size.ok_or("it has no size")?,
            }),
            _ => Err("its scheme is neither file nor memory"),
        }
    }

    /// Reads the ELF file. Memory can be read only by the process that loaded it, and memory that
    /// has since been unmapped gives an error, not a fault.
    pub fn read(&self) -> io::Result<Vec<u8>> {
        let (mut file, offset, size) = match *self {
            // Opening a pipe or reading a device might never end.
            Self::File { ref path, .. } if !fs::metadata(path)?.is_file() => {
                return Err(io::Error::other("not a regular file"));
            }
            Self::File { ref path, offset, size } => (File::open(path)?, offset, size),
            Self::Memory { pid, .. } if pid != std::process::id() => {
                return Err(io::Error::other("it is in the memory of another process"));
            }
            Self::Memory { address, size, .. } => {
                (File::open("/proc/self/mem")?, address, Some(size))
            }
        };
        file.seek(SeekFrom::Start(offset))?;
        let mut bytes = Vec::new();
        file.take(size.unwrap_or(u64::MAX)).read_to_end(&mut bytes)?;
        if size.is_some_and(|size| size != bytes.len() as u64) || !bytes.starts_with(b"\x7fELF") {
            return Err(io::Error::new(io::ErrorKind::InvalidData, "no whole ELF file is there"));
        }
        Ok(bytes)
    }
}

fn number(text: &str) -> Result<u64, &'static str> {
    let (digits, radix) = match text.as_bytes() {
        [b'0', b'x' | b'X', ..] => (&text[2..], 16),
        [b'0', ..] => (text, 8),
        _ => (text, 10),
    };
    u64::from_str_radix(digits, radix).map_err(|_| "an offset or size is not a 64-bit number")
}

fn unescape(text: &str) -> Result<PathBuf, &'static str> {
    let mut path = Vec::with_capacity(text.len());
    let mut bytes = text.bytes();
    while let Some(byte) = bytes.next() {
        let mut digit = || {
            let digit = bytes.next().and_then(|digit| char::from(digit).to_digit(16));
            digit.map(|digit| digit as u8).ok_or("a % is not followed by two hexadecimal digits")
        };
        path.push(if byte == b'%' { digit()? << 4 | digit()? } else { byte });
    }
    Ok(OsString::from_vec(path).into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_written_form_parses() {
        let file = |offset, size| Uri::File { path: "/a b/k.so".into(), offset, size };
        for (text, expected) in [
            ("file:///a%20b/k.so", file(0, None)),
            ("file:///a%20b/k.so#offset=8192&size=0x10", file(8192, Some(16))),
            ("FILE:///a%20b%2fk.so?size=010&offset=0", file(0, Some(8))),
            ("memory://7#offset=0X7f00&size=9", Uri::Memory { pid: 7, address: 0x7f00, size: 9 }),
        ] {
            assert_eq!(Uri::parse(text).unwrap(), expected);
        }
    }

    #[test]
    fn faults_are_named() {
        for (text, reason) in [
            ("/a/k.so", "no scheme"),
            ("ftp://a", "neither file nor memory"),
            ("file://", "no path"),
            ("file:///a%2", "two hexadecimal digits"),
            ("file:///a#offset", "no value"),
            ("file:///a#size=99999999999999999999", "64-bit"),
            ("file:///a#size=08", "64-bit"),
            ("memory://me#offset=1&size=1", "process id"),
            ("memory://1#offset=1", "no size"),
        ] {
            let error = Uri::parse(text).unwrap_err().to_string();
            assert!(error.contains(reason), "{error}");
        }
    }

    #[test]
    fn an_embedded_file_is_cut_out() {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, b"host\x7fELFcode more").unwrap();
        let read = |offset, size| Uri::File { path: file.path().into(), offset, size }.read();
        assert_eq!(read(4, Some(8)).unwrap(), b"\x7fELFcode");
        assert_eq!(read(4, None).unwrap(), b"\x7fELFcode more");
        assert!(read(0, None).is_err());
        assert!(read(4, Some(u64::MAX)).is_err());
    }

    #[test]
    fn memory_is_read_without_trusting_the_address() {
        let (elf, pid) = (b"\x7fELFcode".to_vec(), std::process::id());
        let read = |pid, address| Uri::Memory { pid, address, size: 8 }.read();
        assert_eq!(read(pid, elf.as_ptr() as u64).unwrap(), elf);
        assert!(read(pid, 8).is_err());
        assert!(read(pid + 1, elf.as_ptr() as u64).is_err());
    }

    proptest::proptest! {
        #[test]
        fn no_text_panics(text in "(file|memory)://[%0-9a-fé/]{0,8}[#?]?(offset=|size=|0x|é|&|[0-9]){0,8}") {
            if let Err(error) = Uri::parse(&text) {
                proptest::prop_assert!(error.to_string().contains(&text));
            }
        }
    }
}

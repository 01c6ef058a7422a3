//! Devices whose ioctls a closure answers. Fields are reached by their documented byte offsets,
//! not through the crate's own structures.

use std::io;
use std::path::Path;
use std::sync::Arc;

use aqlprofile_kfd::{DeviceFile, SystemCalls};

pub const GET_VERSION: u32 = 0x8008_4B01;

pub struct Call<'a> {
    /// The device's file name, such as `kfd`.
    pub device: &'a str,
    pub request: u32,
    pub arguments: &'a mut [u8],
    pub pointee: &'a mut [u8],
}

impl Call<'_> {
    pub fn get(&self, offset: usize) -> u32 {
        u32::from_ne_bytes(self.arguments[offset..offset + 4].try_into().unwrap())
    }

    pub fn set(&mut self, offset: usize, value: u32) {
        put(self.arguments, offset, value.to_ne_bytes());
    }
}

pub fn put<const N: usize>(bytes: &mut [u8], offset: usize, value: [u8; N]) {
    bytes[offset..offset + N].copy_from_slice(&value);
}

/// The error is an `errno`.
type Answer = Arc<dyn Fn(Call<'_>) -> Result<(), i32> + Send + Sync>;

pub struct FakeDriver {
    answer: Answer,
    refusal: Option<(&'static str, i32)>,
}

impl FakeDriver {
    pub fn new(answer: impl Fn(Call<'_>) -> Result<(), i32> + Send + Sync + 'static) -> Self {
        Self { answer: Arc::new(answer), refusal: None }
    }

    /// A driver that fails to open one device.
    pub fn refusing(device: &'static str, errno: i32) -> Self {
        Self { refusal: Some((device, errno)), ..Self::new(|_| Err(libc::ENOTTY)) }
    }
}

impl SystemCalls for FakeDriver {
    fn open_device(&self, path: &Path) -> io::Result<Box<dyn DeviceFile>> {
        let name = path.file_name().unwrap().to_str().unwrap().to_owned();
        match self.refusal {
            Some((device, errno)) if device == name => Err(io::Error::from_raw_os_error(errno)),
            _ => Ok(Box::new(FakeFile(name, self.answer.clone()))),
        }
    }
}

struct FakeFile(String, Answer);

impl DeviceFile for FakeFile {
    fn ioctl(&self, request: u32, arguments: &mut [u8], pointee: &mut [u8]) -> io::Result<()> {
        assert_eq!(arguments.len(), (request >> 16 & 0x3fff) as usize, "size of {request:#x}");
        self.1(Call { device: &self.0, request, arguments, pointee })
            .map_err(io::Error::from_raw_os_error)
    }
}

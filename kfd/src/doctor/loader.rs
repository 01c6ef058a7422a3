//! The GNU dynamic loader's search, followed without loading anything.

use std::ffi::{CStr, OsStr};
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};
use std::{env, fs};

use object::NativeEndian;
use object::elf::{DT_RPATH, DT_RUNPATH, DT_SONAME, DynamicTag};
use object::read::elf::ElfFile64;
use zerocopy::FromBytes;

use crate::System;

const FILE_LIMIT: u64 = 256 << 20;
const CACHE_MAGIC: &[u8] = b"glibc-ld.so.cache1.1";

/// The environment variables that decide which libraries a program gets.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct LoaderEnvironment {
    /// `LD_PRELOAD`.
    pub preload: Vec<PathBuf>,
    /// `LD_LIBRARY_PATH`.
    pub library_path: Vec<PathBuf>,
    /// `ROCM_PATH`.
    pub rocm_path: Option<PathBuf>,
    /// `AQLPROFILE_HSA_RUNTIME`.
    pub runtime: Option<PathBuf>,
}

impl LoaderEnvironment {
    /// This process's variables.
    pub fn of_this_process() -> Self {
        let variable = |name| env::var_os(name).filter(|value| !value.is_empty());
        let list =
            |name, separators| split(variable(name).unwrap_or_default().as_bytes(), separators);
        Self {
            preload: list("LD_PRELOAD", b": "),
            library_path: list("LD_LIBRARY_PATH", b":;"),
            rocm_path: variable("ROCM_PATH").map(PathBuf::from),
            runtime: variable("AQLPROFILE_HSA_RUNTIME").map(PathBuf::from),
        }
    }
}

/// The folders that a library names for its own dependencies.
#[derive(Default)]
pub(super) struct SearchPaths {
    rpath: Vec<PathBuf>,
    runpath: Vec<PathBuf>,
}

pub(super) struct Loader<'a> {
    system: &'a System,
    environment: &'a LoaderEnvironment,
    cache: Vec<u8>,
}

impl<'a> Loader<'a> {
    pub fn new(system: &'a System, environment: &'a LoaderEnvironment) -> Self {
        let cache = system.read_bytes("/etc/ld.so.cache", FILE_LIMIT).unwrap_or_default();
        Self { system, environment, cache }
    }

    /// The file that `name` leads to when a library with `own` paths asks for it, and why.
    pub fn find(&self, name: &str, own: &SearchPaths) -> Option<(PathBuf, &'static str)> {
        let within = |folders: &[PathBuf]| folders.iter().map(|folder| folder.join(name)).collect();
        let multiarch = format!("{}-linux-gnu", env::consts::ARCH);
        let standard = [
            Path::new("/lib").join(&multiarch),
            Path::new("/usr/lib").join(&multiarch),
            "/lib64".into(),
            "/usr/lib64".into(),
            "/lib".into(),
            "/usr/lib".into(),
        ];
        let preloaded = self.environment.preload.iter().filter(|path| {
            dynamic_string(&self.contents(path), DT_SONAME)
                .is_some_and(|soname| soname == name.as_bytes())
        });
        let steps: [(_, Vec<PathBuf>); 6] = [
            ("LD_PRELOAD", preloaded.cloned().collect()),
            ("the runtime's RPATH", within(&own.rpath)),
            ("LD_LIBRARY_PATH", within(&self.environment.library_path)),
            ("the runtime's RUNPATH", within(&own.runpath)),
            ("ld.so.cache", cached_paths(&self.cache, name).unwrap_or_default()),
            ("the standard folders", within(&standard)),
        ];
        steps.into_iter().find_map(|(reason, candidates)| {
            candidates.into_iter().find(|path| self.is_file(path)).map(|path| (path, reason))
        })
    }

    pub fn search_paths_of(&self, library: &Path) -> SearchPaths {
        let contents = self.contents(library);
        let origin = library.parent().unwrap_or(library);
        let folders = |tag| -> Vec<PathBuf> {
            let list = split(dynamic_string(&contents, tag).unwrap_or_default(), b":");
            list.iter().map(|folder| expand_origin(folder, origin)).collect()
        };
        let runpath = folders(DT_RUNPATH);
        // The loader ignores RPATH where there is a RUNPATH.
        SearchPaths {
            rpath: if runpath.is_empty() { folders(DT_RPATH) } else { Vec::new() },
            runpath,
        }
    }

    pub fn is_file(&self, path: &Path) -> bool {
        fs::metadata(self.system.path(absolute(path))).is_ok_and(|metadata| metadata.is_file())
    }

    /// Empty if the file cannot be read.
    pub fn contents(&self, path: &Path) -> Vec<u8> {
        let read = || self.system.read_bytes(absolute(path), FILE_LIMIT).ok();
        self.is_file(path).then(read).flatten().unwrap_or_default()
    }
}

fn absolute(path: &Path) -> PathBuf {
    std::path::absolute(path).unwrap_or_else(|_| path.to_owned())
}

fn split(list: &[u8], separators: &[u8]) -> Vec<PathBuf> {
    let items = list.split(|byte| separators.contains(byte)).filter(|item| !item.is_empty());
    items.map(|item| OsStr::from_bytes(item).into()).collect()
}

fn expand_origin(folder: &Path, origin: &Path) -> PathBuf {
    let expand = |part: Component<'_>| match part.as_os_str().as_bytes() {
        b"$ORIGIN" | b"${ORIGIN}" => origin.to_owned(),
        _ => part.as_os_str().into(),
    };
    folder.components().map(expand).collect()
}

fn dynamic_string(elf: &[u8], tag: DynamicTag) -> Option<&[u8]> {
    let file = ElfFile64::<NativeEndian>::parse(elf).ok()?;
    let table = file.elf_section_table().dynamic_table(file.endian(), elf).ok()?;
    table.string(table.iter().find(|entry| entry.tag == tag)?).ok()
}

/// The paths that `ld.so.cache` lists for `name`.
fn cached_paths(cache: &[u8], name: &str) -> Option<Vec<PathBuf>> {
    const COUNT_WORD: usize = 5;
    const NAME_WORD: usize = 1;
    const PATH_WORD: usize = 2;
    // A table in the format before glibc 2.32 may come first. Offsets count from this header.
    let cache = &cache[cache.windows(CACHE_MAGIC.len()).position(|text| text == CACHE_MAGIC)?..];
    let text = |offset: u32| CStr::from_bytes_until_nul(cache.get(offset as usize..)?).ok();
    let (header, entries) = <[u32; 12]>::read_from_prefix(cache).ok()?;
    let paths = (entries.chunks_exact(size_of::<[u32; 6]>()).take(header[COUNT_WORD] as usize))
        .filter_map(|entry| <[u32; 6]>::read_from_bytes(entry).ok())
        .filter(|entry| text(entry[NAME_WORD]).is_some_and(|key| key.to_bytes() == name.as_bytes()))
        .filter_map(|entry| Some(OsStr::from_bytes(text(entry[PATH_WORD])?.to_bytes()).into()));
    Some(paths.collect())
}

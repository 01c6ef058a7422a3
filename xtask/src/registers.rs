//! Imports offsets and fields from the Linux amdgpu headers, for the registers that we use.

#[path = "../../gfx-tables/build/pattern.rs"]
mod pattern;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

const HEADERS: &str = "drivers/gpu/drm/amd/include/asic_reg";

/// Each generation, with the header versions of its GC and its ATHUB.
const GENERATIONS: [(&str, &str, &str); 4] = [
    ("gfx9", "9_2_1", "1_0"),
    ("gfx10", "10_3_0", "2_1_0"),
    ("gfx11", "11_0_0", "3_0_0"),
    ("gfx12", "12_0_0", "4_1_0"),
];

pub fn run(arguments: &[String]) -> Result<()> {
    let (linux, check) = match arguments {
        [linux] => (linux, false),
        [linux, flag] if flag == "--check" => (linux, true),
        _ => bail!("usage: cargo xtask import-registers LINUX_TREE [--check]"),
    };
    let headers = Path::new(linux).join(HEADERS);
    let data = crate::root().join("gfx-tables/data");
    for (generation, gc, athub) in GENERATIONS {
        let words = words_used(&data, generation)?;
        let mut rows = BTreeMap::new();
        // GC comes last, so that it wins a name that both define.
        for (ip, version) in [("athub", athub), ("gc", gc)] {
            rows.extend(import(&headers.join(ip), ip, version, &words)?);
        }
        let mut text = format!(
            "# Written by `cargo xtask import-registers` from Linux's gc_{gc} and athub_{athub} headers.\n"
        );
        text.extend(rows.iter().map(|(name, row)| format!("{name} = {row}\n")));
        let path = data.join(format!("registers/{generation}.toml"));
        if check {
            ensure!(fs::read_to_string(&path)? == text, "{} is stale", path.display());
        } else {
            fs::write(&path, text)?;
            println!("{}: {} registers", path.display(), rows.len());
        }
    }
    Ok(())
}

/// Every word, with patterns expanded, of the data files whose names start with `generation`.
fn words_used(data: &Path, generation: &str) -> Result<BTreeSet<String>> {
    let mut words = BTreeSet::new();
    for folder in fs::read_dir(data)? {
        let folder = folder?.path();
        if !folder.is_dir() || folder.ends_with("registers") {
            continue;
        }
        for file in fs::read_dir(folder)? {
            let file = file?;
            if file.file_name().to_string_lossy().starts_with(generation) {
                let text = fs::read_to_string(file.path())?;
                let code = text.lines().filter(|line| !line.trim_start().starts_with('#'));
                words
                    .extend(code.flat_map(|line| line.split([' ', '"'])).flat_map(pattern::expand));
            }
        }
    }
    Ok(words)
}

/// A TOML table for each of `words` that names a register in this pair of headers.
fn import(
    folder: &Path,
    ip: &str,
    version: &str,
    words: &BTreeSet<String>,
) -> Result<BTreeMap<String, String>> {
    let offsets = defines(&folder.join(format!("{ip}_{version}_offset.h")))?;
    let masks = defines(&folder.join(format!("{ip}_{version}_sh_mask.h")))?;
    let lookup = |name: &str| ["mm", "reg"].iter().find_map(|p| offsets.get(&format!("{p}{name}")));
    let mut rows = BTreeMap::new();
    for name in words {
        if let (Some(offset), Some(segment)) = (lookup(name), lookup(&format!("{name}_BASE_IDX"))) {
            let fields = fields_of(name, &masks);
            let row = format!(
                "{{ ip = {ip:?}, segment = {segment}, offset = {offset:#06x}, fields = {{{fields} }} }}"
            );
            rows.insert(name.clone(), row);
        }
    }
    Ok(rows)
}

fn fields_of(register: &str, masks: &BTreeMap<String, u32>) -> String {
    let prefix = format!("{register}__");
    let mut fields: Vec<(u32, &str)> = masks
        .range(prefix.clone()..)
        .map_while(|(name, mask)| Some((*mask, name.strip_prefix(&prefix)?)))
        .filter_map(|(mask, name)| Some((mask, name.strip_suffix("_MASK")?)))
        .collect();
    fields.sort_unstable();
    let mut text = String::new();
    for (mask, name) in fields {
        let (high, low) = (mask.ilog2(), mask.trailing_zeros());
        let range = if high == low { low.to_string() } else { format!("{high}:{low}") };
        let _ = write!(text, "{} {name} = {range:?}", if text.is_empty() { "" } else { "," });
    }
    text
}

/// The numeric `#define`s of a header.
fn defines(path: &Path) -> Result<BTreeMap<String, u32>> {
    let text = fs::read_to_string(path).with_context(|| format!("reading {}", path.display()))?;
    let define = |line: &str| {
        let mut words = line.strip_prefix("#define")?.split_whitespace();
        let (name, number) = (words.next()?, words.next()?.trim_end_matches('L'));
        let (digits, radix) = number.strip_prefix("0x").map_or((number, 10), |digits| (digits, 16));
        Some((name.to_owned(), u32::from_str_radix(digits, radix).ok()?))
    };
    Ok(text.lines().filter_map(define).collect())
}

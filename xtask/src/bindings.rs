//! `cargo xtask bindings INCLUDE_DIR [--check]`: the HSA declarations in `hsa/src/sys/`.
//!
//! Runs the `bindgen` program on the runtime's headers and keeps only what the sources use: the
//! functions that they call on `sys::Functions`, the types those need, and the constants they name.

use std::collections::BTreeSet;
use std::fs;
use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};

const OUTPUT: &str = "hsa/src/sys/generated.rs";
const USERS: [&str; 2] = ["hsa/src", "tool/src"];
const HEADERS: [&str; 4] = ["hsa.h", "hsa_ext_amd.h", "hsa_ven_amd_loader.h", "amd_hsa_signal.h"];
/// Opens the only `unsafe` blocks that bindgen writes.
const ZEROING: &str =
    "// SAFETY: a C struct or union of numbers and pointers is valid when all zeros.\nunsafe {";

pub fn run(arguments: &[String]) -> Result<()> {
    let (include, check) = match arguments {
        [include] => (include, false),
        [include, flag] if flag == "--check" => (include, true),
        _ => bail!("usage: cargo xtask bindings INCLUDE_DIR [--check]  (ROCr 6.3 or later)"),
    };
    let mut used = Used::default();
    for folder in USERS {
        used.scan(&crate::root().join(folder))?;
    }
    let text = format(&arrange(&bindgen(Path::new(include))?, &used))?;
    let path = crate::root().join(OUTPUT);
    if check {
        ensure!(fs::read_to_string(path)? == text, "{OUTPUT} is stale: run without --check");
        return Ok(());
    }
    Ok(fs::write(path, text)?)
}

/// The runtime's names that our sources mention.
#[derive(Default)]
struct Used {
    /// Called as methods: `.hsa_init(`.
    functions: BTreeSet<String>,
    /// Types and constants: `sys::hsa_agent_t`.
    items: BTreeSet<String>,
}

impl Used {
    fn scan(&mut self, folder: &Path) -> Result<()> {
        for entry in fs::read_dir(folder)? {
            let path = entry?.path();
            if path.is_dir() {
                self.scan(&path)?;
            } else if !path.ends_with(OUTPUT) {
                let text = fs::read_to_string(&path)?;
                // A vendor extension's functions are entries of its table, and not exports.
                let exported =
                    |name: &String| name.starts_with("hsa_") && !name.starts_with("hsa_ven_");
                self.functions.extend(names_after(&text, ".").filter(exported));
                self.items.extend(names_after(&text, "sys::"));
            }
        }
        Ok(())
    }
}

fn names_after<'a>(text: &'a str, prefix: &'a str) -> impl Iterator<Item = String> + 'a {
    text.split(prefix).skip(1).map(first_word)
}

fn first_word(text: &str) -> String {
    text.chars().take_while(|&c| c.is_ascii_alphanumeric() || c == '_').collect()
}

fn bindgen(include: &Path) -> Result<String> {
    let mut wrapper = std::env::temp_dir();
    wrapper.push(format!("aqlprofile-bindings-{}.h", std::process::id()));
    fs::write(&wrapper, HEADERS.map(|name| format!("#include <hsa/{name}>\n")).concat())?;
    let output = Command::new("bindgen")
        .arg(&wrapper)
        .args(["--no-doc-comments", "--no-layout-tests", "--no-prepend-enum-name"])
        .args(["--disable-header-comment", "--size_t-is-usize", "--with-derive-default"])
        .args(["--ctypes-prefix", "::core::ffi"])
        .args(["--allowlist-function", "hsa_.*", "--allowlist-type", "(hsa|amd)_.*"])
        .args(["--", "-I"])
        .arg(include)
        .output();
    fs::remove_file(wrapper)?;
    let output = output.context("cannot run `bindgen`: install Debian's bindgen package")?;
    ensure!(output.status.success(), "bindgen: {}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?)
}

/// One top-level item of bindgen's output.
struct Item {
    name: String,
    text: String,
}

fn items(source: &str) -> Vec<Item> {
    let mut items = Vec::new();
    let mut text = String::new();
    let mut depth = 0;
    for line in source.lines() {
        text.push_str(line);
        text.push('\n');
        depth += line.matches('{').count() as i32 - line.matches('}').count() as i32;
        if depth == 0 && line.ends_with([';', '}']) {
            let text = std::mem::take(&mut text);
            items.extend(declared_name(&text).map(|name| Item { name, text }));
        }
    }
    items
}

/// `None` for bindgen's generic helpers, which nothing that we use needs.
fn declared_name(item: &str) -> Option<String> {
    const KEYWORDS: [&str; 6] =
        ["impl Default for ", "pub struct ", "pub union ", "pub type ", "pub const ", "pub fn "];
    let line = item.lines().find(|line| !line.starts_with('#') && !line.starts_with("extern"))?;
    let rest = match line.strip_prefix("pub use ") {
        Some(_) => item.split_once(" as ")?.1,
        None => KEYWORDS.iter().find_map(|keyword| line.trim_start().strip_prefix(keyword))?,
    };
    Some(first_word(rest)).filter(|name| !name.starts_with("__Bindgen"))
}

/// Keeps what is reachable from the used names, and hands the functions to the `functions!` macro,
/// which looks them up at run time instead of linking to them.
fn arrange(source: &str, used: &Used) -> String {
    let mut items = items(source);
    // A table's fields have the names of functions, and must not bring those in.
    items.retain(|item| !item.text.starts_with("extern") || used.functions.contains(&item.name));
    let mut wanted: BTreeSet<&str> =
        used.items.iter().chain(&used.functions).map(String::as_str).collect();
    loop {
        let before = wanted.len();
        for item in &items {
            if wanted.contains(item.name.as_str()) {
                let words = item.text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
                wanted.extend(words.filter(|word| !word.is_empty()));
            }
        }
        if wanted.len() == before {
            break;
        }
    }
    let (mut types, mut functions) = (String::new(), String::new());
    for item in items.iter().filter(|item| wanted.contains(item.name.as_str())) {
        match item.text.strip_prefix("extern \"C\" {\n") {
            Some(body) => functions.push_str(body.trim_end().trim_end_matches('}')),
            None if item.text.starts_with("impl Default") => {
                types.push_str(&item.text.replace("unsafe {", ZEROING));
            }
            None => types.push_str(&item.text),
        }
    }
    format!(
        "// Generated by `cargo xtask bindings` from the ROCr headers. Do not edit.\n\n\
         {types}\nfunctions! {{\n{functions}}}\n"
    )
}

fn format(source: &str) -> Result<String> {
    let mut rustfmt = Command::new("rustfmt")
        .args(["--edition", "2024"])
        .current_dir(crate::root())
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .context("cannot run `rustfmt`")?;
    rustfmt.stdin.take().context("rustfmt has no input")?.write_all(source.as_bytes())?;
    let output = rustfmt.wait_with_output()?;
    ensure!(output.status.success(), "rustfmt refused the generated declarations");
    Ok(String::from_utf8(output.stdout)?)
}

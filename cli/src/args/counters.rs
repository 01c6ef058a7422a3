//! Choosing counters and metrics: by name, from input files, and with the user's own definitions.

use std::path::PathBuf;

/// `--definitions` and `--define`.
#[derive(Clone, Debug, clap::Args)]
pub struct DefinitionArgs {
    /// Add the definitions in a ROCm counter_defs.yaml or extra-counters file (repeatable)
    #[arg(short = 'E', long, visible_alias = "extra-counters", value_name = "FILE")]
    pub definitions: Vec<PathBuf>,

    /// Define a metric, as in 'Misses=reduce(TCC_MISS,sum)' (repeatable)
    #[arg(short = 'D', long, value_name = "NAME=FORMULA", value_parser = definition)]
    pub define: Vec<(String, String)>,
}

fn definition(text: &str) -> Result<(String, String), &'static str> {
    let (name, formula) = text.split_once('=').ok_or("write it as NAME=FORMULA")?;
    Ok((name.trim().into(), formula.trim().into()))
}

/// Names, `--input`, `--repack` and the user's definitions.
#[derive(Clone, Debug, clap::Args)]
pub struct CounterArgs {
    /// Counters and metrics: SQ_WAVES, L2CacheHit, 'TCC_HIT[3]' (one instance) or SQ:4 (by number)
    #[arg(value_name = "COUNTER")]
    pub names: Vec<String>,

    /// Read counters from a `pmc:` text file, or from rocprofv3's JSON or YAML (repeatable)
    #[arg(short, long = "input", value_name = "FILE")]
    pub inputs: Vec<PathBuf>,

    /// Merge the files' passes into as few as possible
    #[arg(long)]
    pub repack: bool,

    #[command(flatten)]
    pub definitions: DefinitionArgs,
}

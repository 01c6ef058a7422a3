//! Not built yet.

pub fn run(_arguments: &[String]) -> anyhow::Result<()> {
    anyhow::bail!("not built yet in {}", crate::root().display())
}

//! Which dispatches a job applies to.

use std::ops::RangeInclusive;

use regex_lite::{Regex, RegexBuilder};

use crate::catalog::{Error, ErrorKind, Result, quoted};

/// Of a compiled expression.
const MAX_REGEX_BYTES: usize = 256 << 10;

/// A choice of kernels by name, and of their dispatches by number. The default accepts all.
///
/// ```
/// # use aqlprofile::input::KernelFilter;
/// let filter = KernelFilter::default().including("gemm")?.with_iterations("[2-3], 7")?;
/// assert!(filter.accepts_name("sgemm_nt") && !filter.accepts_name("copy"));
/// assert!(filter.accepts_iteration(7) && !filter.accepts_iteration(1));
/// # Ok::<(), aqlprofile::catalog::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct KernelFilter {
    include: Option<Regex>,
    exclude: Option<Regex>,
    iterations: Option<(String, Vec<RangeInclusive<u64>>)>,
}

impl KernelFilter {
    /// Accepts only kernels with a match somewhere in their name. An empty expression accepts all.
    ///
    /// # Errors
    ///
    /// If the expression is malformed or huge. Look-around and back-references are not supported.
    pub fn including(self, regex: &str) -> Result<Self> {
        Ok(Self { include: compile(regex)?, ..self })
    }

    /// Refuses kernels with a match somewhere in their name. An empty expression refuses none.
    ///
    /// # Errors
    ///
    /// As for [`including`](Self::including).
    pub fn excluding(self, regex: &str) -> Result<Self> {
        Ok(Self { exclude: compile(regex)?, ..self })
    }

    /// Accepts only these dispatches of each kernel, counted from 1: numbers and ranges such as
    /// `[1-2], 5`, with or without the brackets. An empty text accepts all.
    ///
    /// # Errors
    ///
    /// If a range is malformed, runs backwards, or holds nothing but 0.
    pub fn with_iterations(self, text: &str) -> Result<Self> {
        let joined = text.split('-').map(str::trim).collect::<Vec<_>>().join("-");
        let words = joined.split(|char: char| char.is_whitespace() || "[],".contains(char));
        let ranges =
            words.filter(|word| !word.is_empty()).map(range).collect::<Result<Vec<_>>>()?;
        let iterations = (!ranges.is_empty()).then(|| (text.trim().to_owned(), ranges));
        Ok(Self { iterations, ..self })
    }

    /// The expression given to [`including`](Self::including).
    pub fn include(&self) -> Option<&str> {
        self.include.as_ref().map(Regex::as_str)
    }

    /// The expression given to [`excluding`](Self::excluding).
    pub fn exclude(&self) -> Option<&str> {
        self.exclude.as_ref().map(Regex::as_str)
    }

    /// The text given to [`with_iterations`](Self::with_iterations).
    pub fn iterations(&self) -> Option<&str> {
        self.iterations.as_ref().map(|(text, _)| &**text)
    }

    /// Whether it accepts every dispatch.
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// Whether a kernel of this name is wanted.
    pub fn accepts_name(&self, kernel: &str) -> bool {
        self.include.as_ref().is_none_or(|regex| regex.is_match(kernel))
            && self.exclude.as_ref().is_none_or(|regex| !regex.is_match(kernel))
    }

    /// Whether a kernel's dispatch of this number, counted from 1, is wanted.
    pub fn accepts_iteration(&self, iteration: u64) -> bool {
        let mut ranges = self.iterations.iter().flat_map(|(_, ranges)| ranges);
        self.iterations.is_none() || ranges.any(|range| range.contains(&iteration))
    }
}

impl PartialEq for KernelFilter {
    fn eq(&self, other: &Self) -> bool {
        (self.include(), self.exclude(), self.iterations())
            == (other.include(), other.exclude(), other.iterations())
    }
}

impl Eq for KernelFilter {}

fn compile(regex: &str) -> Result<Option<Regex>> {
    let compiled =
        (!regex.is_empty()).then(|| RegexBuilder::new(regex).size_limit(MAX_REGEX_BYTES).build());
    compiled.transpose().map_err(|error| {
        Error::new(ErrorKind::Syntax, format!("bad regular expression {}: {error}", quoted(regex)))
    })
}

fn range(word: &str) -> Result<RangeInclusive<u64>> {
    let (first, last) = word.split_once('-').unwrap_or((word, word));
    let cause = match (first.parse(), last.parse()) {
        (Ok(first), Ok(last)) if first > last => "it runs backwards",
        (Ok(_), Ok(0)) => "dispatches are counted from 1",
        (Ok(first), Ok(last)) => return Ok(first..=last),
        _ => "expected a number, or a range such as [1-4]",
    };
    Err(Error::new(ErrorKind::Syntax, format!("bad iteration range {}: {cause}", quoted(word))))
}

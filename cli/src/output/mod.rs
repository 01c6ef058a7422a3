//! Everything that the command prints: results on standard output, messages on standard error.

mod cell;
mod report;
mod streams;
mod table;
mod text;

pub use self::cell::Cell;
pub use self::report::{Column, Format, Report};
pub use self::streams::{Look, error, message, note, stdout, warn};
pub use self::text::{count, grouped, printable, spreadsheet_text, write_json};

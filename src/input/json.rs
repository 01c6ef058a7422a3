//! Reads JSON into a tree. Each value is borrowed from the text, and so shows its own line.

use std::fmt;

use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::source::Source;
use super::tree::{MAX_DEPTH, Member, Node, Value};
use crate::catalog::Result;

impl Source {
    pub(super) fn json(&self) -> Result<Node> {
        let text = blank_out_extras(&self.text);
        let line_ends = text.match_indices('\n').map(|(offset, _)| offset).collect();
        let reader = Reader { source: self, text: &text, line_ends };
        reader.node(reader.parse(&text, 1)?, 0)
    }
}

struct Reader<'a> {
    source: &'a Source,
    text: &'a str,
    line_ends: Vec<usize>,
}

impl<'a> Reader<'a> {
    fn node(&self, raw: &'a RawValue, depth: usize) -> Result<Node> {
        let (text, line) = (raw.get(), self.line(raw));
        if depth > MAX_DEPTH {
            return Err(self.source.too_deep(line));
        }
        let value = match text.as_bytes().first() {
            Some(b'"') => Value::Text(self.parse::<String>(text, line)?.into()),
            Some(b'[') => {
                let items = self.parse::<Vec<_>>(text, line)?.into_iter();
                Value::List(items.map(|item| self.node(item, depth + 1)).collect::<Result<_>>()?)
            }
            Some(b'{') => {
                let mut members = Vec::new();
                for (key, value) in self.parse::<Pairs>(text, line)?.0 {
                    let line = self.line(key);
                    let key = self.parse::<String>(key.get(), line)?.into();
                    members.push(Member { key, line, node: self.node(value, depth + 1)? });
                }
                self.source.map(members)?
            }
            _ if text == "null" => Value::Null,
            _ => Value::Text(text.into()),
        };
        Ok(Node { line, value })
    }

    fn parse<T: Deserialize<'a>>(&self, text: &'a str, first_line: usize) -> Result<T> {
        serde_json::from_str(text).map_err(|error| {
            let message = error.to_string();
            let cause = message.rsplit_once(" at line ").map_or(&*message, |(cause, _)| cause);
            let line = first_line + error.line().saturating_sub(1);
            self.source.fault(Some(line), format!("bad JSON: {cause}"))
        })
    }

    fn line(&self, raw: &RawValue) -> usize {
        let offset = raw.get().as_ptr().addr() - self.text.as_ptr().addr();
        self.line_ends.partition_point(|&end| end < offset) + 1
    }
}

/// An object's members in their order, repeated keys included.
struct Pairs<'a>(Vec<(&'a RawValue, &'a RawValue)>);

impl<'a> Deserialize<'a> for Pairs<'a> {
    fn deserialize<D: Deserializer<'a>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        deserializer.deserialize_map(Self(Vec::new()))
    }
}

impl<'a> Visitor<'a> for Pairs<'a> {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<M: MapAccess<'a>>(mut self, mut map: M) -> std::result::Result<Self, M::Error> {
        while let Some(pair) = map.next_entry()? {
            self.0.push(pair);
        }
        Ok(self)
    }
}

/// Takes out what people add to JSON by hand: comments, and commas after a last item.
/// Every line stays where it was.
fn blank_out_extras(text: &str) -> String {
    let mut plain = String::with_capacity(text.len());
    let mut last_comma = None;
    let mut rest = text;
    while let Some(first) = rest.chars().next() {
        let length = match first {
            '"' => string_length(rest),
            '#' => rest.find('\n').unwrap_or(rest.len()),
            '/' if rest.starts_with("//") => rest.find('\n').unwrap_or(rest.len()),
            '/' if rest.starts_with("/*") => rest[2..].find("*/").map_or(rest.len(), |end| end + 4),
            _ => first.len_utf8(),
        };
        let piece;
        (piece, rest) = rest.split_at(length);
        if first == '#' || (first == '/' && length > 1) || first.is_whitespace() {
            plain.push(' ');
            plain.extend(piece.matches('\n'));
            continue;
        }
        if let (Some(comma), ']' | '}') = (last_comma, first) {
            plain.replace_range(comma..=comma, " ");
        }
        last_comma = (first == ',').then_some(plain.len());
        plain += piece;
    }
    plain
}

/// The length of the string that the text starts with, quotes included.
fn string_length(text: &str) -> usize {
    let mut is_escaped = false;
    let closing = text.bytes().skip(1).position(|byte| {
        let closes = byte == b'"' && !is_escaped;
        is_escaped = byte == b'\\' && !is_escaped;
        closes
    });
    closing.map_or(text.len(), |position| position + 2)
}

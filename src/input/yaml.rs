//! Reads YAML into a tree, within limits on depth and on what aliases expand to.

use std::collections::{HashMap, HashSet};

use saphyr_parser::{Event, Parser, ScalarStyle, StrInput};

use super::source::Source;
use super::tree::{MAX_DEPTH, Member, Node, Value};
use crate::catalog::Result;

/// The most that a document may weigh with its aliases written out.
const MAX_WEIGHT: usize = 32 << 20;

/// What a value weighs, besides the bytes of its text.
const VALUE_WEIGHT: usize = 32;

impl Source {
    pub(super) fn yaml(&self) -> Result<Node> {
        let text = self.expand_indenting_tabs()?;
        let parser = Parser::new_from_str(&text);
        let mut reader =
            Reader { source: self, parser, anchors: HashMap::new(), weight: 0, deepest: 0 };
        let mut root = Node { line: 1, value: Value::Null };
        loop {
            match reader.next()? {
                (Event::StreamEnd, _) => return Ok(root),
                (Event::StreamStart | Event::DocumentStart(_) | Event::DocumentEnd, _) => {}
                (event, line) => match (&root.value, reader.node(event, line, 0)?) {
                    (_, Node { value: Value::Null, .. }) => {}
                    (Value::Null, document) => root = document,
                    _ => return Err(self.fault(Some(line), "expected only one YAML document")),
                },
            }
        }
    }

    /// YAML forbids tabs as indentation. Where every indented line starts with one, what is meant
    /// is clear all the same, provided that a tab is wider than the spaces that follow it.
    fn expand_indenting_tabs(&self) -> Result<String> {
        let mut text = String::with_capacity(self.text.len());
        let (mut starts_with_tab, mut starts_with_space) = (None, false);
        for (line, number) in self.text.lines().zip(1..) {
            let content = line.trim_start_matches([' ', '\t']);
            let indentation = &line[..line.len() - content.len()];
            if !content.is_empty() && !content.starts_with('#') {
                starts_with_space |= indentation.starts_with(' ');
                starts_with_tab =
                    starts_with_tab.or(indentation.starts_with('\t').then_some(number));
            }
            if starts_with_space && starts_with_tab.is_some() {
                let message = "the file indents with both tabs and spaces: use spaces only";
                return Err(self.fault(starts_with_tab, message));
            }
            text.extend([&indentation.replace('\t', "        "), content, "\n"]);
        }
        Ok(text)
    }
}

struct Anchor {
    value: Value,
    weight: usize,
    height: usize,
}

struct Reader<'a> {
    source: &'a Source,
    parser: Parser<'a, StrInput<'a>>,
    anchors: HashMap<usize, Anchor>,
    weight: usize,
    /// The greatest depth reached inside the value being read.
    deepest: usize,
}

impl<'a> Reader<'a> {
    fn next(&mut self) -> Result<(Event<'a>, usize)> {
        match self.parser.next_event() {
            Some(Ok((event, span))) => Ok((event, span.start.line())),
            Some(Err(error)) => {
                let line = error.marker().line();
                let mut message = format!("bad YAML: {}", error.info());
                let text = self.source.text.lines().nth(line.saturating_sub(1)).unwrap_or_default();
                if text
                    .as_bytes()
                    .windows(2)
                    .any(|pair| pair[0].is_ascii_alphanumeric() && pair[1] == b'[')
                {
                    message += " (between brackets, a name like TCC_HIT[3] needs quotes)";
                }
                Err(self.source.fault(Some(line), message))
            }
            None => Err(self.source.fault(None, "bad YAML: the file ends too early")),
        }
    }

    fn node(&mut self, event: Event<'a>, line: usize, depth: usize) -> Result<Node> {
        let (weight_before, deepest_before) = (self.weight, std::mem::take(&mut self.deepest));
        self.grow(VALUE_WEIGHT, depth, line)?;
        let (anchor, value) = match event {
            Event::Scalar(text, style, anchor, _) => {
                self.grow(text.len(), depth, line)?;
                let is_null = style == ScalarStyle::Plain && ["", "~", "null"].contains(&&*text);
                (anchor, if is_null { Value::Null } else { Value::Text(text.into()) })
            }
            Event::SequenceStart(anchor, _) => (anchor, Value::List(self.children(depth)?.into())),
            Event::MappingStart(anchor, _) => (anchor, self.mapping(depth)?),
            Event::Alias(anchor) => {
                let unfinished = || self.source.fault(Some(line), "an alias refers to itself");
                let Anchor { value, weight, height } =
                    self.anchors.get(&anchor).ok_or_else(unfinished)?;
                let value = value.clone();
                self.grow(*weight, depth + height, line)?;
                (0, value)
            }
            _ => return Err(self.source.fault(Some(line), "bad YAML: expected a value")),
        };
        if anchor != 0 {
            let (weight, height) = (self.weight - weight_before, self.deepest - depth);
            self.anchors.insert(anchor, Anchor { value: value.clone(), weight, height });
        }
        self.deepest = self.deepest.max(deepest_before);
        Ok(Node { line, value })
    }

    fn children(&mut self, depth: usize) -> Result<Vec<Node>> {
        let mut children = Vec::new();
        loop {
            match self.next()? {
                (Event::SequenceEnd | Event::MappingEnd, _) => return Ok(children),
                (event, line) => children.push(self.node(event, line, depth + 1)?),
            }
        }
    }

    fn mapping(&mut self, depth: usize) -> Result<Value> {
        let children = self.children(depth)?;
        let (mut members, mut merged) = (Vec::new(), Vec::new());
        for [key, node] in children.as_chunks().0 {
            match self.source.text(key, "a plain key")? {
                "<<" => {
                    for base in node.items() {
                        merged.extend(self.source.members(base, "a mapping to merge")?);
                    }
                }
                text => {
                    members.push(Member { key: text.into(), line: key.line, node: node.clone() })
                }
            }
        }
        if !merged.is_empty() {
            let mut keys: HashSet<_> = members.iter().map(|member| member.key.clone()).collect();
            members.extend(
                merged.into_iter().filter(|member| keys.insert(member.key.clone())).cloned(),
            );
        }
        self.source.map(members)
    }

    fn grow(&mut self, weight: usize, depth: usize, line: usize) -> Result<()> {
        self.weight += weight;
        self.deepest = self.deepest.max(depth);
        if depth > MAX_DEPTH {
            return Err(self.source.too_deep(line));
        }
        if self.weight > MAX_WEIGHT {
            let message =
                format!("the values, with aliases expanded, exceed {} MiB", MAX_WEIGHT >> 20);
            return Err(self.source.over_limit(line, message));
        }
        Ok(())
    }
}

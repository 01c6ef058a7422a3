//! The library as C programs meet it: its headers, its symbols, its calls and its package.

mod callers;
mod headers;
mod package;
mod stress;
mod support;
mod symbols;

//! Brace patterns in register names, as a shell expands them.

/// Expands `{0..3}` (inclusive) and `{a,b}`. With several groups, the last varies fastest.
pub fn expand(pattern: &str) -> Vec<String> {
    let Some((head, (group, tail))) =
        pattern.split_once('{').and_then(|(head, rest)| Some((head, rest.split_once('}')?)))
    else {
        return vec![pattern.to_owned()];
    };
    let range = group
        .split_once("..")
        .and_then(|(first, last)| Some(first.parse::<u8>().ok()?..=last.parse().ok()?));
    let choices: Vec<String> = match range {
        Some(range) => range.map(|n| n.to_string()).collect(),
        None => group.split(',').map(str::to_owned).collect(),
    };
    let tails = expand(tail);
    choices
        .iter()
        .flat_map(|choice| tails.iter().map(move |tail| format!("{head}{choice}{tail}")))
        .collect()
}

//! Figures and text as every output writes them.

pub const NOT_MEASURED: &str = "n/a";

pub fn or_unmeasured<T>(figure: Option<T>, show: impl FnOnce(T) -> String) -> String {
    figure.map_or_else(|| NOT_MEASURED.into(), show)
}

/// With commas between the thousands.
pub fn count(count: u64) -> String {
    let mut digits = count.to_string();
    for at in (1..digits.len()).rev().skip(2).step_by(3) {
        digits.insert(at, ',');
    }
    digits
}

/// "1 trial", "6 trials".
pub fn counted(amount: u64, noun: &str) -> String {
    let consonant_y = noun
        .strip_suffix('y')
        .filter(|stem| !stem.ends_with(['a', 'e', 'o', 'u']));
    let noun = match consonant_y {
        _ if amount == 1 => noun.into(),
        Some(stem) => format!("{stem}ies"),
        None if ["s", "sh", "ch", "x"].iter().any(|end| noun.ends_with(end)) => format!("{noun}es"),
        None => format!("{noun}s"),
    };
    format!("{} {noun}", count(amount))
}

/// Whole from 100 up and three significant digits below, so that only zero reads as 0.
pub fn number(value: f64) -> String {
    if value >= 100.0 || value <= 0.0 {
        return count(value.round() as u64);
    }
    let decimals = (2.0 - value.log10().floor()) as usize;
    let text = format!("{value:.decimals$}");
    text.trim_end_matches('0').trim_end_matches('.').into()
}

pub fn unit_for(nanos: f64) -> (&'static str, f64) {
    let units = [("s", 1e9), ("ms", 1e6), ("µs", 1e3)];
    let fitting = units.into_iter().find(|(_, scale)| nanos >= scale * 0.9995);
    fitting.unwrap_or(("ns", 1.0))
}

pub fn duration(nanos: f64) -> String {
    if nanos == 0.0 {
        return "0".into();
    }
    let (unit, scale) = unit_for(nanos);
    format!("{} {unit}", number(nanos / scale))
}

pub fn capitalised(text: &str) -> String {
    let mut letters = text.chars();
    letters
        .next()
        .into_iter()
        .flat_map(char::to_uppercase)
        .chain(letters)
        .collect()
}

/// One line, without the characters that steer a terminal or that XML forbids.
pub fn printable(text: &str) -> String {
    let unfit = |c: char| c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}');
    text.replace(unfit, " ")
}

/// Breaks at spaces, and inside a word only when it does not fit a line of its own.
pub fn wrap(text: &str, fits: impl Fn(&str) -> bool) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for word in printable(text).split(' ').filter(|word| !word.is_empty()) {
        if let Some(line) = lines
            .last_mut()
            .filter(|line| fits(&format!("{line} {word}")))
        {
            line.extend([" ", word]);
            continue;
        }
        let mut line = String::new();
        for letter in word.chars() {
            if !line.is_empty() && !fits(&format!("{line}{letter}")) {
                lines.push(std::mem::take(&mut line));
            }
            line.push(letter);
        }
        lines.push(line);
    }
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounds_without_hiding_small_values() {
        let numbers = [0.0, 1.0 / 1200.0, 10.0, 12.34, 99.99, 931.5, 1_234_567.0].map(number);
        assert_eq!(
            numbers,
            ["0", "0.000833", "10", "12.3", "100", "932", "1,234,567"]
        );
        let durations = [850.0, 999_900.0, 2_345_678.0, 9e10].map(duration);
        assert_eq!(durations, ["850 ns", "1 ms", "2.35 ms", "90 s"]);
    }

    #[test]
    fn wraps_words_and_splits_overlong_ones() {
        assert_eq!(
            wrap("a b\ncd efghijk", |line| line.len() <= 4),
            ["a b", "cd", "efgh", "ijk"]
        );
    }
}

//! Parsers for flag values. Each error says what to write instead.

use std::ops::RangeInclusive;

use crate::time::HumanDuration;

/// A whole number within `range`. `_` may group its digits.
pub fn count<T: TryFrom<u64>>(
    range: RangeInclusive<u64>,
) -> impl Fn(&str) -> Result<T, String> + Clone {
    move |text| {
        let number = text
            .trim()
            .replace('_', "")
            .parse()
            .ok()
            .filter(|number| range.contains(number));
        let number = number.and_then(|number| T::try_from(number).ok());
        number.ok_or_else(|| {
            format!(
                "write a whole number from {} to {}",
                range.start(),
                range.end()
            )
        })
    }
}

pub fn span(
    least: HumanDuration,
    most: HumanDuration,
) -> impl Fn(&str) -> Result<HumanDuration, String> + Clone {
    move |text| match text.parse()? {
        span if (least..=most).contains(&span) => Ok(span),
        _ => Err(format!("write a duration from {least} to {most}")),
    }
}

pub fn title(text: &str) -> Result<String, String> {
    (text.chars().count() <= 200)
        .then(|| text.into())
        .ok_or_else(|| "write a title of at most 200 characters".into())
}

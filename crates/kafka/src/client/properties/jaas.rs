//! Parses `sasl.jaas.config`: `module flag name=value ... ;`.

use std::collections::BTreeMap;
use std::iter::{Peekable, from_fn};
use std::str::Chars;

pub struct Login {
    pub module: String,
    pub options: BTreeMap<String, String>,
}

enum Token {
    Text(String),
    Equals,
    End,
}

/// An error says what is wrong without quoting any of the text.
pub fn parse(text: &str) -> Result<Login, &'static str> {
    use Token::{End, Equals, Text};

    let tokens = tokens(text)?;
    let [Text(module), Text(flag), rest @ ..] = &tokens[..] else {
        return Err("it does not start with a login module and `required`");
    };
    if !["required", "requisite", "sufficient", "optional"].contains(&&*flag.to_lowercase()) {
        return Err("`required` does not follow the login module");
    }
    let mut options = BTreeMap::new();
    let mut rest = rest;
    loop {
        match rest {
            [] | [End] => break,
            [Text(name), Equals, Text(value), more @ ..] => {
                options.insert(name.clone(), value.clone());
                rest = more;
            }
            [End, ..] => return Err("there is text after the closing `;`"),
            _ => return Err("an option is not name=\"value\""),
        }
    }
    Ok(Login {
        module: module.clone(),
        options,
    })
}

fn tokens(text: &str) -> Result<Vec<Token>, &'static str> {
    let mut tokens = Vec::new();
    let mut chars = text.chars().peekable();
    while let Some(first) = chars.next() {
        tokens.push(match first {
            '=' => Token::Equals,
            ';' => Token::End,
            '"' | '\'' => Token::Text(quoted(&mut chars, first).ok_or("a quote is not closed")?),
            '“' | '”' | '‘' | '’' => return Err("it has typographic quotes"),
            _ if first.is_whitespace() => continue,
            _ => {
                let rest =
                    from_fn(|| chars.next_if(|c| !c.is_whitespace() && !"=;\"'".contains(*c)));
                Token::Text([first].into_iter().chain(rest).collect())
            }
        });
    }
    Ok(tokens)
}

/// Escapes are those of Java's `StreamTokenizer`, which Kafka reads this text with.
fn quoted(chars: &mut Peekable<Chars>, quote: char) -> Option<String> {
    let mut text = String::new();
    loop {
        text.push(match chars.next()? {
            c if c == quote => return Some(text),
            '\\' => match chars.next()? {
                'a' => '\x07',
                'b' => '\x08',
                'f' => '\x0c',
                'n' => '\n',
                'r' => '\r',
                't' => '\t',
                'v' => '\x0b',
                first @ '0'..='7' => {
                    let more = from_fn(|| chars.next_if(|c| c.is_digit(8)));
                    let more = more.take(if first <= '3' { 2 } else { 1 });
                    let digits: String = [first].into_iter().chain(more).collect();
                    u8::from_str_radix(&digits, 8).ok()?.into()
                }
                other => other,
            },
            c => c,
        });
    }
}

/// As an option's value.
pub fn quote(text: &str) -> String {
    format!(
        "\"{}\"",
        text.replace('\\', "\\\\")
            .replace('"', "\\\"")
            .replace('\n', "\\n")
    )
}

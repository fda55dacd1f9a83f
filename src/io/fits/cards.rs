//! Header cards: reading their values, and changing them in place.

use fitsio_pure::hdu::Hdu;
use fitsio_pure::header::parse_card;
use fitsio_pure::value::Value;

pub type Card = [u8; 80];

fn value<'a>(unit: &'a Hdu, keyword: &str) -> Option<&'a Value> {
    unit.cards.iter().find(|card| card.keyword_str() == keyword)?.value.as_ref()
}

pub fn text<'a>(unit: &'a Hdu, keyword: &str) -> Option<&'a str> {
    if let Value::String(text) = value(unit, keyword)? { Some(text.trim()) } else { None }
}

fn as_number(value: &Value) -> Option<f64> {
    match *value {
        Value::Float(number) => Some(number),
        Value::Integer(number) => Some(number as f64),
        _ => None,
    }
}

pub fn number(unit: &Hdu, keyword: &str) -> Option<f64> {
    as_number(value(unit, keyword)?)
}

/// The first of these cards that holds a positive number.
pub fn positive(unit: &Hdu, keywords: &[&str]) -> Option<f64> {
    let mut numbers = keywords.iter().filter_map(|keyword| number(unit, keyword));
    numbers.find(|&number| number > 0.0 && (number as f32).is_finite())
}

/// A card of this text, as far as it fits and is printable.
pub fn line(text: &str) -> Card {
    let mut printable =
        text.chars().map(|letter| if letter.is_ascii_graphic() { letter as u8 } else { b' ' });
    std::array::from_fn(|_| printable.next().unwrap_or(b' '))
}

pub fn card(keyword: &str, value: impl std::fmt::Display) -> Card {
    line(&format!("{keyword:<8}= {value:>20}"))
}

/// As many HISTORY cards as the text needs. They break between words, where a word fits a card.
pub fn history(text: &str) -> Vec<Card> {
    const ROOM: usize = 72;
    let mut lines = vec![String::new()];
    let letters = Vec::from_iter(text.chars());
    for word in letters.split(|&letter| letter == ' ').flat_map(|word| word.chunks(ROOM)) {
        let last = lines.len() - 1;
        if lines[last].chars().count() + word.len() > ROOM {
            lines.push(String::new());
        }
        lines.last_mut().expect("one line or more").extend(word.iter().chain(&[' ']));
    }
    lines.iter().map(|text| line(&format!("HISTORY {text}"))).collect()
}

pub fn keyword(card: &Card) -> &str {
    str::from_utf8(&card[..8]).unwrap_or_default().trim_end()
}

/// Adds to a card's number, and keeps its comment.
pub fn shift(old: &mut Card, by: f64) -> Option<()> {
    let parsed = parse_card(&old.map(|byte| if byte.is_ascii() { byte } else { b'?' })).ok()?;
    let value = parsed.value?;
    let sum = as_number(&value)? + by;
    let number =
        if let Value::Integer(_) = value { format!("{sum}") } else { format!("{sum:?}").to_uppercase() };
    let comment = parsed.comment.map(|comment| format!(" / {comment}")).unwrap_or_default();
    *old = card(keyword(old), format!("{number:>20}{comment}"));
    Some(())
}

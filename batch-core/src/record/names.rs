//! Matching the names in a file with those of a type.

/// The fields of a struct or the variants of an enum, aliases included.
pub(crate) type Names = &'static [&'static str];

/// The one of `names` that is `name`, or else the first that differs only in case, spaces and
/// punctuation: `Unit Cents` finds `unit_cents`.
pub(crate) fn find_name(names: &[&str], name: &str) -> Option<usize> {
    fn letters(name: &str) -> impl Iterator<Item = char> {
        name.chars().filter(|letter| letter.is_alphanumeric()).flat_map(char::to_lowercase)
    }
    names.iter().position(|known| *known == name).or_else(|| {
        letters(name).next()?;
        names.iter().position(|known| letters(known).eq(letters(name)))
    })
}

/// The variant that `text` names, or the only one that it names but for case and padding.
///
/// Punctuation counts here, unlike in a header: `A+` is not `A`.
pub(super) fn variant_named<'a>(variants: &[&'a str], text: &'a str) -> &'a str {
    if variants.contains(&text) {
        return text;
    }
    let mut alike = variants.iter().filter(|variant| variant.eq_ignore_ascii_case(text.trim()));
    match (alike.next(), alike.next()) {
        (Some(variant), None) => variant,
        _ => text,
    }
}

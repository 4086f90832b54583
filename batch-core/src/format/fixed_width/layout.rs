//! The layout of fixed-width lines, which `#[derive(FixedLayout)]` declares.

use std::ops::Range;

/// A type whose place in a fixed-width line is known. Derive it.
///
/// ```
/// use batch_core::connectors::FixedLayout;
///
/// #[derive(FixedLayout)]
/// struct Payment {
///     #[fixed(at = 2..=11)]
///     account: String,
///     #[fixed(at = 12..=19, pad = '0', decimals = 2)]
///     amount: f64,
/// }
///
/// #[derive(FixedLayout)]
/// struct Trailer {
///     #[fixed(at = 2..=7, pad = '0')]
///     count: u32,
/// }
///
/// #[derive(FixedLayout)]
/// enum Line {
///     #[fixed(prefix = "D")]
///     Payment(Payment),
///     #[fixed(prefix = "T")]
///     Trailer(Trailer),
/// }
/// ```
///
/// | key | on | means |
/// | --- | --- | --- |
/// | `at = 1..=12`, `at = 5` | a field | its positions in the line, from 1, both ends included |
/// | `align = left`, `align = right` | a field | where the value goes; see [`Align::Natural`] |
/// | `pad = '0'` | a field | what fills the rest; a space by default |
/// | `decimals = 2` | a field | `12345` stands for 123.45 |
/// | `bytes` | a struct | positions count bytes of the file's encoding, not characters |
/// | `width = 80` | a struct | the line's length, if it goes on after the last field |
/// | `prefix = "HDR"` | a variant | what its lines start with; its fields come after that |
#[diagnostic::on_unimplemented(
    message = "`{Self}` has no fixed-width layout",
    note = "add `#[derive(FixedLayout)]` to it, and `#[fixed(at = 1..=10)]` to each field"
)]
pub trait FixedLayout {
    /// Where its values are.
    const LAYOUT: Layout;
}

/// The layout of a [`FixedLayout`] type.
#[derive(Clone, Copy, Debug)]
pub enum Layout {
    /// A struct: every line is alike.
    Record(Record),
    /// An enum: a line's prefix tells its type. In the order of the variants.
    Variants(&'static [Variant]),
}

/// The layout of one type of line.
#[derive(Clone, Copy, Debug)]
pub struct Record {
    /// In the order of their declaration, which is the order that serde visits them in.
    pub fields: &'static [Field],
    /// What positions count.
    pub unit: Unit,
    /// The length of a line.
    pub width: usize,
}

/// One type of line in a file that has several.
#[derive(Clone, Copy, Debug)]
pub struct Variant {
    /// The variant's name in Rust.
    pub name: &'static str,
    /// What its lines start with. No prefix is the start of another.
    pub prefix: &'static str,
    /// Its fields, whose positions count from the start of the line, prefix included.
    pub record: Record,
}

/// The place of one value.
#[derive(Clone, Copy, Debug)]
pub struct Field {
    /// The field's name in Rust.
    pub name: &'static str,
    /// Its first position, from 1.
    pub first: usize,
    /// Its last position.
    pub last: usize,
    /// Where a shorter value goes.
    pub align: Align,
    /// The ASCII character that fills the rest. Zeros go after a minus sign.
    pub pad: char,
    /// How many of the digits come after a decimal point that is left out; 0 if none is.
    pub decimals: u8,
}

/// What the positions of a [`Record`] count.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    /// Unicode code points.
    Characters,
    /// Bytes, in the file's encoding.
    Bytes,
}

/// Where a value goes in a [`Field`] that is wider.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Align {
    /// Integers and floats to the right, anything else to the left. With `decimals` or
    /// `pad = '0'`, the default is `Right`.
    Natural,
    /// Padding follows the value.
    Left,
    /// Padding comes first.
    Right,
}

impl Field {
    /// Its positions, counted from 0.
    pub const fn range(&self) -> Range<usize> {
        self.first - 1..self.last
    }

    /// Where its value is, in the `place` that it has in a line.
    #[inline(always)]
    pub(super) fn unpadded(&self, line: &str, place: Range<usize>) -> Range<usize> {
        let bytes = &line.as_bytes()[place.clone()];
        let is_pad = |byte: &&u8| char::from(**byte) == self.pad;
        let after_padding = || place.start + bytes.iter().take_while(is_pad).count()..place.end;
        match self.align {
            // Leading zeros mean nothing to a number, and in text such as `00501` they are no padding.
            Align::Right | Align::Natural if self.pad == '0' => place,
            Align::Right => after_padding(),
            // Only numbers are padded in front. They ignore spaces, but not other padding.
            Align::Natural if self.pad != ' ' && line[after_padding()].parse::<f64>().is_ok() => {
                after_padding()
            }
            _ => {
                let length =
                    bytes.iter().rposition(|byte| !is_pad(&byte)).map_or(0, |last| last + 1);
                place.start..place.start + length
            }
        }
    }
}

impl Layout {
    /// The record of a variant's struct, unless it is no struct or lies under the prefix.
    #[doc(hidden)]
    pub const fn after_prefix(self, characters: usize) -> Option<Record> {
        let Self::Record(record) = self else { return None };
        let mut index = 0;
        while index < record.fields.len() {
            if record.fields[index].first <= characters {
                return None;
            }
            index += 1;
        }
        Some(record)
    }
}

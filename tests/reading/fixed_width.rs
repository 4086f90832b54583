use batch_core::prelude::*;
use serde::Deserialize;

use crate::support::*;

#[derive(Debug, PartialEq, Deserialize, FixedLayout)]
struct Stock {
    #[fixed(at = 1..=4)]
    name: String,
    #[fixed(at = 5..=8)]
    count: u32,
}

#[derive(Debug, PartialEq, Deserialize, FixedLayout)]
#[fixed(bytes)]
struct Packed {
    #[fixed(at = 1..=4)]
    name: String,
    #[fixed(at = 5..=8)]
    count: u32,
}

#[test]
fn positions_count_characters() {
    let reader = || FixedWidth::<Stock>::from(file("a.txt", "Zoë 0042\r\n\n a    42  \n"));
    let stock = |name: &str| Stock { name: name.into(), count: 42 };
    assert_eq!(all(reader()).clean(), [stock("Zoë"), stock(" a")]);
    check_restarts(reader);
}

#[test]
fn positions_count_bytes_of_the_encoding() {
    let tokyo = file("a.txt", encoding_rs::SHIFT_JIS.encode("東京0042\n").0);
    let read = all(FixedWidth::<Packed>::from(tokyo).encoding("shift_jis"));
    assert_eq!(read.clean(), [Packed { name: "東京".into(), count: 42 }]);
    all(FixedWidth::<Packed>::from(file("b.txt", "東京42"))).one_bad(&["inside a character"]);
}

#[test]
fn a_line_of_the_wrong_length_is_a_bad_record() {
    for (line, length) in [("Zoë 004", "7 characters"), ("Zoë  0042", "9 characters")] {
        let read = all(FixedWidth::<Stock>::from(file("a.txt", format!("{line}\nBo  0001"))));
        assert_eq!(read.one_bad(&["line 1", length]).len(), 1);
    }
    all(FixedWidth::<Stock>::from(file("a.txt", "Bo  4x  "))).one_bad(&["`count`", "\"4x\""]);
}

#[test]
fn padding_implied_decimals_and_record_types() {
    #[derive(Debug, PartialEq, Deserialize, FixedLayout)]
    struct Payment {
        #[fixed(at = 2..=6, pad = '0')]
        zip: String,
        #[fixed(at = 7..=11, pad = '0', decimals = 2)]
        amount: Decimal,
        #[fixed(at = 12..=14, pad = '*')]
        count: Option<u8>,
    }
    #[derive(Debug, PartialEq, Deserialize, FixedLayout)]
    enum Line {
        #[fixed(prefix = "P")]
        Payment(Payment),
    }
    let read = all(FixedWidth::<Line>::from(file("a.txt", "P0050112345**7\nX\nP00501   -5   \n")));
    let payment = |cents, count| {
        Line::Payment(Payment { zip: "00501".into(), amount: Decimal::new(cents, 2), count })
    };
    assert_eq!(read.one_bad(&["line 2", "none of"]), [payment(12345, Some(7)), payment(-5, None)]);
}

//! What readers know of the exact decimal type, which a user may depend on without this crate's feature.

pub(crate) const TOO_MANY_DIGITS: &str =
    "it has more digits than a `Decimal` holds, which is about 28";

#[inline(always)]
pub(crate) fn is_decimal<A>() -> bool {
    let name = std::any::type_name::<A>();
    name.starts_with("rust_decimal::") && name.ends_with("::Decimal")
}

/// Whether this is a plain number that the type cannot hold. Its parser rounds without a word.
pub(crate) fn has_too_many_digits(number: &str) -> bool {
    const MOST_DECIMALS: usize = 28;
    if number.len() <= MOST_DECIMALS {
        return false;
    }
    let digits = number.split('e').next().unwrap_or_default().trim_start_matches('-');
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let fraction = fraction.trim_end_matches('0');
    let units = format!("0{whole}{fraction}");
    let fits = units.parse::<u128>().is_ok_and(|units| units < 1 << 96);
    units.bytes().all(|byte| byte.is_ascii_digit()) && (!fits || fraction.len() > MOST_DECIMALS)
}

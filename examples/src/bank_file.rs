//! Fixed width with three record types and a control count, exact amounts, and a file of rejects.

use batch_core::prelude::*;
use serde::{Deserialize, Serialize};

#[derive(Deserialize, FixedLayout)]
enum Line {
    #[fixed(prefix = "H")]
    Header(Header),
    #[fixed(prefix = "D")]
    Detail(Payment),
    #[fixed(prefix = "T")]
    Trailer(Trailer),
}

#[derive(Deserialize, FixedLayout)]
struct Header {
    /// Not used, but it must be a date.
    #[fixed(at = 2..=9)]
    _made_on: Date,
}

#[derive(Serialize, Deserialize, FixedLayout)]
struct Payment {
    #[fixed(at = 2..=13)]
    account: String,
    #[fixed(at = 14..=33)]
    payee: String,
    #[fixed(at = 34..=45, pad = '0', decimals = 2)]
    amount: Decimal,
    #[fixed(at = 46..=48)]
    currency: String,
}

#[derive(Deserialize, FixedLayout)]
struct Trailer {
    #[fixed(at = 2..=7, pad = '0')]
    payments: u64,
}

#[derive(Debug, thiserror::Error)]
enum Refusal {
    #[error("the currency is {0:?}, and only EUR is paid")]
    Currency(String),
    #[error("the amount {0} is not above zero")]
    Amount(Decimal),
}

#[processor(pure)]
fn check(payment: Payment) -> Result<Payment, Refusal> {
    if payment.currency != "EUR" {
        return Err(Refusal::Currency(payment.currency));
    }
    if payment.amount <= Decimal::ZERO {
        return Err(Refusal::Amount(payment.amount));
    }
    Ok(payment)
}

/// The count is checked last, but the output appears only when whole: a short file pays nobody.
#[step]
fn accept(input: &Path, output: &Path, #[tunable] max_rejects: u64) -> impl ChunkStep {
    let payments = FixedWidth::<Line>::from(input).control_count(|line| match line {
        Line::Header(Header { .. }) => Control::Header,
        Line::Detail(payment) => Control::Detail(payment),
        Line::Trailer(trailer) => Control::Trailer(trailer.payments),
    });
    read(payments)
        .skip(max_rejects, when!(_))
        .process(check::with())
        .skip(max_rejects, when!(_))
        .write(FileWriter::to(output))
}

#[step]
fn write_rejects(rejects: &Path) -> impl ChunkStep {
    read(Skips::of::<accept>()).write(RejectsWriter::to(rejects))
}

/// Checks a bank's fixed-width file, and sorts its payments into accepted and rejected ones.
#[job]
pub fn bank_file(
    /// A header (H), payments (D), and a trailer (T) with their number.
    input: Location,
    /// Gets the accepted payments: a .csv, .jsonl, .json or .xml file.
    output: Location,
    /// Gets the rejected lines as they were, and is empty if there are none.
    rejects: Location,
    /// How many unreadable payments, and how many refused ones, the file may have.
    #[param(identifying = false, default = 10)]
    max_rejects: u64,
) -> JobResult {
    if output == rejects || input == rejects || input == output {
        return Err("the input, the output and the rejects must be three files".into());
    }
    accept(&input, &output, max_rejects)?;
    write_rejects(&rejects)?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::fs::read_to_string;

    use batch_core::Call;
    use batch_core::testing::Test;

    use super::*;

    const SAMPLE: &str = include_str!("../data/payments.txt");

    fn sort(test: &Test, input: &str) -> Call<()> {
        bank_file::with(
            test.file("in.txt", input).into(),
            test.path("ok.csv").into(),
            test.path("bad.txt").into(),
            1,
        )
    }

    #[test]
    fn amounts_are_exact_and_rejects_are_as_they_came() {
        let mut test = Test::new();
        test.run(sort(&test, SAMPLE)).completed();
        assert_eq!(
            read_to_string(test.path("ok.csv")).unwrap(),
            "account,payee,amount,currency\n\
             DE0000000001,Harbour Books,1250.00,EUR\n\
             FR0000000002,Corner Café,10.10,EUR\n\
             DE0000000003,Müller & Co,0.20,EUR\n\
             NL0000000006,Canal Cycles,9999999999.99,EUR\n"
        );
        let rejected: String = SAMPLE.split_inclusive('\n').skip(4).take(2).collect();
        assert_eq!(read_to_string(test.path("bad.txt")).unwrap(), rejected);
    }

    #[test]
    fn a_file_that_lacks_any_line_gives_no_output() {
        for lost in SAMPLE.split_inclusive('\n') {
            let mut test = Test::new();
            let error = test.run(sort(&test, &SAMPLE.replace(lost, ""))).failed();
            assert!(error.contains("header") || error.contains("trailer"), "{error}");
            assert!(!test.path("ok.csv").exists());
        }
    }
}

use std::collections::HashSet;
use std::path::PathBuf;

use jiff::civil::Date;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::*;
use crate::ErrorKind;
use crate::model::encode;

#[derive(Serialize, Deserialize)]
enum Mode {
    FullLoad,
    Delta,
}

#[derive(Serialize, Deserialize)]
struct Rate(f64);

#[derive(Serialize, Deserialize)]
struct Window {
    days: u8,
}

fn of<T: Stored>() -> Parameter {
    Parameter::new::<T>("it", "", true)
}

fn give(parameter: Parameter, texts: &[&str]) -> Result<Value> {
    let parameters = [parameter];
    Ok(canonical(&parameters, from_text(&parameters, |_| Some(texts.to_vec())))?["it"].take())
}

fn omit(parameter: Parameter) -> Result<Value> {
    Ok(canonical(&[parameter], Arguments::new())?["it"].take())
}

fn refusal(outcome: Result<Value>) -> String {
    let error = outcome.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Usage);
    error.to_string()
}

#[test]
fn the_type_says_what_kind_of_parameter_it_is() {
    let kind = |it: Parameter| (it.required, it.list, it.flag, it.hint);
    assert_eq!(kind(of::<Date>()), (true, false, false, "DATE".into()));
    assert_eq!(kind(of::<Option<Rate>>()), (false, false, false, "NUMBER".into()));
    assert_eq!(kind(of::<Vec<PathBuf>>()), (true, true, false, "PATH".into()));
    assert_eq!(kind(of::<Option<Vec<String>>>()), (false, true, false, "TEXT".into()));
    assert_eq!(kind(of::<bool>()), (false, false, true, "BOOL".into()));
    assert_eq!(kind(of::<Window>()), (true, false, false, "JSON".into()));
    assert_eq!(of::<Vec<Mode>>().choices, ["full-load", "delta"]);
}

#[test]
fn equal_values_have_one_form() {
    assert_eq!(give(of::<Rate>(), &["0.190"]).unwrap(), json!(0.19));
    assert_eq!(give(of::<u32>(), &["007"]).unwrap(), json!(7));
    assert_eq!(give(of::<String>(), &["007"]).unwrap(), json!("007"));
    assert_eq!(give(of::<Date>(), &["20270102"]).unwrap(), json!("2027-01-02"));
    assert_eq!(give(of::<HashSet<u8>>(), &["3", "1", "2", "1"]).unwrap(), json!([1, 2, 3]));
    assert_eq!(give(of::<(u8, String)>(), &["1", "2"]).unwrap(), json!([1, "2"]));
    assert_eq!(give(of::<Window>(), &[r#"{ "days": 3 }"#]).unwrap(), json!({"days": 3}));
    for spelling in ["full-load", "FullLoad", "FULL_LOAD"] {
        assert_eq!(give(of::<Mode>(), &[spelling]).unwrap(), json!("FullLoad"));
    }
}

#[cfg(feature = "decimal")]
#[test]
fn a_decimal_loses_its_trailing_zeros() {
    for (text, form) in [("0.190", "0.19"), ("100", "100"), ("100.00", "100"), ("0.0", "0")] {
        assert_eq!(give(of::<rust_decimal::Decimal>(), &[text]).unwrap(), json!(form));
    }
}

#[test]
fn paths_are_absolute_whether_typed_or_passed() {
    let expected = json!([std::env::current_dir().unwrap().join("in")]);
    assert_eq!(give(of::<Vec<PathBuf>>(), &["./in/"]).unwrap(), expected);
    let passed = Arguments::from_iter([("it".to_owned(), json!(["in"]))]);
    assert_eq!(canonical(&[of::<Vec<PathBuf>>()], passed).unwrap()["it"], expected);
}

#[test]
fn an_absent_parameter_is_none_false_or_its_default() {
    assert_eq!(omit(of::<Option<u8>>()).unwrap(), Value::Null);
    assert_eq!(omit(of::<bool>()).unwrap(), json!(false));
    assert_eq!(give(of::<bool>(), &["true"]).unwrap(), json!(true));
    let mode = of::<Mode>().with_default(|| encode(&Mode::FullLoad));
    assert_eq!(mode.default.as_deref(), Some("full-load"));
    assert_eq!(omit(mode).unwrap(), json!("FullLoad"));
    assert_eq!(refusal(omit(of::<Date>())), "parameter `it` is required");
}

#[test]
fn a_refusal_names_the_parameter_and_what_would_do() {
    let invalid = |parameter, text: &str| {
        let prefix = format!("invalid value {text:?} for `it`: ");
        refusal(give(parameter, &[text])).strip_prefix(&prefix).unwrap().to_owned()
    };
    assert_eq!(invalid(of::<u8>(), "256"), r#"expected a whole number from 0 to 255, not "256""#);
    assert_eq!(
        invalid(of::<std::num::NonZeroU8>(), "0"),
        r#"expected a whole number from 1 to 255, not "0""#
    );
    assert_eq!(invalid(of::<Option<f64>>(), "NaN"), r#"expected a number such as 0.19, not "NaN""#);
    assert_eq!(invalid(of::<Mode>(), "all"), "expected one of full-load, delta");
    assert!(invalid(of::<Date>(), "2027-02-30").starts_with("expected a date such as"));
    let odd =
        |value: &Value| validate(value, |n: &u8| if n % 2 == 1 { Ok(()) } else { Err("even") });
    assert_eq!(invalid(of::<u8>().with_validation(odd), "2"), "even");
    let given = Arguments::from_iter([("if".to_owned(), json!(true))]);
    let unknown = canonical(&[of::<bool>()], given).unwrap_err();
    assert_eq!(unknown.to_string(), "the job has no parameter `if`. It takes `it`");
}

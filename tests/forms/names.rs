//! A name in a job's body means what it means in Rust, and a step runs only as a step.

use super::bodies::{call, outline};
use super::*;

#[step]
fn double(number: u32) -> u32 {
    number * 2
}

#[test]
fn a_step_reached_through_a_method_fails_the_job_instead_of_running_unrecorded() {
    #[step]
    fn copy() -> impl ChunkStep {
        read(one_to_ten::with()).write(store::with())
    }
    struct Helper;
    impl Helper {
        fn go(self, is_chunk_step: bool) {
            if is_chunk_step { drop(copy()) } else { assert_eq!(double(1), 2) }
        }
    }
    #[job]
    fn indirect(is_chunk_step: bool) -> JobResult<u32> {
        call(1)?;
        Helper.go(is_chunk_step);
        call(2)
    }
    for (is_chunk_step, name) in [(false, "double"), (true, "copy")] {
        let (mut test, service) = failing_at(&[]);
        let error = test.run(indirect::with(is_chunk_step)).failed();
        assert!(
            error.contains(&format!("reached the step `{name}` through other code")),
            "{error}"
        );
        assert_eq!(service.passed(), [1]);
    }
}

#[test]
fn a_tasklet_is_a_plain_function_to_tests_steps_and_listeners() {
    #[step(listener = |_| assert_eq!(double(3), 6))]
    fn quadruple(number: u32) -> u32 {
        double(double(number))
    }
    #[job(listener = |_| assert_eq!(double(4), 8))]
    fn outer() -> JobResult<u32> {
        quadruple(1)
    }
    assert_eq!(Test::new().run(outer::with()).completed(), 4);
    assert_eq!(quadruple(2), 8);
}

mod eu {
    #[batch_core::step(name = "bill-eu")]
    pub fn bill() -> String {
        "eu".to_owned()
    }
}

mod us {
    #[batch_core::step(name = "bill-us")]
    pub fn bill() -> String {
        "us".to_owned()
    }
}

#[test]
fn an_import_in_an_inner_block_hides_the_outer_one() {
    use eu::bill;
    #[job]
    fn billing(abroad: bool) -> JobResult<Vec<String>> {
        let mut billed = vec![];
        billed.push(bill()?);
        if abroad {
            billed.push(bill()?);
            use us::bill;
        }
        for _ in 0..1 {
            use self::{eu as there, us::bill as other};
            billed.extend([other()?, there::bill()?]);
        }
        billed.push(bill()?);
        Ok(billed)
    }
    let outcome = Test::new().run(billing::with(true));
    let steps = ["bill-eu", "bill-us", "bill-us#2[0]", "bill-eu#2[0]", "bill-eu#3"];
    assert_eq!(outcome.steps_run(), steps);
    assert_eq!(outcome.completed(), ["eu", "us", "us", "eu", "eu"]);
}

#[test]
fn a_variable_hides_a_step_only_within_its_scope() {
    #[job]
    fn scoped() -> JobResult<u32> {
        let mut total = double(1)?;
        {
            let double = |number: u32| number + 100;
            total += double(0);
            total += self::double(2)?;
        }
        match Some(|number: u32| number + 1000) {
            Some(double) if double(0) > 0 => total += double(0),
            _ => {}
        }
        if let Some(double) = None::<fn(u32) -> u32> {
            total += double(0);
        } else {
            total += double(3)?;
        }
        total += [|number: u32| number].map(|double| double(0))[0];
        let double = double(total)?;
        Ok(double)
    }
    let outcome = Test::new().run(scoped::with());
    assert_eq!(outcome.steps_run(), ["double", "double#2", "double#3", "double#4"]);
    assert_eq!(outcome.completed(), 2224);
}

#[test]
fn a_step_may_be_declared_in_a_branch_or_hide_a_stock_step() {
    mod own {
        use batch_core::prelude::*;

        #[step]
        fn move_file(number: u32) -> u32 {
            number
        }

        #[job]
        pub fn moving(is_late: bool) -> JobResult<u32> {
            if is_late {
                #[step]
                fn hurry() -> u32 {
                    5
                }
                return self::move_file(hurry()?);
            }
            Ok(0)
        }
    }
    assert_eq!(Test::new().run(own::moving::with(true)).completed(), 5);
}

#[test]
fn a_plain_function_that_hides_a_step_does_not_run_that_step() {
    #[job]
    fn hiding() -> JobResult<u32> {
        call(1)?;
        {
            fn double(number: u32) -> u32 {
                number
            }
            double(1)
        }
    }
    let (mut test, service) = failing_at(&[]);
    let error = test.run(hiding::with()).failed();
    assert!(
        error.contains("`double`, which there is a plain function that hides a step"),
        "{error}"
    );
    assert_eq!(service.passed(), [0; 0]);
}

#[test]
fn macros_that_call_no_step_compile_and_may_fail_the_job() {
    macro_rules! bail {
        ($message:literal) => {
            return Err($message.into())
        };
    }
    macro_rules! ensure {
        ($condition:expr) => {
            if !$condition {
                bail!("not so");
            }
        };
    }
    #[job]
    fn with_macros(base: u32) -> JobResult<u32> {
        //! Its doc is inside.
        macro_rules! above_base {
            ($number:expr) => {
                base + $number
            };
        }
        let next = |number: u32| number + 1;
        ensure!(next(base) > 1);
        if base > 9 {
            bail!("too high");
        }
        assert_eq!(serde_json::json!({ "base": Vec::<u8>::new().len() })["base"], 0);
        if cfg!(not(any(windows, target_os = "none"))) || cfg!(windows) {
            double(above_base!(1))
        } else {
            Ok(0)
        }
    }
    assert_eq!(Test::new().run(with_macros::with(2)).completed(), 6);
    assert!(Test::new().run(with_macros::with(0)).failed().contains("not so"));
    assert!(Test::new().run(with_macros::with(10)).failed().contains("too high"));
    assert_eq!(<with_macros as batch_core::Job>::JOB.doc, "Its doc is inside.");
}

#[test]
fn cfg_applies_to_parameters_statements_and_arms() {
    #[processor]
    fn scale(number: u32, #[cfg(not(test))] lost: Missing, #[cfg(test)] factor: u32) -> u32 {
        number * factor
    }
    #[step]
    fn sum(
        #[cfg(test)] first: u32,
        #[cfg(not(test))]
        #[resource]
        lost: &Missing,
        second: u32,
    ) -> u32 {
        first + scale(second, 10)
    }
    #[job]
    #[forbid(dead_code)]
    fn conditional(#[cfg(not(test))] lost: Missing, kind: u32) -> JobResult<u32> {
        #[cfg(not(test))]
        missing(lost)?;
        #[cfg(test)]
        let first = sum(
            1,
            #[cfg(not(test))]
            missing()?,
            2,
        )?;
        let second = match kind {
            #[cfg(not(test))]
            0 => missing()?,
            #[cfg(all(test, not(test)))]
            1 => double(1)?,
            _ => double(first)?,
        };
        #[cfg(test)]
        {
            double(second)
        }
        #[cfg(not(test))]
        {
            missing()
        }
    }
    let _ = scale::with(10);
    let outcome = Test::new().run(conditional::with(1));
    // A call that is turned off keeps its number.
    assert_eq!(outcome.steps_run(), ["sum", "double#2", "double#3"]);
    assert_eq!(outcome.completed(), 84);
    assert_eq!(outline::<conditional>(), "0 <kind>{_: 2} 3");
}

#[test]
fn a_macro_may_bind_a_variable_or_choose_by_configuration() {
    macro_rules! bind {
        ($name:ident = $value:expr) => {
            let $name = $value;
        };
    }
    #[job]
    fn bound() -> JobResult<u32> {
        bind!(number = 2);
        let factor = cfg_select! {
            not(test) => 0,
            _ => 10,
        };
        double(number * factor)
    }
    assert_eq!(Test::new().run(bound::with()).completed(), 40);
}

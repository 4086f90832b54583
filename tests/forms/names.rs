//! A name in a job's body means what it means in Rust, and a step runs only as a step.

use super::*;

#[step]
fn call(number: u32, #[resource] service: &Service) -> Result<u32, Down> {
    service.call(number)
}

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

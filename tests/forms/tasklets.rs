use super::*;

#[test]
fn a_tasklets_writes_commit_with_its_result() {
    #[step]
    fn insert(
        number: u32,
        transaction: &Transaction,
        #[resource] service: &Service,
    ) -> anyhow::Result<u32> {
        store(&number, transaction)?;
        Ok(service.call(number)? * 2)
    }
    let (mut test, _) = failing_at(&[7]);
    assert!(test.run(insert::with(7)).failed().contains("failed at 7"));
    assert_eq!(test.run(insert::with(7)).completed(), 14);
    assert_eq!(stored(&test), [7]);
}

#[test]
fn a_tasklet_that_repeats_resumes_at_its_round() {
    #[step]
    fn count(
        mut list: Vec<u32>,
        #[state] done: &mut usize,
        transaction: &Transaction,
        #[resource] service: &Service,
    ) -> anyhow::Result<Repeat<usize>> {
        let Some(&number) = list.split_off(*done).first() else { return Ok(Repeat::Done(*done)) };
        *done += 1;
        store(&number, transaction)?;
        service.call(number)?;
        Ok(Repeat::Again)
    }
    let (mut test, service) = failing_at(&[7]);
    test.run(count::with(vec![5, 6, 7, 8])).failed();
    assert_eq!(stored(&test), [5, 6]);
    assert_eq!(test.run(count::with(vec![5, 6, 7, 8])).completed(), 4);
    assert_eq!((stored(&test), service.passed()), (vec![5, 6, 7, 8], vec![5, 6, 7, 8]));
}

#[test]
fn each_retry_rule_applies_to_its_errors() {
    #[step(retry(2, when!(Down(1))), retry(Retry::attempts(3), when!(Down(2))))]
    fn call(number: u32, #[resource] service: &Service) -> Result<u32, Down> {
        service.call(number)
    }
    let (mut test, _) = failing_at(&[1, 1, 2, 2, 3]);
    let statuses = [1, 2, 3].map(|number| test.run(call::with(number)).status);
    assert_eq!(statuses, [Status::Failed, Status::Completed, Status::Failed]);
}

#[test]
fn a_tasklets_key_and_step_id_survive_a_restart() {
    type Seen = Arc<Mutex<Vec<(ItemKey, u128)>>>;
    #[step]
    fn charge(
        key: ItemKey,
        context: &Context<'_>,
        #[resource] seen: &Seen,
        #[resource] service: &Service,
    ) -> Result<u32, Down> {
        seen.lock().unwrap().push((key, context.step_id()));
        service.call(7)
    }
    let seen = Seen::default();
    let mut test = failing_at(&[7]).0.resource(seen.clone());
    test.run(charge::with()).failed();
    test.run(charge::with()).completed();
    let seen = seen.lock().unwrap();
    assert_eq!(seen[0], seen[1]);
}

#[test]
fn borrowed_arguments_are_stored_and_lent_again() {
    #[step]
    fn describe(
        describe: &str,
        path: &Path,
        list: &[u8],
        date: &Date,
        note: Option<&str>,
        r#type: Option<&Path>,
    ) -> Option<String> {
        Some(format!("{describe} {} {list:?} {date} {note:?} {type:?}", path.display()))
    }
    let date = Date::constant(2027, 1, 2);
    let call = describe::with("a", Path::new("b"), &[3], &date, Some("e"), None);
    assert_eq!(Test::new().run(call).completed().unwrap(), r#"a b [3] 2027-01-02 Some("e") None"#);
}

#[test]
fn options_reach_the_runtime() {
    static STARTS: Mutex<Vec<String>> = Mutex::new(Vec::new());
    fn note(event: &Event<'_>) {
        if let Event::StepStarted { step, .. } = event {
            STARTS.lock().unwrap().push((*step).to_owned());
        }
    }
    #[step(rerun, name = "warm.up", listener = note)]
    fn warm_up() {}
    #[step(start_limit = 2, database = "other", listener = note, listener = |_| ())]
    fn call(#[resource] service: &Service) -> Result<u32, Down> {
        service.call(7)
    }
    #[job]
    fn both() -> JobResult<u32> {
        warm_up()?;
        call()
    }
    let (mut test, _) = failing_at(&[7, 7]);
    for _ in 0..3 {
        test.run(both::with()).failed();
    }
    assert_eq!(*STARTS.lock().unwrap(), ["warm.up", "call", "warm.up", "call", "warm.up"]);
}

#[test]
fn a_chunk_step_may_fail_to_build_its_pipeline() {
    #[step(chunk = 4)]
    fn copy(#[resource] service: &Service) -> Result<impl ChunkStep, Down> {
        service.call(7)?;
        Ok(read(one_to_ten::with()).write(store::with()))
    }
    resumes(copy::with(), &[], 1..=10);
}

#[test]
fn a_set_in_another_order_is_the_same_argument() {
    use std::collections::HashSet;
    #[step]
    fn collect() -> HashSet<u32> {
        (0..100).collect()
    }
    #[step]
    fn count(set: &HashSet<u32>, other: Option<HashSet<u32>>) -> usize {
        set.len() + other.map_or(0, |other| other.len())
    }
    #[step]
    fn call(#[resource] service: &Service) -> Result<u32, Down> {
        service.call(7)
    }
    #[job]
    fn all() -> JobResult<usize> {
        let set = collect()?;
        let count = count(&set, Some(set.clone()))?;
        call().map(|_| count)
    }
    let (mut test, _) = failing_at(&[7]);
    test.run(all::with()).failed();
    assert_eq!(test.run(all::with()).completed(), 200);
}

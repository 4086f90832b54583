use crate::ErrorKind;
use crate::database::{Database, Transaction};

fn server() -> Database {
    std::env::var("BATCH_TEST_POSTGRES").unwrap().parse().unwrap()
}

#[test]
#[ignore = "needs the server of scripts/test-servers"]
fn a_frozen_owner_is_evicted_and_commits_nothing() {
    let key = uuid::Uuid::new_v4().to_string();
    let claim = || {
        let transaction = Transaction::new(server().connect().unwrap());
        transaction.connection().driver().evict_and_hold(&key).unwrap();
        transaction.serialize_on(&format!("{key}/row")).unwrap();
        transaction
    };
    let frozen = claim();
    let successor = claim();
    assert_eq!(frozen.commit().unwrap_err().kind(), ErrorKind::Transient);
    successor.commit().unwrap();
}

#[test]
#[ignore = "needs the server of scripts/test-servers"]
fn a_lock_whose_session_was_ended_is_lost() {
    let key = uuid::Uuid::new_v4().to_string();
    let mut lock = server().try_lock(&key).unwrap().unwrap();
    server().connect().unwrap().driver().evict_and_hold(&key).unwrap();
    assert_eq!(lock.stop_requested().unwrap_err().kind(), ErrorKind::Transient);
}

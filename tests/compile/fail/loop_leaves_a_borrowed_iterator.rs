use batch_core::prelude::*;

#[step]
fn load(_name: &str) {}

#[job]
fn nightly(names: Vec<String>) -> JobResult {
    let mut rest = names.iter();
    for name in rest.by_ref() {
        load(name)?;
        if name == "last-urgent" {
            break;
        }
    }
    partition(rest, |name| load(name))?;
    Ok(())
}

fn main() {}

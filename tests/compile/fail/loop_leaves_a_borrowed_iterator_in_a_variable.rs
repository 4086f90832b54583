use batch_core::prelude::*;

#[step]
fn load(_name: &str) {}

#[job]
fn nightly(names: Vec<String>) -> JobResult {
    let mut rest = names.iter();
    let urgent = rest.by_ref().take(10);
    for name in urgent {
        load(name)?;
        if name == "last-urgent" {
            break;
        }
    }
    partition(rest, |name| load(name))?;
    Ok(())
}

fn main() {}

//! What a programmer does to a body between two runs.

use crate::body::{Block, Call, Maker, Statement};
use crate::edit_kind::Edit;

const EDITS: [Edit; 7] = {
    use Edit::*;
    [Add, Rename, Remove, WrapInFor, AddTicket, MoveToJob, Swap]
};

/// The body with one edit, of each kind in turn as `turn` grows.
pub fn edited(original: &Block, turn: u64, maker: &mut Maker) -> (Edit, Block) {
    let kinds = EDITS.iter().cycle().skip(turn as usize % EDITS.len());
    for &edit in kinds.flat_map(|edit| [edit; 50]) {
        let mut body = original.clone();
        if apply(edit, some_block(&mut body, maker), maker) {
            return (edit, body);
        }
    }
    unreachable!("the edits go round without end")
}

fn some_block<'a>(block: &'a mut Block, maker: &mut Maker) -> &'a mut Block {
    let count = block.iter_mut().flat_map(Statement::blocks).count();
    if count == 0 || maker.random.bool() {
        return block;
    }
    let inner = block.iter_mut().flat_map(Statement::blocks).nth(maker.random.usize(..count));
    some_block(inner.expect("it was counted"), maker)
}

/// Says whether it could be done at the place that it picked.
fn apply(edit: Edit, block: &mut Block, maker: &mut Maker) -> bool {
    let at = maker.random.usize(..block.len().max(1));
    let leaves = |statement: &Statement| statement.has(&|it| matches!(it, Statement::LeaveIf(..)));
    match edit {
        Edit::Add => block.insert(at, Statement::Call(maker.step())),
        Edit::AddTicket => block.insert(at, Statement::Ticket(maker.number())),
        _ if block.get(at).is_none_or(|it| matches!(it, Statement::LeaveIf(..))) => return false,
        // A job must call something.
        Edit::Remove if at > 0 => drop(block.remove(at)),
        Edit::Rename => match block[at].calls().pop() {
            Some(Call::Step(name @ "load", _)) => *name = "import",
            Some(Call::Step(name, _)) => *name = "task",
            Some(Call::Job(number, _)) => *number = maker.number(),
            None => return false,
        },
        Edit::WrapInFor => {
            let body = vec![block[at].clone()];
            block[at] = Statement::For { list: "", is_numbered: false, body };
        }
        Edit::MoveToJob if !leaves(&block[at]) => {
            block[at] = Statement::Call(Call::Job(maker.number(), vec![block[at].clone()]));
        }
        // To swap two equal calls is no edit that a program could see.
        Edit::Swap if at > 0 && !(block[at].has_ticket() && block[at - 1].has_ticket()) => {
            block.swap(at - 1, at);
        }
        _ => return false,
    }
    true
}

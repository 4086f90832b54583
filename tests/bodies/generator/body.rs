//! The shapes that a body can have, and random ones.

pub type Block = Vec<Statement>;

#[derive(Clone)]
pub enum Statement {
    Call(Call),
    /// Keeps the answer of a step that has no arguments.
    Ticket(u32),
    If(&'static str, Block, Block),
    For {
        list: &'static str,
        is_numbered: bool,
        body: Block,
    },
    /// `if … { continue; }` and the like.
    LeaveIf(&'static str, &'static str),
    Partition(&'static str, Call),
    Split(Call, Call),
    /// Alerts, and passes the failure on.
    Alert(Call),
    /// Takes the block if the call fails.
    Recover(Call, Block),
}

/// The number of a step's call is part of its argument, and so of its effect.
#[derive(Clone)]
pub enum Call {
    Step(&'static str, u32),
    Job(u32, Block),
}

const CONDITIONS: [&str; 5] = ["a", "!a", "b", "decide()?", "at.ends_with('q')"];

pub struct Maker {
    pub random: fastrand::Rng,
    numbers: u32,
}

/// Where a statement is to stand.
#[derive(Clone, Copy, Default)]
struct Within {
    depth: u32,
    lists: u32,
}

impl Maker {
    pub fn new(seed: u64) -> Self {
        Self { random: fastrand::Rng::with_seed(seed), numbers: 0 }
    }

    pub fn body(&mut self) -> Block {
        (0..5).map(|_| self.statement(Within::default())).collect()
    }

    pub fn number(&mut self) -> u32 {
        self.numbers += 1;
        self.numbers
    }

    pub fn step(&mut self) -> Call {
        Call::Step(self.one_of(&["work", "load"]), self.number())
    }

    fn one_of(&mut self, choices: &[&'static str]) -> &'static str {
        choices[self.random.usize(..choices.len())]
    }

    fn block(&mut self, within: Within) -> Block {
        let within = Within { depth: within.depth + 1, ..within };
        (0..self.random.usize(1..=2)).map(|_| self.statement(within)).collect()
    }

    fn call(&mut self, within: Within) -> Call {
        if within.depth > 1 || self.random.bool() {
            return self.step();
        }
        let mut body = self.block(within);
        if self.random.u8(..4) == 0 {
            body.push(Statement::LeaveIf("at.ends_with('q')", "return Ok(())"));
            body.push(Statement::Call(self.step()));
        }
        Call::Job(self.number(), body)
    }

    fn statement(&mut self, within: Within) -> Statement {
        let in_list = Within { lists: within.lists + 1, ..within };
        let list = self.one_of(&["xs", "ys"]);
        match self.random.u8(if within.depth < 3 { 0..14 } else { 0..3 }) {
            2 => Statement::Ticket(self.number()),
            3 => Statement::If(self.one_of(&CONDITIONS), self.block(within), self.block(within)),
            4 => Statement::If(self.one_of(&CONDITIONS), self.block(within), Block::new()),
            5 => {
                let same = vec![Statement::Call(self.step())];
                Statement::If(self.one_of(&CONDITIONS), same.clone(), same)
            }
            6 | 7 if within.lists < 2 => {
                let mut body = self.block(in_list);
                if self.random.u8(..3) == 0 {
                    let exit = self.one_of(&["continue", "break"]);
                    body.push(Statement::LeaveIf("at.ends_with('q')", exit));
                    body.push(Statement::Call(self.step()));
                }
                Statement::For { list, is_numbered: self.random.u8(..3) == 0, body }
            }
            8 if within.lists < 2 => Statement::Partition(list, self.call(in_list)),
            9 => Statement::Split(self.call(within), self.call(within)),
            10 => Statement::Alert(self.call(within)),
            11 => {
                let mut call = self.call(within);
                if let Call::Job(_, body) = &mut call {
                    body.push(Statement::LeaveIf(
                        "!at.ends_with('p')",
                        "return Err(\"no\".into())",
                    ));
                }
                Statement::Recover(call, self.block(within))
            }
            12 => {
                let twice = self.step();
                Statement::Recover(twice.clone(), vec![Statement::Call(twice)])
            }
            _ => Statement::Call(self.call(within)),
        }
    }
}

impl Statement {
    pub fn calls(&mut self) -> Vec<&mut Call> {
        match self {
            Self::Call(call) | Self::Partition(_, call) => vec![call],
            Self::Alert(call) | Self::Recover(call, _) => vec![call],
            Self::Split(one, other) => vec![one, other],
            _ => Vec::new(),
        }
    }

    /// The blocks directly within it, those of nested jobs included.
    pub fn blocks(&mut self) -> Vec<&mut Block> {
        match self {
            Self::If(_, yes, no) => vec![yes, no],
            Self::For { body, .. } => vec![body],
            Self::Recover(call, block) => call.body().into_iter().chain([block]).collect(),
            _ => self.calls().into_iter().filter_map(Call::body).collect(),
        }
    }

    /// Whether this is true of it or of a statement within it.
    pub fn has(&self, test: &dyn Fn(&Self) -> bool) -> bool {
        test(self) || self.clone().blocks().into_iter().flatten().any(|inner| inner.has(test))
    }

    pub fn has_ticket(&self) -> bool {
        self.has(&|statement| matches!(statement, Self::Ticket(_)))
    }
}

impl Call {
    fn body(&mut self) -> Option<&mut Block> {
        if let Self::Job(_, body) = self { Some(body) } else { None }
    }
}

/// Whether a list in another order can change a round's name, or the rounds that make some call.
pub fn depends_on_order(body: &Block) -> bool {
    let is_conditional = |inner: &Statement| match inner {
        Statement::If(..) | Statement::Recover(..) => inner.has_ticket(),
        _ => matches!(inner, Statement::LeaveIf(..)),
    };
    let in_loop = |statement: &Statement| match statement {
        Statement::For { is_numbered, .. } => {
            *is_numbered
                || statement.has(&|inner| matches!(inner, Statement::LeaveIf(_, "break")))
                || statement.has_ticket() && statement.has(&is_conditional)
        }
        _ => false,
    };
    body.iter().any(|statement| statement.has(&in_loop))
}

//! A body as Rust. The text is the same with `#[job]` and without.

use crate::body::{Block, Call, Statement};

/// The job `nightly`, and those within it.
pub fn jobs(body: &Block, has_attributes: bool) -> String {
    let mut source = Source { functions: String::new(), has_attributes };
    source.function("nightly", body);
    source.functions
}

struct Source {
    functions: String,
    has_attributes: bool,
}

impl Source {
    fn function(&mut self, name: &str, body: &Block) {
        let (job, may_change) = match self.has_attributes {
            true => ("#[job] ", "#[param(identifying = false)] "),
            false => ("", ""),
        };
        let parameters = ["at: String", "a: bool", "b: bool", "xs: Vec<String>", "ys: Vec<String>"];
        let parameters = parameters.map(|parameter| format!("{may_change}{parameter}")).join(", ");
        let body = self.block(body);
        self.functions +=
            &format!("{job}pub fn {name}({parameters}) -> JobResult {{\n{body}Ok(())\n}}\n");
    }

    fn block(&mut self, block: &Block) -> String {
        block.iter().map(|statement| self.statement(statement) + "\n").collect()
    }

    /// `at` lists the elements of the rounds around a call, so that each call has its own effect.
    fn statement(&mut self, statement: &Statement) -> String {
        match statement {
            Statement::Call(call) => format!("{}?;", self.call(call, "")),
            Statement::Ticket(number) => {
                format!("let drawn = ticket()?; drawn.keep(format!(\"{number}{{at}}\"));")
            }
            Statement::If(condition, yes, no) => {
                format!("if {condition} {{\n{}}} else {{\n{}}}", self.block(yes), self.block(no))
            }
            Statement::For { list: "", body, .. } => {
                format!("for _ in [\"once\"] {{\n{}}}", self.block(body))
            }
            Statement::For { list, is_numbered, body } => {
                let head = match is_numbered {
                    true => format!("(_, x) in {list}.iter().enumerate()"),
                    false => format!("x in &{list}"),
                };
                format!("for {head} {{ let at = format!(\"{{at}} {{x}}\");\n{}}}", self.block(body))
            }
            Statement::LeaveIf(condition, exit) => format!("if {condition} {{ {exit}; }}"),
            Statement::Partition(list, call) => {
                format!("partition(&{list}, |x| {})?;", self.call(call, " {x}"))
            }
            Statement::Split(one, other) => {
                format!("split(({}, {}))?;", self.call(one, ""), self.call(other, ""))
            }
            Statement::Alert(call) => format!(
                "if let Err(failure) = {} {{ alert()?; return Err(failure); }}",
                self.call(call, "")
            ),
            Statement::Recover(call, block) => {
                format!("if {}.is_err() {{\n{}}}", self.call(call, ""), self.block(block))
            }
        }
    }

    fn call(&mut self, call: &Call, element: &str) -> String {
        match call {
            Call::Step(name, number) => format!("{name}(&format!(\"{number}{{at}}{element}\"))"),
            Call::Job(number, body) => {
                self.function(&format!("job{number}"), body);
                format!("job{number}(format!(\"{{at}}{element}\"), a, b, xs.clone(), ys.clone())")
            }
        }
    }
}

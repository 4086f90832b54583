//! `if`, `match`, `let … else`, `&&` and `||`.

use syn::visit_mut::VisitMut;
use syn::{BinOp, Error, Expr, ExprBinary, ExprIf, ExprMatch, Pat, Stmt, UnOp};

use super::body::{Body, Context, Use};
use super::graph::{self, Node};
use super::syntax::{self, text};
use crate::conditional::is_off;
use crate::options::ungrouped;

/// The outcome for which a test holds.
#[derive(Clone, Copy, PartialEq)]
enum Test {
    Success,
    Failure,
    /// Some failures, or successes too.
    Other,
}

impl Body {
    /// A branch that only computes a value is left out, unless it is what handles a failure.
    fn branch(&mut self, subject: String, arms: Vec<(String, Vec<Node>)>, handles: bool) {
        let matters = handles || arms.iter().any(|(_, nodes)| !nodes.is_empty());
        if matters && self.context.hidden.is_none() {
            self.nodes.push(Node::Branch { subject, arms });
        }
    }

    /// `is_passed_on` is for an `if` that tests a variable first, which the next statement passes on.
    pub(super) fn choice(&mut self, choice: &mut ExprIf, usage: Use, is_passed_on: bool) {
        let subject = text(&choice.cond);
        let constant = match ungrouped(&choice.cond) {
            Expr::Lit(syn::ExprLit { lit: syn::Lit::Bool(constant), .. }) => Some(constant.value),
            _ => None,
        };
        let tests = self.tests(&choice.cond);
        let is_followed = self.context.hidden.is_none();
        let needs_else =
            tests.iter().skip(usize::from(is_passed_on)).any(|test| *test == Test::Success);
        if is_followed && needs_else && choice.else_branch.is_none() {
            let message = "if this step fails, the job goes on as if nothing had happened. Add `?` to the call to fail the job, or an `else` for the recovery";
            self.report(Error::new_spanned(&choice.cond, message));
        }
        let yes = self.scoped(|body| {
            body.condition(&mut choice.cond, Use::Matched);
            body.route(constant == Some(false), |body| body.block(&mut choice.then_branch, usage))
        });
        let no = self.route(constant == Some(true), |body| {
            if let Some((_, otherwise)) = &mut choice.else_branch {
                body.expr(otherwise, usage);
            }
        });
        self.branch(subject, yes_or_no(yes, no), !tests.is_empty());
    }

    /// The tests of steps' outcomes in a condition.
    fn tests(&self, condition: &Expr) -> Vec<Test> {
        match ungrouped(condition) {
            Expr::Let(test) if self.is_outcome(&test.expr) => vec![test_of(&test.pat)],
            Expr::MethodCall(test)
                if syntax::tests_outcome(test) && self.is_outcome(&test.receiver) =>
            {
                vec![if test.method == "is_ok" { Test::Success } else { Test::Failure }]
            }
            Expr::Binary(both) if syntax::short_circuits(both) => {
                [self.tests(&both.left), self.tests(&both.right)].concat()
            }
            Expr::Unary(not) if matches!(not.op, UnOp::Not(_)) => {
                let opposite =
                    |test| if test == Test::Success { Test::Failure } else { Test::Success };
                self.tests(&not.expr).into_iter().map(opposite).collect()
            }
            _ => Vec::new(),
        }
    }

    /// Whether this is the `if` of `let r = a(); if r.is_err() { … } r?`.
    pub(super) fn is_passed_on(&self, expr: &Expr, next: Option<&Stmt>, tail: Use) -> bool {
        let (Expr::If(_), Some(held), Some(next)) = (expr, &self.held, next) else { return false };
        syntax::use_of(held, next, tail) == Use::Tried && !syntax::may_change(held, expr)
    }

    /// Follows such an `if`. An arm that only a failure takes is sure to end in that failure.
    pub(super) fn choice_before_passing_on(&mut self, choice: &mut ExprIf) {
        let failing = match (ungrouped(&choice.cond), &self.tests(&choice.cond)[..]) {
            (Expr::Let(_) | Expr::MethodCall(_), [Test::Failure]) => Some(0),
            (Expr::MethodCall(_), [Test::Success]) => Some(1),
            _ => None,
        };
        self.choice(choice, Use::Value, true);
        if let (Some(arm), Some(Node::Branch { arms, .. })) = (failing, self.nodes.last_mut())
            && !graph::diverges(&arms[arm].1)
        {
            arms[arm].1.push(Node::Fail);
        }
    }

    /// In the condition of an `if`, `is_ok` and `is_err` handle a failure.
    fn condition(&mut self, condition: &mut Expr, usage: Use) {
        match condition {
            Expr::MethodCall(test)
                if syntax::tests_outcome(test) && self.is_outcome(&test.receiver) =>
            {
                self.expr(&mut test.receiver, usage);
            }
            Expr::Binary(both) if syntax::short_circuits(both) => self.short_circuit(both, usage),
            Expr::Unary(not) if matches!(not.op, UnOp::Not(_)) => {
                self.condition(&mut not.expr, usage)
            }
            Expr::Paren(inner) => self.condition(&mut inner.expr, usage),
            Expr::Group(inner) => self.condition(&mut inner.expr, usage),
            _ => self.expr(condition, Use::Value),
        }
    }

    pub(super) fn short_circuit(&mut self, both: &mut ExprBinary, usage: Use) {
        let subject = text(&both.left);
        self.condition(&mut both.left, usage);
        let right = self.route(false, |body| body.condition(&mut both.right, usage));
        let arms = match both.op {
            BinOp::And(_) => yes_or_no(right, Vec::new()),
            _ => yes_or_no(Vec::new(), right),
        };
        self.branch(subject, arms, false);
    }

    pub(super) fn let_else(&mut self, pattern: &Pat, value: &mut Expr, otherwise: &mut Expr) {
        let subject = text(value);
        self.expr(value, Use::Matched);
        let mut otherwise = self.route(false, |body| body.expr(otherwise, Use::Value));
        // It cannot go on, so a macro or a method ends it, and those can only fail.
        if !graph::diverges(&otherwise) {
            otherwise.push(Node::Fail);
        }
        self.branch(
            subject,
            vec![(text(pattern), Vec::new()), ("else".to_owned(), otherwise)],
            false,
        );
    }

    pub(super) fn cases(&mut self, choice: &mut ExprMatch, usage: Use) {
        let (subject, handles) = (text(&choice.expr), self.is_outcome(&choice.expr));
        self.expr(&mut choice.expr, Use::Matched);
        let mut arms = Vec::new();
        for arm in &mut choice.arms {
            if is_off(arm) {
                self.sites.pass_over(arm);
                continue;
            }
            let (label, sites) = (text(&arm.pat), self.sites.count());
            let nodes = self.scoped(|body| {
                body.scope.bind(&arm.pat);
                let guard = Context { hidden: Some("a `match` guard"), ..body.context };
                body.within(guard, |body| body.visit_pat_mut(&mut arm.pat));
                body.route(false, |body| body.expr(&mut arm.body, usage))
            });
            arms.push((label, nodes));
            if self.sites.count() > sites {
                // Only rustc can tell that the arms before leave nothing for this one.
                arm.attrs.push(syn::parse_quote_spanned!(arm.fat_arrow_token.spans[0]=> #[deny(unreachable_patterns, reason = "the step in this arm can never run")]));
            }
        }
        self.branch(subject, arms, handles);
    }
}

fn yes_or_no(yes: Vec<Node>, no: Vec<Node>) -> Vec<(String, Vec<Node>)> {
    vec![("yes".to_owned(), yes), ("no".to_owned(), no)]
}

fn test_of(pattern: &Pat) -> Test {
    match pattern {
        Pat::TupleStruct(syn::PatTupleStruct { path, .. })
        | Pat::Struct(syn::PatStruct { path, .. }) => {
            if syntax::last_name(path) == "Err" {
                Test::Failure
            } else {
                Test::Success
            }
        }
        Pat::Or(any) if any.cases.iter().all(|case| test_of(case) == Test::Success) => {
            Test::Success
        }
        Pat::Ident(syn::PatIdent { subpat: Some((_, inner)), .. })
        | Pat::Paren(syn::PatParen { pat: inner, .. })
        | Pat::Reference(syn::PatReference { pat: inner, .. }) => test_of(inner),
        _ => Test::Other,
    }
}

//! Follows the control flow of a job's body.
//!
//! An expression with a mistake is replaced by its error, which rustc then reports alone.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::visit_mut::{self, VisitMut};
use syn::{
    Block, Error, Expr, ExprForLoop, ExprIf, ExprMatch, Ident, ItemFn, Lifetime, Local, Macro,
    Path, Stmt, parse_quote,
};

use super::graph::{self, Node};
use super::syntax::{self, Locals, text};
use crate::options::ungrouped;
use crate::paths;

/// What becomes of an expression's value, if that is a step's outcome.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Use {
    /// Nothing that deals with a failure.
    Value,
    /// `?` follows.
    Tried,
    /// A pattern or a condition looks at it.
    Matched,
    /// It is the job's own outcome.
    Returned,
}

impl Use {
    /// The use of an outcome that reaches this one later: only a failure is sure to end the job.
    pub fn passed_on(self) -> Self {
        if self == Self::Returned { Self::Tried } else { self }
    }
}

/// A job's body, as far as it has been read.
pub(super) struct Body {
    pub job: Ident,
    pub locals: Locals,
    /// The distinct steps and jobs that are called.
    pub callees: Vec<Path>,
    /// For each call, the index of its callee, or `None` for `pause()`.
    pub sites: Vec<Option<usize>>,
    pub handled: Vec<usize>,
    /// The nodes of the block being read, and in the end those of the whole body.
    pub nodes: Vec<Node>,
    /// Whether a mistake was found.
    pub is_flawed: bool,
    /// Whether the block being read can never be entered.
    pub is_dead: bool,
    /// Where we are, if the graph cannot follow a call from there.
    pub hidden: Option<&'static str>,
    /// The variable in which the statement before this one put a call's outcome.
    pub held: Option<Ident>,
    loops: Vec<Option<Lifetime>>,
}

impl Body {
    pub fn rewrite(item: &mut ItemFn) -> Self {
        let mut body = Self {
            job: item.sig.ident.clone(),
            locals: Locals::of(item),
            callees: Vec::new(),
            sites: Vec::new(),
            handled: Vec::new(),
            nodes: Vec::new(),
            is_flawed: false,
            is_dead: false,
            hidden: None,
            held: None,
            loops: Vec::new(),
        };
        body.block(&mut item.block, Use::Returned);
        if matches!(body.nodes.last(), Some(Node::End)) {
            body.nodes.pop();
        }
        if body.callees.is_empty() && !body.is_flawed {
            let message = "this job calls no step, so it would do nothing. Call a function marked `#[step]`, as in `load(&path)?;`";
            let mistake = body.mistake(&item.sig.ident, message);
            item.block.stmts.insert(0, Stmt::Expr(mistake, None));
        }
        if body.is_flawed {
            item.attrs.push(parse_quote!(#[allow(unreachable_code, unused)]));
        }
        body
    }

    /// The error, as an expression to put in the mistake's place.
    pub fn refuse(&mut self, error: &Error) -> Expr {
        self.is_flawed = true;
        let error = error.to_compile_error();
        Expr::Verbatim(quote!({ (#error) }))
    }

    fn mistake(&mut self, blamed: &impl ToTokens, message: impl std::fmt::Display) -> Expr {
        self.refuse(&Error::new_spanned(blamed, message))
    }

    pub fn expr(&mut self, expr: &mut Expr, usage: Use) {
        let replacement = match expr {
            Expr::Paren(inner) => return self.expr(&mut inner.expr, usage),
            Expr::Group(inner) => return self.expr(&mut inner.expr, usage),
            Expr::Block(inner) if inner.label.is_none() => {
                return self.block(&mut inner.block, usage);
            }
            Expr::If(choice) if self.hidden.is_none() => return self.choice(choice, usage),
            Expr::Match(choice) if self.hidden.is_none() => return self.cases(choice, usage),
            Expr::Call(_) | Expr::MethodCall(_) => self.call(expr, usage),
            Expr::Path(_) => self.path(expr),
            Expr::Macro(invoked) => self.invocation(&invoked.mac),
            _ if self.hidden.is_some() => self.parts(expr),
            _ => self.control(expr),
        };
        if usage == Use::Tried && syntax::is_call_of(expr, "Err") || usage == Use::Returned {
            self.leave(if syntax::is_call_of(expr, "Err") { Node::Fail } else { Node::End });
        }
        if let Some(replacement) = replacement {
            *expr = replacement;
        }
    }

    /// Reads the parts of an expression that has no bearing on the flow itself.
    pub fn parts(&mut self, expr: &mut Expr) -> Option<Expr> {
        visit_mut::visit_expr_mut(self, expr);
        None
    }

    /// Reads what the graph cannot follow, where any call is a mistake.
    pub fn hide(&mut self, place: &'static str, read: impl FnOnce(&mut Self)) {
        let outer = self.hidden.replace(place);
        read(self);
        self.hidden = outer;
    }

    fn control(&mut self, expr: &mut Expr) -> Option<Expr> {
        const ROUNDS: &str = "a restart could not tell its rounds apart. Use `for` over a list, or a tasklet that returns `Repeat`";
        match expr {
            Expr::Try(tried) => self.expr(&mut tried.expr, Use::Tried),
            Expr::Let(test) => self.expr(&mut test.expr, Use::Matched),
            Expr::Return(leaving) => match &mut leaving.expr {
                Some(outcome) => self.expr(outcome, Use::Returned),
                None => self.leave(Node::End),
            },
            Expr::Break(leaving) => self.jump(leaving.label.as_ref(), Node::Break),
            Expr::Continue(leaving) => self.jump(leaving.label.as_ref(), Node::Continue),
            Expr::ForLoop(each) => return self.each(each),
            Expr::Binary(both) if matches!(both.op, syn::BinOp::And(_) | syn::BinOp::Or(_)) => {
                self.short_circuit(both, Use::Value);
            }
            Expr::Loop(rounds) => {
                return Some(
                    self.mistake(&rounds.loop_token, format!("a job cannot use `loop`: {ROUNDS}")),
                );
            }
            Expr::While(rounds) => {
                return Some(
                    self.mistake(
                        &rounds.while_token,
                        format!("a job cannot use `while`: {ROUNDS}"),
                    ),
                );
            }
            Expr::Block(labelled) => {
                return Some(self.mistake(
                    &labelled.label,
                    "the job's graph cannot follow a labelled block. Use `if`, `match` or `return`",
                ));
            }
            Expr::Closure(_) => self.hide("a closure", |body| drop(body.parts(expr))),
            Expr::Async(_) | Expr::Const(_) | Expr::Unsafe(_) => {
                self.hide("this kind of block", |body| drop(body.parts(expr)))
            }
            _ => return self.parts(expr),
        }
        None
    }

    fn leave(&mut self, node: Node) {
        if self.hidden.is_none() && !graph::diverges(&self.nodes) {
            self.nodes.push(node);
        }
    }

    fn jump(&mut self, label: Option<&Lifetime>, node: fn(usize) -> Node) {
        let is_target = |own: &Option<Lifetime>| label.is_none() || own.as_ref() == label;
        if let Some(depth) = self.loops.iter().rev().position(is_target) {
            self.leave(node(depth));
        }
    }

    fn invocation(&mut self, invoked: &Macro) -> Option<Expr> {
        if let Some(name) = syntax::call_among(invoked.tokens.clone())
            .filter(|name| !self.locals.closures.contains(name))
        {
            let message = format!(
                "`{name}` is called inside a macro, where the job's graph cannot follow. Call it first, as a step: `let value = {name}(…)?;`"
            );
            return Some(self.mistake(&name, message));
        }
        let name = &invoked.path.segments.last()?.ident;
        if ["bail", "panic", "todo", "unimplemented", "unreachable"].iter().any(|ends| name == ends)
        {
            self.leave(Node::Fail);
        }
        None
    }

    fn block(&mut self, block: &mut Block, usage: Use) {
        let mut statements = &mut block.stmts[..];
        while let [statement, rest @ ..] = statements {
            let mut held = None;
            if let Some(condition) = syntax::cfg_around_call(statement) {
                let message = "the job's graph is read before `#[cfg]` is applied. Write `if cfg!(…) { … }` around this instead";
                *statement = Stmt::Expr(self.mistake(&condition, message), None);
            }
            match statement {
                Stmt::Expr(tail, None) if rest.is_empty() => self.expr(tail, usage),
                Stmt::Expr(expr, _) => self.expr(expr, Use::Value),
                Stmt::Local(local) => {
                    // Only the next statement counts: a step in between would run without knowing
                    // of the failure.
                    let variable = syntax::variable_of(local).zip(rest.first());
                    let later = variable
                        .map_or(Use::Value, |(name, next)| syntax::use_of(name, next, usage));
                    let holds_call =
                        local.init.as_ref().is_some_and(|init| self.is_call(&init.expr));
                    held = variable.filter(|_| holds_call).map(|(name, _)| name.clone());
                    self.local(local, later);
                }
                Stmt::Macro(invoked) => {
                    if let Some(mistake) = self.invocation(&invoked.mac) {
                        *statement = Stmt::Expr(mistake, Some(Default::default()));
                    }
                }
                Stmt::Item(_) => {}
            }
            (self.held, statements) = (held, rest);
        }
    }

    fn local(&mut self, local: &mut Local, usage: Use) {
        let Some(init) = &mut local.init else { return };
        if let Some((_, otherwise)) = &mut init.diverge {
            let subject = text(&init.expr);
            self.expr(&mut init.expr, Use::Matched);
            let otherwise = self.route(false, |body| body.expr(otherwise, Use::Value));
            return self.branch(
                subject,
                vec![(text(&local.pat), Vec::new()), ("else".to_owned(), otherwise)],
                false,
            );
        }
        self.expr(&mut init.expr, usage);
    }

    /// The nodes of one route out of a branch.
    fn route(&mut self, is_never_taken: bool, read: impl FnOnce(&mut Self)) -> Vec<Node> {
        let was_dead = self.is_dead;
        self.is_dead |= is_never_taken || graph::diverges(&self.nodes);
        let before = std::mem::take(&mut self.nodes);
        read(self);
        self.is_dead = was_dead;
        std::mem::replace(&mut self.nodes, before)
    }

    /// A branch that only computes a value is left out, unless it is what handles a failure.
    fn branch(&mut self, subject: String, arms: Vec<(String, Vec<Node>)>, handles: bool) {
        if handles || arms.iter().any(|(_, nodes)| !nodes.is_empty()) {
            self.nodes.push(Node::Branch { subject, arms });
        }
    }

    fn choice(&mut self, choice: &mut ExprIf, usage: Use) {
        let subject = text(&choice.cond);
        let constant = match ungrouped(&choice.cond) {
            Expr::Lit(syn::ExprLit { lit: syn::Lit::Bool(constant), .. }) => Some(constant.value),
            _ => None,
        };
        let (tested, tests_success) = match ungrouped(&choice.cond) {
            Expr::Let(test) => (Some(&*test.expr), text(&test.pat).starts_with("Ok(")),
            Expr::MethodCall(test) => (Some(&*test.receiver), test.method == "is_ok"),
            _ => (None, false),
        };
        let handles = tested.is_some_and(|tested| self.is_outcome(tested));
        if handles && tests_success && choice.else_branch.is_none() {
            let message = "if this step fails, the job goes on as if nothing had happened. Add `?` to the call to fail the job, or an `else` for the recovery";
            let mistake = self.mistake(&choice.cond, message);
            choice.then_branch.stmts.insert(0, Stmt::Expr(mistake, Some(Default::default())));
        }
        self.condition(&mut choice.cond, Use::Matched);
        let yes =
            self.route(constant == Some(false), |body| body.block(&mut choice.then_branch, usage));
        let no = self.route(constant == Some(true), |body| {
            if let Some((_, otherwise)) = &mut choice.else_branch {
                body.expr(otherwise, usage);
            }
        });
        self.branch(subject, vec![("yes".to_owned(), yes), ("no".to_owned(), no)], handles);
    }

    /// In the condition of an `if`, `is_ok` and `is_err` handle a failure.
    fn condition(&mut self, condition: &mut Expr, usage: Use) {
        match condition {
            Expr::MethodCall(test)
                if usage == Use::Matched
                    && (test.method == "is_ok" || test.method == "is_err")
                    && self.is_call(&test.receiver) =>
            {
                self.expr(&mut test.receiver, Use::Matched);
            }
            Expr::Binary(both) if matches!(both.op, syn::BinOp::And(_) | syn::BinOp::Or(_)) => {
                self.short_circuit(both, usage)
            }
            _ => self.expr(condition, Use::Value),
        }
    }

    fn short_circuit(&mut self, both: &mut syn::ExprBinary, usage: Use) {
        let subject = text(&both.left);
        self.condition(&mut both.left, usage);
        let right = self.route(false, |body| body.condition(&mut both.right, usage));
        let (yes, no) = if matches!(both.op, syn::BinOp::And(_)) {
            (right, Vec::new())
        } else {
            (Vec::new(), right)
        };
        self.branch(subject, vec![("yes".to_owned(), yes), ("no".to_owned(), no)], false);
    }

    fn cases(&mut self, choice: &mut ExprMatch, usage: Use) {
        let (subject, handles) = (text(&choice.expr), self.is_outcome(&choice.expr));
        self.expr(&mut choice.expr, Use::Matched);
        let mut arms = Vec::new();
        for arm in &mut choice.arms {
            let (label, sites) = (text(&arm.pat), self.sites.len());
            self.hide("a `match` guard", |body| body.visit_pat_mut(&mut arm.pat));
            arms.push((label, self.route(false, |body| body.expr(&mut arm.body, usage))));
            if self.sites.len() > sites {
                // Only rustc can tell that the arms before leave nothing for this one.
                arm.attrs.push(syn::parse_quote_spanned!(arm.fat_arrow_token.spans[0]=> #[deny(unreachable_patterns, reason = "the step in this arm can never run")]));
            }
        }
        self.branch(subject, arms, handles);
    }

    fn each(&mut self, each: &mut ExprForLoop) -> Option<Expr> {
        let (list, blamed) = (text(&each.expr), each.expr.to_token_stream());
        self.expr(&mut each.expr, Use::Value);
        let sites = self.sites.len();
        self.loops.push(each.label.as_ref().map(|label| label.name.clone()));
        let body = self.route(false, |body| body.block(&mut each.body, Use::Value));
        self.loops.pop();
        if graph::matters(&body, 1) {
            self.nodes.push(Node::Each { list, body });
        }
        (self.sites.len() > sites).then(|| Expr::Verbatim(in_rounds(each, &blamed)))
    }
}

/// The loop, with each round given a flow of its own.
fn in_rounds(each: &ExprForLoop, list: &TokenStream) -> TokenStream {
    let ExprForLoop { attrs, label, pat, expr, body, .. } = each;
    let (private, statements) = (paths::private(), &body.stmts);
    let element = paths::over(list, quote!(&__element));
    let bound = element.clone().into_iter().last();
    quote! {
        #(#attrs)*
        {
            let __rounds = #private::Rounds::default();
            #label for #bound in #expr {
                let __flow = &__flow.round(&__rounds, #element);
                #[allow(clippy::used_underscore_binding, clippy::ignored_unit_patterns)]
                let #pat = #bound;
                #(#statements)*
            }
        }
    }
}

impl VisitMut for Body {
    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        self.expr(expr, Use::Value);
    }

    fn visit_block_mut(&mut self, block: &mut Block) {
        self.block(block, Use::Value);
    }

    fn visit_type_mut(&mut self, _: &mut syn::Type) {}

    /// `Point { x }` names a variable, which must stay as it is.
    fn visit_field_value_mut(&mut self, field: &mut syn::FieldValue) {
        if field.colon_token.is_some() {
            self.visit_expr_mut(&mut field.expr);
        }
    }
}

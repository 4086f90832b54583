//! Follows the control flow of a job's body.
//!
//! An expression with a mistake is kept, for the editor's sake, beside a constant whose type does
//! not compile. rustc then reports the mistake, and nothing that follows from it.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use syn::visit_mut::{self, VisitMut};
use syn::{
    Block, Error, Expr, FnArg, Ident, Item, ItemFn, Lifetime, Local, Macro, Stmt, parse_quote,
};

use super::graph::{self, Node};
use super::scope::{Meaning, Scope};
use super::sites::Sites;
use super::syntax;
use crate::conditional::is_off;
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

/// What surrounds the expression being read.
#[derive(Clone, Copy, Default)]
pub(super) struct Context {
    /// Where we are, if the graph cannot follow a call from there.
    pub hidden: Option<&'static str>,
    /// Whether no route leads here.
    pub is_dead: bool,
    /// Whether a `return` here leaves something other than the job.
    pub is_in_closure: bool,
    /// Whether a mistake around this place has been reported.
    pub is_in_mistake: bool,
}

/// A job's body, as far as it has been read.
pub(super) struct Body {
    pub job: Ident,
    pub scope: Scope,
    pub context: Context,
    pub sites: Sites,
    /// The nodes of the block being read, and in the end those of the whole body.
    pub nodes: Vec<Node>,
    pub mistakes: Vec<Error>,
    /// Whether the body cannot compile, for one of `mistakes` or one that is left to rustc.
    pub is_flawed: bool,
    /// The variable in which the statement before this one put a call's outcome.
    pub held: Option<Ident>,
    /// The variables that draw on an iterator which they have only borrowed.
    pub borrowed: Vec<Ident>,
    /// The labels of the loops around this place, the innermost last.
    pub loops: Vec<Lifetime>,
}

impl Body {
    /// Rewrites the function's block, which must then be given the label `'__body`.
    pub fn rewrite(item: &mut ItemFn) -> Self {
        let (written, mut body) = (item.block.clone(), Self::new(item));
        body.block(&mut item.block, Use::Returned);
        if matches!(body.nodes.last(), Some(Node::End)) {
            body.nodes.pop();
        }
        if !body.mistakes.is_empty() && syntax::is_generated(&written) {
            let message = "an attribute above `#[job]` has rewritten the body into one that the job's graph cannot follow. Put `#[job]` first";
            (item.block, body) = (written, Self::new(item));
            body.mistake(Error::new(item.sig.ident.span(), message), |body| {
                body.block(&mut item.block, Use::Returned);
                quote!()
            });
        } else if !body.sites.has_step() && !body.is_flawed {
            let message = "this job calls no step, so it would do nothing. Call a function marked `#[step]`, as in `load(&path)?;`";
            body.report(Error::new(item.sig.ident.span(), message));
        }
        body
    }

    fn new(item: &ItemFn) -> Self {
        let mut scope = Scope::default();
        for input in &item.sig.inputs {
            if let FnArg::Typed(typed) = input {
                scope.bind(&typed.pat);
            }
        }
        Self {
            job: item.sig.ident.clone(),
            scope,
            context: Context::default(),
            sites: Sites::default(),
            nodes: Vec::new(),
            mistakes: Vec::new(),
            is_flawed: false,
            held: None,
            borrowed: Vec::new(),
            loops: Vec::new(),
        }
    }

    pub fn report(&mut self, error: Error) {
        self.is_flawed = true;
        if !self.context.is_in_mistake {
            self.mistakes.push(error);
        }
    }

    /// Reports the error, and gives what `keep` makes of the mistaken expression.
    pub fn mistake(&mut self, error: Error, keep: impl FnOnce(&mut Self) -> TokenStream) -> Expr {
        self.report(error);
        let context = Context { hidden: Some("a mistake"), is_in_mistake: true, ..self.context };
        let kept = self.within(context, keep);
        Expr::Verbatim(quote!((#kept, __MISTAKES).0))
    }

    /// The same, for a loop or a block, which may stand as a statement with no semicolon.
    fn mistaken(&mut self, error: Error, expr: &mut Expr) -> Option<Expr> {
        let kept = self.mistake(error, |body| {
            body.parts(expr);
            expr.to_token_stream()
        });
        Some(Expr::Verbatim(quote!({ #kept })))
    }

    /// Reads something whose bindings end with it.
    pub fn scoped<T>(&mut self, read: impl FnOnce(&mut Self) -> T) -> T {
        let depth = self.scope.depth();
        let outcome = read(self);
        self.scope.leave_to(depth);
        outcome
    }

    pub fn within<T>(&mut self, context: Context, read: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.context, context);
        let outcome = read(self);
        self.context = outer;
        outcome
    }

    /// Reads a closure or the like, from which the graph cannot follow a call.
    pub fn enclosed<T>(&mut self, place: &'static str, read: impl FnOnce(&mut Self) -> T) -> T {
        let context = Context { hidden: Some(place), is_in_closure: true, ..self.context };
        self.scoped(|body| body.within(context, read))
    }

    /// The nodes of one route out of a branch.
    pub fn route(&mut self, is_never_taken: bool, read: impl FnOnce(&mut Self)) -> Vec<Node> {
        let is_dead = self.context.is_dead || is_never_taken || graph::diverges(&self.nodes);
        let before = std::mem::take(&mut self.nodes);
        self.within(Context { is_dead, ..self.context }, read);
        std::mem::replace(&mut self.nodes, before)
    }

    pub fn expr(&mut self, expr: &mut Expr, usage: Use) {
        let replacement = match expr {
            Expr::Paren(inner) => return self.expr(&mut inner.expr, usage),
            Expr::Group(inner) => return self.expr(&mut inner.expr, usage),
            Expr::Unsafe(inner) => return self.block(&mut inner.block, usage),
            Expr::Block(inner) if inner.label.is_none() => {
                return self.block(&mut inner.block, usage);
            }
            Expr::If(choice) => return self.choice(choice, usage, false),
            Expr::Match(choice) => return self.cases(choice, usage),
            Expr::Call(_) | Expr::MethodCall(_) => self.call(expr, usage),
            Expr::Path(_) => self.path(expr),
            Expr::Macro(invoked) => self.invocation(&mut invoked.mac).map(Expr::Verbatim),
            Expr::Return(_) | Expr::Break(_) | Expr::Continue(_) => self.jump(expr),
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
    pub fn parts(&mut self, expr: &mut Expr) {
        self.scoped(|body| visit_mut::visit_expr_mut(body, expr));
    }

    fn control(&mut self, expr: &mut Expr) -> Option<Expr> {
        let rounds = |keyword: &dyn ToTokens| {
            let message = format!(
                "a job cannot use `{}`: a restart could not tell its rounds apart. Use `for` over a list, or a tasklet that returns `Repeat`",
                keyword.to_token_stream()
            );
            Error::new_spanned(keyword, message)
        };
        let is_followed = self.context.hidden.is_none();
        match expr {
            Expr::Try(tried) => self.expr(&mut tried.expr, Use::Tried),
            Expr::Let(test) => {
                self.expr(&mut test.expr, Use::Matched);
                self.scope.bind(&test.pat);
            }
            Expr::ForLoop(each) => return self.each(each),
            Expr::Binary(both) if syntax::short_circuits(both) => {
                self.short_circuit(both, Use::Value);
            }
            Expr::Assign(assignment) => {
                // Calls are numbered as they are written, but the value is worked out first.
                let place = self.route(false, |body| body.expr(&mut assignment.left, Use::Value));
                self.expr(&mut assignment.right, Use::Value);
                self.nodes.extend(place);
            }
            Expr::Loop(endless) if is_followed => {
                return self.mistaken(rounds(&endless.loop_token), expr);
            }
            Expr::While(tested) if is_followed => {
                return self.mistaken(rounds(&tested.while_token), expr);
            }
            Expr::Block(labelled) if is_followed => {
                let message =
                    "the job's graph cannot follow a labelled block. Use `if`, `match` or `return`";
                return self.mistaken(Error::new_spanned(&labelled.label, message), expr);
            }
            Expr::Closure(closure) => self.enclosed("a closure", |body| {
                closure.inputs.iter().for_each(|input| body.scope.bind(input));
                body.expr(&mut closure.body, Use::Value);
            }),
            Expr::Async(_) | Expr::Const(_) => {
                self.enclosed("this kind of block", |body| body.parts(expr));
            }
            _ => self.parts(expr),
        }
        None
    }

    pub fn leave(&mut self, node: Node) {
        if self.context.hidden.is_none() && !graph::diverges(&self.nodes) {
            self.nodes.push(node);
        }
    }

    /// Only tokens can be read of a macro. What it expands to is held in check by `super::function`.
    fn invocation(&mut self, invoked: &mut Macro) -> Option<TokenStream> {
        let name = invoked.path.segments.last()?.ident.to_string();
        let (scope, mut first) = (&self.scope, None);
        let tokens = syntax::replace_calls(invoked, &mut |path| {
            let is_condition = name == "cfg_select"
                && ["all", "any", "not"].iter().any(|word| path.is_ident(word));
            (!is_condition && scope.meaning(path) != Some(Meaning::Variable)).then(|| {
                first.get_or_insert_with(|| syntax::last_name(path).clone());
                quote!(__MISTAKES)
            })
        });
        if let Some(name) = first {
            let message = format!(
                "`{name}` is called inside a macro, where the job's graph cannot follow. Call it first, as a step: `let value = {name}(…)?;`"
            );
            self.report(Error::new(name.span(), message));
            invoked.tokens = tokens;
        }
        if ["bail", "panic", "todo", "unimplemented", "unreachable"].contains(&&*name) {
            self.leave(Node::Fail);
        }
        // Anyone may write a `bail!`, so rustc is asked whether this one really leaves.
        (name == "bail" && self.context.hidden.is_none()).then(|| {
            let left = quote_spanned!(paths::start(&invoked.path)=> { #invoked; });
            quote!({ #[allow(clippy::diverging_sub_expression)] let _: ::core::convert::Infallible = #left; })
        })
    }

    pub fn block(&mut self, block: &mut Block, usage: Use) {
        let (depth, borrowed) = (self.scope.depth(), self.borrowed.clone());
        self.scope.declare(&block.stmts);
        self.held = None;
        let mut statements = &mut block.stmts[..];
        while let [statement, rest @ ..] = statements {
            if is_off(statement) {
                self.sites.pass_over(statement);
            } else {
                self.statement(statement, rest.iter().find(|next| !is_off(next)), usage);
            }
            statements = rest;
        }
        self.scope.leave_to(depth);
        self.borrowed = borrowed;
    }

    /// `tail` is what becomes of the block's last expression.
    fn statement(&mut self, statement: &mut Stmt, next: Option<&Stmt>, tail: Use) {
        let mut held = None;
        match statement {
            Stmt::Expr(last, None) if next.is_none() => self.expr(last, tail),
            Stmt::Expr(expr, _) => match (self.is_passed_on(expr, next, tail), expr) {
                (true, Expr::If(choice)) => self.choice_before_passing_on(choice),
                (_, expr) => self.expr(expr, Use::Value),
            },
            Stmt::Local(local) => {
                // Only the next statement counts: a step in between would run without knowing of
                // the failure.
                let variable = syntax::variable_of(local).zip(next);
                let later =
                    variable.map_or(Use::Value, |(name, next)| syntax::use_of(name, next, tail));
                let holds_call =
                    local.init.as_ref().is_some_and(|init| self.is_outcome(&init.expr));
                held = variable.filter(|_| holds_call).map(|(name, _)| name.clone());
                self.local(local, later);
            }
            Stmt::Macro(invoked) => {
                self.scope.mention(&invoked.mac);
                if let Some(replacement) = self.invocation(&mut invoked.mac) {
                    *statement = Stmt::Expr(Expr::Verbatim(replacement), invoked.semi_token);
                }
            }
            Stmt::Item(Item::Macro(_)) => {}
            // An item may name a step's function, as it may outside the body.
            Stmt::Item(item) => {
                *item = Item::Verbatim(quote!(#[allow(deprecated_in_future)] #item))
            }
        }
        self.held = held;
    }

    fn local(&mut self, local: &mut Local, usage: Use) {
        if let (Some(name), Some(init)) = (syntax::variable_of(local), &local.init) {
            match syntax::borrows_iterator(&init.expr, &self.borrowed) {
                true => self.borrowed.push(name.clone()),
                false if syntax::may_draw_on(&init.expr, name) => {}
                false => self.borrowed.retain(|hidden| hidden != name),
            }
        }
        match &mut local.init {
            Some(syn::LocalInit { expr, diverge: Some((_, otherwise)), .. }) => {
                self.let_else(&local.pat, expr, otherwise);
            }
            Some(init) => self.expr(&mut init.expr, usage),
            None => {}
        }
        self.scope.bind(&local.pat);
    }

    /// `return`, `break` or `continue`. Each is given a label, so that rustc can refuse those that a
    /// macro hides from the graph.
    fn jump(&mut self, expr: &mut Expr) -> Option<Expr> {
        if self.context.is_in_closure {
            self.parts(expr);
            return None;
        }
        if let Some(place) = self.context.hidden {
            let message =
                format!("the job's graph cannot follow a jump out of {place}. Move it into an arm");
            self.report(Error::new_spanned(&expr, message));
        }
        match expr {
            Expr::Return(syn::ExprReturn { attrs, return_token, expr: Some(outcome) }) => {
                self.expr(outcome, Use::Returned);
                return Some(Expr::Break(syn::ExprBreak {
                    attrs: attrs.clone(),
                    break_token: syn::Token![break](return_token.span),
                    label: Some(parse_quote!('__body)),
                    expr: Some(outcome.clone()),
                }));
            }
            Expr::Break(leaving) => {
                leaving.expr.iter_mut().for_each(|value| self.expr(value, Use::Value));
                self.leave_round(&mut leaving.label, Node::Break);
            }
            Expr::Continue(leaving) => self.leave_round(&mut leaving.label, Node::Continue),
            _ => self.leave(Node::End),
        }
        None
    }
}

impl VisitMut for Body {
    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        if is_off(expr) { self.sites.pass_over(expr) } else { self.expr(expr, Use::Value) }
    }

    fn visit_block_mut(&mut self, block: &mut Block) {
        self.block(block, Use::Value);
    }

    fn visit_attributes_mut(&mut self, _: &mut Vec<syn::Attribute>) {}

    fn visit_type_mut(&mut self, _: &mut syn::Type) {}

    /// `Point { x }` names a variable, which must stay as it is.
    fn visit_field_value_mut(&mut self, field: &mut syn::FieldValue) {
        if is_off(field) {
            self.sites.pass_over(field);
        } else if field.colon_token.is_some() {
            self.visit_expr_mut(&mut field.expr);
        }
    }
}

//! Rewrites the calls of steps and jobs, `split`, `partition` and `pause` into calls of the flow.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use syn::visit_mut::VisitMut;
use syn::{Error, Expr, ExprCall, ExprClosure, Ident, Path, Result, Stmt};

use super::body::{Body, Use};
use super::callee::Callee;
use super::graph::{self, Node};
use super::scope::Meaning;
use super::syntax::{
    self, is_outcome_in, is_variable, keeps_failure, lowercase_path, text, variable_of,
};
use crate::callable::is_keyword;
use crate::conditional::is_off;
use crate::options::{is_zero, ungrouped};
use crate::paths;

const SPLIT: &str =
    "`split` takes a tuple of two to eight calls, as in `split((players(&a), games(&b)))?`";
const PARTITION: &str = "`partition` takes a list and a closure that calls one step, as in `partition(files, |file| load(file))?`";

/// A call of a step or a job.
struct StepCall {
    path: Path,
    call: ExprCall,
}

/// A call that is well formed.
enum Form {
    Step(StepCall),
    Pause,
    Split(Vec<StepCall>),
    Partition { list: Box<Expr>, closure: Box<ExprClosure>, step: StepCall },
}

impl Body {
    /// The path that this calls, if that should be a step, a job or one of the flow's own words.
    fn callee<'a>(&self, expr: &'a Expr) -> Option<&'a Path> {
        let Expr::Call(call) = ungrouped(expr) else { return None };
        lowercase_path(&call.func)
            .filter(|path| self.scope.meaning(path) != Some(Meaning::Variable))
    }

    /// The flow's own word that this path is, unless the body has given it another meaning.
    fn keyword(&self, path: &Path) -> Option<String> {
        (is_keyword(path) && self.scope.meaning(path).is_none())
            .then(|| syntax::last_name(path).to_string())
    }

    /// Whether this gives the `JobResult` of a call, or is the variable that holds one.
    pub(super) fn is_outcome(&self, expr: &Expr) -> bool {
        let ends_in_one = |block: &syn::Block| match &block.stmts[..] {
            [.., Stmt::Local(local), Stmt::Expr(tail, None)]
                if variable_of(local).is_some_and(|name| is_outcome_in(tail, name)) =>
            {
                local.init.as_ref().is_some_and(|init| self.is_outcome(&init.expr))
            }
            [.., Stmt::Expr(tail, None)] => self.is_outcome(tail),
            _ => false,
        };
        match ungrouped(expr) {
            Expr::MethodCall(method) if method.method == "threads" => {
                self.callee(&method.receiver).is_some()
            }
            Expr::MethodCall(method) => keeps_failure(method) && self.is_outcome(&method.receiver),
            Expr::Reference(reference) => self.is_outcome(&reference.expr),
            Expr::Block(block) => ends_in_one(&block.block),
            Expr::Unsafe(block) => ends_in_one(&block.block),
            Expr::If(choice) => {
                ends_in_one(&choice.then_branch)
                    || choice.else_branch.as_ref().is_some_and(|(_, other)| self.is_outcome(other))
            }
            Expr::Match(choice) => choice.arms.iter().any(|arm| self.is_outcome(&arm.body)),
            _ => {
                self.callee(expr).is_some()
                    || self.held.as_ref().is_some_and(|held| is_variable(expr, held))
            }
        }
    }

    /// Refuses a function that is passed as a value. If the name is only a misspelt variable, rustc
    /// says that instead.
    pub(super) fn path(&mut self, expr: &Expr) -> Option<Expr> {
        let path = lowercase_path(expr).filter(|path| !self.scope.has_variable(path))?;
        self.is_flawed = true;
        // Nothing is put before a name, which may be half typed.
        let check = paths::at(paths::start(path), quote!(.is_not_a_variable()));
        (!self.context.is_in_mistake).then(|| Expr::Verbatim(quote!(#path #check)))
    }

    pub(super) fn call(&mut self, expr: &mut Expr, usage: Use) -> Option<Expr> {
        let (is_outcome, callee) = (self.is_outcome(expr), self.callee(expr).cloned());
        match (&mut *expr, callee) {
            (Expr::Call(call), Some(path)) => {
                return Some(self.flow_call(&path, call, None, usage));
            }
            (Expr::Call(call), None) => {
                // Calls are numbered from the arguments on, but the function is worked out first.
                let arguments = self.route(false, |body| body.arguments(&mut call.args));
                if !matches!(ungrouped(&call.func), Expr::Path(_)) {
                    self.expr(&mut call.func, Use::Value);
                }
                self.nodes.extend(arguments);
            }
            (Expr::MethodCall(method), _) if is_outcome && keeps_failure(method) => {
                self.expr(&mut method.receiver, usage.passed_on());
                self.arguments(&mut method.args);
            }
            (Expr::MethodCall(method), _) if is_outcome => {
                let path = self.callee(&method.receiver).cloned();
                let path =
                    path.filter(|path| self.keyword(path).is_some_and(|word| word == "partition"));
                if let (Some(path), Expr::Call(call), 1) =
                    (path, &mut *method.receiver, method.args.len())
                {
                    return Some(self.flow_call(&path, call, method.args.first_mut(), usage));
                }
                let message = "`threads` follows `partition` and takes a number, as in `partition(files, |file| load(file)).threads(4)?`. For the items of one step, use `concurrency`";
                return Some(self.mistake(Error::new(method.method.span(), message), |body| {
                    body.expr(&mut method.receiver, usage);
                    body.arguments(&mut method.args);
                    let (receiver, arguments) = (&method.receiver, &method.args);
                    quote!((#receiver, #arguments))
                }));
            }
            _ => self.parts(expr),
        }
        None
    }

    fn arguments<'a>(&mut self, arguments: impl IntoIterator<Item = &'a mut Expr>) {
        arguments.into_iter().for_each(|argument| self.visit_expr_mut(argument));
    }

    fn flow_call(
        &mut self,
        path: &Path,
        call: &mut ExprCall,
        threads: Option<&mut Expr>,
        usage: Use,
    ) -> Expr {
        let form =
            self.check_place(path).and_then(|()| self.form(path, call, threads.as_deref(), usage));
        let handled = usage == Use::Matched;
        let (arguments, node) = match form {
            Err(error) => return self.mistake(error, |body| body.sketch(path, call, threads)),
            Ok(Form::Step(step)) if usage == Use::Value => {
                self.is_flawed = true;
                return Expr::Verbatim(self.unplaced(step, Callee::Unhandled));
            }
            Ok(Form::Step(step)) => {
                let (site, made) = self.place(step, handled);
                self.nodes.push(Node::Call(site));
                return Expr::Verbatim(run_at(site, &made, call));
            }
            Ok(Form::Pause) => {
                let site = self.sites.add(None, String::new(), handled);
                (quote!(#site), Node::Call(site))
            }
            Ok(Form::Split(steps)) => {
                let (sites, calls): (Vec<_>, Vec<_>) =
                    steps.into_iter().map(|step| self.place(step, handled)).unzip();
                (quote!(&[#(#sites),*], (#(#calls),*)), Node::Split(sites))
            }
            Ok(Form::Partition { list, closure, step }) => {
                self.partition(*list, threads, *closure, step, handled)
            }
        };
        self.nodes.push(node);
        // The whole has the span of what the user wrote, for rustc's messages about its type.
        let (private, word) = (paths::private(), syntax::last_name(path));
        let flow = paths::at(paths::start(path), quote!(#private::Flow::));
        let arguments = quote!(__flow, #arguments);
        Expr::Verbatim(quote_spanned!(call.paren_token.span.join()=> #flow #word(#arguments)))
    }

    fn check_place(&self, path: &Path) -> Result<()> {
        let name = text(path);
        let message = if let Some(place) = self.context.hidden {
            format!(
                "`{name}` is called inside {place}, where the job's graph cannot follow. Call a step from the body itself, with `for` to repeat it; move any other function into a step"
            )
        } else if self.context.is_dead || graph::diverges(&self.nodes) {
            format!(
                "`{name}` can never run: no route through the job leads here. Remove it, or change what comes before"
            )
        } else {
            return Ok(());
        };
        Err(Error::new_spanned(path, message))
    }

    fn form(
        &mut self,
        path: &Path,
        call: &ExprCall,
        threads: Option<&Expr>,
        usage: Use,
    ) -> Result<Form> {
        let Some(word) = self.keyword(path) else { return self.step(path, call).map(Form::Step) };
        if usage == Use::Value {
            let message =
                format!("the outcome of `{word}` would be ignored. Add `?` after the call");
            return Err(Error::new_spanned(call, message));
        }
        if let Some(count) = threads.filter(|count| is_zero(count)) {
            let message =
                "no partition could run on 0 threads. Write 1 or more, or leave `threads` out";
            return Err(Error::new_spanned(count, message));
        }
        match (&*word, &Vec::from_iter(&call.args)[..]) {
            ("pause", []) => Ok(Form::Pause),
            ("pause", _) => {
                Err(Error::new_spanned(&call.args, "`pause` takes no arguments: write `pause()?`"))
            }
            ("split", [Expr::Tuple(calls)])
                if let calls = Vec::from_iter(calls.elems.iter().filter(|call| !is_off(call)))
                    && (2..=8).contains(&calls.len()) =>
            {
                calls
                    .iter()
                    .map(|call| self.deferred(call, SPLIT))
                    .collect::<Result<_>>()
                    .map(Form::Split)
            }
            ("split", _) => Err(Error::new_spanned(call, SPLIT)),
            (_, [list, Expr::Closure(closure)]) => self.scoped(|body| {
                closure.inputs.iter().for_each(|input| body.scope.bind(input));
                let step = body.deferred(&closure.body, PARTITION)?;
                Ok(Form::Partition {
                    list: (*list).clone().into(),
                    closure: closure.clone().into(),
                    step,
                })
            }),
            _ => Err(Error::new_spanned(call, PARTITION)),
        }
    }

    fn step(&self, path: &Path, call: &ExprCall) -> Result<StepCall> {
        if path.is_ident(&self.job) && self.scope.meaning(path).is_none() {
            let message = "a job cannot contain itself. To repeat steps, use `for`; to repeat work, a tasklet that returns `Repeat`";
            return Err(Error::new_spanned(path, message));
        }
        check_importable(path)?;
        Ok(StepCall { path: path.clone(), call: call.clone() })
    }

    /// A call that `split` or `partition` makes for the user.
    fn deferred(&self, expr: &Expr, usage: &str) -> Result<StepCall> {
        match (ungrouped(expr), self.callee(expr)) {
            (Expr::Call(call), Some(path)) if self.keyword(path).is_none() => self.step(path, call),
            (_, Some(path)) if !path.is_ident("pause") => Err(Error::new_spanned(
                expr,
                "`split` and `partition` do not nest. Move this into a `#[job]` of its own, and call that here",
            )),
            (Expr::Block(block), _) if let [Stmt::Expr(tail, None)] = &block.block.stmts[..] => {
                self.deferred(tail, usage)
            }
            (Expr::Try(tried), _) => {
                Err(Error::new_spanned(tried.question_token, format!("remove this `?`: {usage}")))
            }
            _ => Err(Error::new_spanned(
                expr,
                format!("{usage}. For several steps in a row, call a `#[job]` that has them"),
            )),
        }
    }

    /// Gives the call a site, and turns it into an expression for its `Call`.
    fn place(&mut self, mut step: StepCall, handled: bool) -> (usize, TokenStream) {
        let written = text(&step.call.args);
        self.arguments(&mut step.call.args);
        let site = self.sites.add(Some(step.path.clone()), written, handled);
        *step.call.func = Expr::Verbatim(Callee::At(site).of(&step.path));
        (site, step.call.into_token_stream())
    }

    /// A call that will not compile, but has for an editor the types that it will have once mended.
    fn unplaced(&mut self, mut step: StepCall, callee: Callee) -> TokenStream {
        self.arguments(&mut step.call.args);
        *step.call.func = Expr::Verbatim(callee.of(&step.path));
        run_at(0, &step.call, &step.call)
    }

    fn partition(
        &mut self,
        mut elements: Expr,
        threads: Option<&mut Expr>,
        mut closure: ExprClosure,
        step: StepCall,
        handled: bool,
    ) -> (TokenStream, Node) {
        let (list, private) = (text(&elements), paths::private());
        self.expr(&mut elements, Use::Value);
        let threads = threads.map_or(quote!(::core::option::Option::None), |count| {
            self.expr(count, Use::Value);
            quote!(#private::Threads::limit(#count))
        });
        let (site, made) = self.enclosed("a closure", |body| {
            closure.inputs.iter().for_each(|input| body.scope.bind(input));
            body.place(step, handled)
        });
        *closure.body = Expr::Verbatim(made);
        // The user cannot follow this advice: only a closure shows the macro which step is called.
        closure.attrs.push(syn::parse_quote!(#[allow(clippy::redundant_closure)]));
        (quote!(#site, #elements, #threads, #closure), Node::Partition { site, list })
    }

    /// As much of a mistaken call as lets an editor work in it.
    fn sketch(
        &mut self,
        path: &Path,
        call: &mut ExprCall,
        threads: Option<&mut Expr>,
    ) -> TokenStream {
        let word = self.keyword(path);
        if word.is_none() && check_importable(path).is_ok() {
            return self
                .unplaced(StepCall { path: path.clone(), call: call.clone() }, Callee::Mistaken);
        }
        let mut parts: Vec<_> = call.args.iter_mut().chain(threads).collect();
        self.arguments(parts.iter_mut().map(|part| &mut **part));
        let private = paths::private();
        match (word.as_deref(), &parts[..]) {
            (Some("partition"), [list, Expr::Closure(closure), rest @ ..]) => {
                // The braces keep the parameter in scope where the body is still missing.
                let ExprClosure { inputs, body, .. } = closure;
                quote!((#private::sketch_partition(#list, |#inputs| { #body }), #(#rest),*))
            }
            (Some(_), _) => quote!((#(#parts,)*)),
            (None, _) => call.to_token_stream(),
        }
    }
}

fn check_importable(path: &Path) -> Result<()> {
    if let Some(generics) = path.segments.iter().find(|segment| !segment.arguments.is_none()) {
        let message = "a job can only call steps and other jobs, and they are never generic. Move this call into a function marked `#[step]`";
        return Err(Error::new_spanned(generics, message));
    }
    let name: &Ident = syntax::last_name(path);
    if path.segments.len() > 1 && name == "with" {
        let message = "in a job's body, a step is called like a function. Remove `::with`";
        return Err(Error::new_spanned(name, message));
    }
    Ok(())
}

/// Runs a `Call`. It ends where the user's call does, for rustc's messages about its type.
fn run_at(site: usize, made: &impl ToTokens, written: &ExprCall) -> TokenStream {
    let (arguments, end) = (quote!(__flow, #site), paths::end(written.paren_token.span.close()));
    quote_spanned!(end=> #made.run_at(#arguments))
}

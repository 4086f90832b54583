//! Rewrites the calls of steps and jobs, `split`, `partition` and `pause` into calls of the flow.

use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Error, Expr, ExprCall, Ident, Path, Stmt};

use super::body::{Body, Use};
use super::graph::{self, Node};
use super::syntax::{is_call_of, is_variable, keeps_failure, lowercase_path, text};
use crate::callable::is_keyword;
use crate::options::{is_zero, ungrouped};
use crate::paths;

const SPLIT: &str =
    "`split` takes a tuple of two to eight calls, as in `split((players(&a), games(&b)))?`";
const PARTITION: &str = "`partition` takes a list and a closure that calls one step, as in `partition(files, |file| load(file))?`";

/// A rewritten call, or the error to put in its place.
type Rewritten<T = TokenStream> = Result<T, Error>;

impl Body {
    /// The path that this calls, if that should be a step, a job or one of the flow's own words.
    fn callee<'a>(&self, expr: &'a Expr) -> Option<&'a Path> {
        let Expr::Call(call) = ungrouped(expr) else { return None };
        let is_closure =
            |path: &Path| path.get_ident().is_some_and(|name| self.locals.closures.contains(name));
        lowercase_path(&call.func).filter(|path| !is_closure(path))
    }

    /// Whether this is a call that gives a `JobResult`.
    pub(super) fn is_call(&self, expr: &Expr) -> bool {
        match ungrouped(expr) {
            Expr::MethodCall(method) if method.method == "threads" => {
                self.callee(&method.receiver).is_some()
            }
            Expr::MethodCall(method) => keeps_failure(method) && self.is_call(&method.receiver),
            _ => self.callee(expr).is_some(),
        }
    }

    /// Whether this is such a call, or the variable that holds the outcome of one.
    pub(super) fn is_outcome(&self, expr: &Expr) -> bool {
        self.is_call(expr) || self.held.as_ref().is_some_and(|held| is_variable(expr, held))
    }

    /// Refuses a function that is passed as a value. If the name is only a misspelt variable, rustc
    /// says that instead.
    pub(super) fn path(&self, expr: &Expr) -> Option<Expr> {
        let is_bound =
            |path: &Path| path.get_ident().is_some_and(|name| self.locals.all.contains(name));
        let (private, path) =
            (paths::private(), lowercase_path(expr).filter(|path| !is_bound(path))?);
        Some(Expr::Verbatim(quote!(#private::checks::variable(#path))))
    }

    pub(super) fn call(&mut self, expr: &mut Expr, usage: Use) -> Option<Expr> {
        let is_outcome = self.is_call(expr);
        let rewritten = match expr {
            Expr::MethodCall(method) if is_outcome && keeps_failure(method) => {
                self.expr(&mut method.receiver, usage.passed_on());
                method.args.iter_mut().for_each(|argument| self.expr(argument, Use::Value));
                return None;
            }
            Expr::MethodCall(method) if is_outcome && method.method == "threads" => {
                match (&mut *method.receiver, method.args.len()) {
                    (Expr::Call(call), 1)
                        if lowercase_path(&call.func)
                            .is_some_and(|path| path.is_ident("partition")) =>
                    {
                        self.flow_call(call, method.args.first_mut(), usage)
                    }
                    _ => Err(Error::new(
                        method.method.span(),
                        "`threads` follows `partition` and takes a number, as in `partition(files, |file| load(file)).threads(4)?`. For the items of one step, use `concurrency`",
                    )),
                }
            }
            Expr::Call(call) if is_outcome => self.flow_call(call, None, usage),
            Expr::Call(call) => {
                call.args.iter_mut().for_each(|argument| self.expr(argument, Use::Value));
                if !matches!(ungrouped(&call.func), Expr::Path(_)) {
                    self.expr(&mut call.func, Use::Value);
                }
                return None;
            }
            _ => return self.parts(expr),
        };
        Some(rewritten.map_or_else(|error| self.refuse(&error), Expr::Verbatim))
    }

    fn flow_call(
        &mut self,
        call: &mut ExprCall,
        threads: Option<&mut Expr>,
        usage: Use,
    ) -> Rewritten {
        let name = text(&call.func);
        if let Some(place) = self.hidden {
            let message = format!(
                "`{name}` is called inside {place}, where the job's graph cannot follow. Call a step from the body itself, with `for` to repeat it; move any other function into a step"
            );
            return Err(Error::new_spanned(&call.func, message));
        }
        if self.is_dead || graph::diverges(&self.nodes) {
            let message = format!(
                "`{name}` can never run: no route through the job leads here. Remove it, or change what comes before"
            );
            return Err(Error::new_spanned(&call.func, message));
        }
        if usage == Use::Value {
            return self.unhandled(call);
        }
        let (method, arguments, node) = match name.as_str() {
            "pause" if call.args.is_empty() => {
                let site = self.site(None);
                (quote!(pause), quote!(#site), Node::Call(site))
            }
            "pause" => {
                return Err(Error::new_spanned(
                    &call.args,
                    "`pause` takes no arguments: write `pause()?`",
                ));
            }
            "split" => self.split(call)?,
            "partition" => self.partition(call, threads)?,
            _ => {
                let (site, with) = self.with(call)?;
                // Named, so that a result of the wrong type is reported as that.
                let (private, callee) = (paths::private(), self.sites[site].map(step_type));
                (
                    quote!(call::<<#callee as #private::StepOrJob>::Value>),
                    quote!(#site, #with),
                    Node::Call(site),
                )
            }
        };
        if usage == Use::Matched {
            match &node {
                Node::Call(site) | Node::Partition { site, .. } => self.handled.push(*site),
                Node::Split(sites) => self.handled.extend(sites),
                _ => {}
            }
        }
        self.nodes.push(node);
        // The whole has the span of what the user wrote, for rustc's messages about its type.
        let (private, flow) = (paths::private(), quote!(__flow));
        let method = paths::at(call.func.span(), quote!(#private::Flow::#method));
        Ok(quote_spanned!(call.paren_token.span.join()=> #method(#flow, #arguments)))
    }

    /// A call whose value nothing tests. If it is of a plain function, that is the mistake to report.
    fn unhandled(&mut self, call: &ExprCall) -> Rewritten {
        let Some(path) = lowercase_path(&call.func).filter(|path| !is_keyword(path)) else {
            let message = format!(
                "the outcome of `{}` would be ignored. Add `?` after the call",
                text(&call.func)
            );
            return Err(Error::new_spanned(call, message));
        };
        self.is_flawed = true;
        let (private, callee) = (paths::private(), self.callee_type(path)?.1);
        let callee = paths::over(call, quote!(#callee));
        let value = paths::over(call, quote!(<#callee as #private::checks::Handled>::VALUE));
        Ok(quote!((#value)))
    }

    /// The callee's index, and the generated name of its type.
    fn callee_type(&mut self, path: &Path) -> Rewritten<(usize, Ident)> {
        if path.is_ident(&self.job) {
            let message = "a job cannot contain itself. To repeat steps, use `for`; to repeat work, a tasklet that returns `Repeat`";
            return Err(Error::new_spanned(path, message));
        }
        if let Some(generics) = path.segments.iter().find(|segment| !segment.arguments.is_none()) {
            let message = "a job can only call steps and other jobs, and they are never generic. Move this call into a function marked `#[step]`";
            return Err(Error::new_spanned(generics, message));
        }
        if let (2.., Some(with)) =
            (path.segments.len(), path.segments.last().filter(|last| last.ident == "with"))
        {
            let message = "in a job's body, a step is called like a function. Remove `::with`";
            return Err(Error::new_spanned(with, message));
        }
        let spelling = |path: &Path| path.to_token_stream().to_string();
        let index =
            self.callees.iter().position(|known| spelling(known) == spelling(path)).unwrap_or_else(
                || {
                    self.callees.push(path.clone());
                    self.callees.len() - 1
                },
            );
        Ok((index, step_type(index)))
    }

    fn site(&mut self, callee: Option<usize>) -> usize {
        self.sites.push(callee);
        self.sites.len() - 1
    }

    /// Turns `step(arguments)` into `step::with(arguments)`, and gives it a site.
    fn with(&mut self, call: &mut ExprCall) -> Rewritten<(usize, TokenStream)> {
        call.args.iter_mut().for_each(|argument| self.expr(argument, Use::Value));
        let path = lowercase_path(&call.func).expect("only callees come here");
        let ((index, callee), arguments) = (self.callee_type(path)?, &call.args);
        let with = paths::over(path, quote!(#callee::with));
        Ok((
            self.site(Some(index)),
            quote_spanned!(call.paren_token.span.join()=> #with(#arguments)),
        ))
    }

    /// A call that `split` or `partition` makes for the user.
    fn deferred(&mut self, expr: &mut Expr, usage: &str) -> Rewritten<(usize, TokenStream)> {
        let is_step = self.callee(expr).is_some_and(|path| !is_keyword(path));
        let is_nested = ["split", "partition"].iter().any(|word| is_call_of(expr, word));
        match expr {
            Expr::Call(call) if is_step => self.with(call),
            Expr::Group(group) => self.deferred(&mut group.expr, usage),
            Expr::Block(block) if matches!(block.block.stmts[..], [Stmt::Expr(_, None)]) => {
                let Stmt::Expr(tail, _) = &mut block.block.stmts[0] else { unreachable!() };
                self.deferred(tail, usage)
            }
            Expr::Try(tried) => {
                Err(Error::new_spanned(tried.question_token, format!("remove this `?`: {usage}")))
            }
            _ if is_nested => Err(Error::new_spanned(
                expr,
                "`split` and `partition` do not nest. Move this into a `#[job]` of its own, and call that here",
            )),
            _ => Err(Error::new_spanned(
                expr,
                format!("{usage}. For several steps in a row, call a `#[job]` that has them"),
            )),
        }
    }

    fn split(&mut self, call: &mut ExprCall) -> Rewritten<(TokenStream, TokenStream, Node)> {
        let (written, count) = (call.to_token_stream(), call.args.len());
        let calls = match call.args.first_mut() {
            Some(Expr::Tuple(tuple)) if count == 1 && (2..=8).contains(&tuple.elems.len()) => {
                &mut tuple.elems
            }
            _ => return Err(Error::new_spanned(written, SPLIT)),
        };
        let (sites, calls): (Vec<_>, Vec<_>) =
            calls.iter_mut().map(|call| self.deferred(call, SPLIT)).collect::<Rewritten<_>>()?;
        Ok((quote!(split), quote!(&[#(#sites),*], (#(#calls),*)), Node::Split(sites)))
    }

    fn partition(
        &mut self,
        call: &mut ExprCall,
        threads: Option<&mut Expr>,
    ) -> Rewritten<(TokenStream, TokenStream, Node)> {
        let written = call.to_token_stream();
        let mut arguments = call.args.iter_mut();
        let (Some(elements), Some(Expr::Closure(closure)), None) =
            (arguments.next(), arguments.next(), arguments.next())
        else {
            return Err(Error::new_spanned(written, PARTITION));
        };
        let list = text(elements);
        self.expr(elements, Use::Value);
        let private = paths::private();
        let threads = match threads {
            Some(count) if is_zero(count) => {
                return Err(Error::new_spanned(
                    count,
                    "no partition could run on 0 threads. Write 1 or more, or leave `threads` out",
                ));
            }
            Some(count) => {
                self.expr(count, Use::Value);
                quote!(#private::Threads::limit(#count))
            }
            None => quote!(::core::option::Option::None),
        };
        let mut deferred = Err(Error::new_spanned(written, PARTITION));
        self.hide("a closure", |body| deferred = body.deferred(&mut closure.body, PARTITION));
        let (site, with) = deferred?;
        *closure.body = Expr::Verbatim(with);
        // The user cannot follow this advice: only a closure shows the macro which step is called.
        closure.attrs.push(syn::parse_quote!(#[allow(clippy::redundant_closure)]));
        Ok((
            quote!(partition),
            quote!(#site, #elements, #threads, #closure),
            Node::Partition { site, list },
        ))
    }

    /// The runtime's `Site` for each call.
    pub(super) fn sites(&self) -> Vec<TokenStream> {
        let private = paths::private();
        let failing = graph::failing(&self.nodes, self.sites.len());
        let site = |(index, (callee, failing)): (usize, (&Option<usize>, bool))| {
            let handled = self.handled.contains(&index);
            let unit = callee.map_or_else(
                || quote!(#private::Unit::Pause),
                |index| {
                    let callee = step_type(index);
                    paths::over(
                        &self.callees[index],
                        quote!(<#callee as #private::StepOrJob>::UNIT),
                    )
                },
            );
            quote!(#private::Site { unit: #unit, failing: #failing, handled: #handled })
        };
        self.sites.iter().zip(failing).enumerate().map(site).collect()
    }

    /// A constant of each callee, which a job in turn computes from these.
    pub(super) fn nesting(&self) -> Vec<TokenStream> {
        let private = paths::private();
        let constant = |(index, path)| {
            let callee = step_type(index);
            paths::over(path, quote!(<#callee as #private::StepOrJob>::NESTING))
        };
        self.callees.iter().enumerate().map(constant).collect()
    }

    /// Items for an outer and an inner scope that define `__Step0`, `__Step1` and so on.
    ///
    /// Importing a plain function brings no type with it, so its name keeps the meaning that the
    /// outer scope gave it, which fails the check with a message of ours.
    pub(super) fn callees(&self) -> (Vec<TokenStream>, Vec<TokenStream>) {
        let private = paths::private();
        let (mut outer, mut inner) = (Vec::new(), Vec::new());
        for (index, path) in self.callees.iter().enumerate() {
            let [callee, constant] =
                ["__Callee", "__CALLABLE"].map(|name| format_ident!("{name}{index}"));
            let step = step_type(index);
            let (check, checked) = (
                paths::check("StepOrJob", path, quote!(#callee)),
                paths::checked(&callee, &constant),
            );
            let alias = paths::over(path, quote!(as #callee));
            outer.push(quote!(use #private::PlainFunction as #callee;));
            inner.push(quote!(use #path #alias;));
            inner.push(quote!(const #constant: u8 = { #check 0 };));
            inner.push(quote!(type #step = #checked;));
        }
        (outer, inner)
    }
}

/// The generated name of a callee's type.
fn step_type(index: usize) -> Ident {
    format_ident!("__Step{index}")
}

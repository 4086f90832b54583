//! Emits a step's definition, whose `run` reads the arguments back and calls the function.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::ext::IdentExt;
use syn::{Expr, FnArg, ItemFn, ReturnType, Stmt, Type, parse_quote};

use super::{Kind, Step, statement};
use crate::callable::{Argument, Passing};
use crate::function::{Expansion, Function};
use crate::injected::{Role, awaited};
use crate::options::ungrouped;
use crate::{paths, types};

const DEFAULT_CHUNK: usize = 1000;

/// The parts that differ between a chunk step and a tasklet.
struct Parts {
    /// Defines `__Output` and `__CHECKED`.
    types: TokenStream,
    stages: TokenStream,
    run: TokenStream,
}

pub(super) fn step(step: &Step) -> Expansion {
    let Step { callable, roles, .. } = step;
    let (private, unlinted, options) = (paths::private(), paths::unlinted(), &callable.options);
    let (name, item) = (callable.function.name(), &guarded(&callable.function.item));
    let (function, Parts { types, stages, run }) = match step.kind {
        Kind::Chunk => (
            Function::emit(&using_chunk(capturing(item), options.value("chunk"))),
            chunk_step(step),
        ),
        Kind::Tasklet => (Function::emit(item), tasklet(step)),
    };
    let text = name.unraw().to_string();
    let doc = format!("The step `{text}`, as a job calls it.");
    let (definition, fields) = (callable.definition(&quote!(#[doc = #doc])), callable.fields());
    let calls =
        callable.calls(&quote!(#private::Unit::Step(<Self as #private::Step>::STEP)), &quote!());
    let (database, rerun) = (option(step.database.as_ref()), options.has("rerun"));
    let at_least_once = options.has("at_least_once").then(|| quote!(__step.at_least_once();));
    let start_limit = option(options.value("start_limit"));
    // An editor would take a copy with the user's span for the user's own text.
    let statement = statement::of(&callable.function.item.block).map(syn::LitStr::value);
    let statement = option(statement.as_ref());
    let tunables =
        callable.arguments.iter().filter(|argument| argument.parameter.is_marked("tunable"));
    let (tunables, resources) = (tunables.map(|argument| &argument.name), roles.resources());
    let path_arguments = callable.arguments.iter().filter(|it| has_paths(&it.parameter.ty));
    let path_arguments = path_arguments.map(|argument| &argument.name);
    let gives_paths = has_paths(&callable.function.returned());
    let beside = quote! {
        #definition
        #unlinted
        const _: () = {
            use #private::Otherwise as _;
            #types
            #calls
            impl #private::Step for #name {
                type Output = __Output;
                const STEP: &'static #private::StepDefinition = &#private::StepDefinition {
                    #fields
                    database: #database,
                    rerun: #rerun,
                    start_limit: #start_limit,
                    tunables: &[#(#tunables),*],
                    path_arguments: &[#(#path_arguments),*],
                    gives_paths: #gives_paths,
                    outline: || #private::Outline {
                        own: #private::Description::new(#text) #(.needs::<#resources>())*,
                        stages: #stages,
                        statement: #statement,
                    },
                    run: __run,
                };
            }
            fn __run(__step: &#private::StepRun<'_>, __arguments: &#private::Arguments) -> #private::Result<()> {
                // A parameter may have the function's name.
                let __function = #name;
                #at_least_once
                #run
            }
        };
    };
    Expansion { function, beside }
}

/// The function, made to refuse a call that comes from a job's body without being run as a step.
///
/// A deprecation that is yet to come is the one mark on a function that rustc passes over everywhere
/// but where it is asked not to, as `#[job]` does. It is kept from rustdoc and from rust-analyzer, which
/// sets `miri`, since they would show it. Code that the body only calls is stopped when it runs.
fn guarded(item: &ItemFn) -> ItemFn {
    let (mut item, private) = (item.clone(), paths::private());
    if !item.attrs.iter().any(|attribute| attribute.path().is_ident("deprecated")) {
        let note = "it is a step, which would not run as one here: the job's graph cannot follow this call. Call it from the body itself, by its lower-case name";
        item.attrs.push(
            parse_quote!(#[cfg_attr(not(any(doc, miri)), deprecated(since = "TBD", note = #note))]),
        );
    }
    if item.sig.constness.is_none() {
        let (name, statements) = (item.sig.ident.unraw().to_string(), &mut item.block.stmts);
        let first = statements.iter().take_while(|first| matches!(first, Stmt::Item(_))).count();
        statements.insert(first, parse_quote!(#private::refuse_stray_call(#name);));
    }
    item
}

fn has_paths(ty: &Type) -> bool {
    let is_path =
        |ty: &Type| ["Location", "Path", "PathBuf"].iter().any(|it| types::is_named(ty, it));
    types::find(ty, is_path).is_some()
}

fn option(value: Option<&impl ToTokens>) -> TokenStream {
    value.map_or_else(
        || quote!(::core::option::Option::None),
        |value| quote!(::core::option::Option::Some(#value)),
    )
}

/// The call of the function. It refers to `__state`, `__context` and the decoded arguments.
fn call(step: &Step) -> TokenStream {
    let arguments = step.roles.0.iter().map(|(role, parameter)| match role {
        Role::Given => parameter.name().into_token_stream(),
        Role::State(_) => quote!(__state),
        Role::Resource(ty) => quote!(__context.resource::<#ty>()?),
        Role::Transaction => quote!(__context.transaction()?),
        Role::Context => quote!(__context),
        Role::Key => quote!(__context.item_key(0)),
    });
    awaited(step.callable.function, quote!(__function(#(#arguments),*)))
}

fn chunk_step(step: &Step) -> Parts {
    let (callable, private) = (&step.callable, paths::private());
    let (function, mut checks, mut constant) = (callable.function, step.roles.checks(), None);
    let chunk = match callable.options.value("chunk") {
        Some(size) if is_constant(size) => {
            constant = Some(quote!(const __CHUNK: usize = #size;));
            checks.extend(paths::check(
                "ChunkSize",
                size,
                quote!(#private::checks::Answer<{ __CHUNK > 0 }>),
            ));
            quote!(__CHUNK)
        }
        Some(size) => size.to_token_stream(),
        None => quote!(#DEFAULT_CHUNK),
    };
    let built = if matches!(types::bare(&function.returned()), Type::ImplTrait(_)) {
        quote!(::core::result::Result::<_, #private::Error>::Ok)
    } else {
        let returned = types::replace_opaque(&function.returned(), |_| Some(parse_quote!(())));
        checks.extend(paths::check(
            "Built",
            &function.returned_tokens(),
            types::outside(&returned).into_token_stream(),
        ));
        let returned = paths::checked(&types::outside(&returned), &quote!(__CHECKED));
        quote!(<#returned as #private::checks::Built>::pipeline)
    };
    let (name, call) = (function.name(), call(step));
    let absent = function.parameters.iter().map(|_| quote!(#private::absent()));
    let (checked, decoded) =
        (callable.checked(&checks), callable.arguments.iter().map(Argument::decode));
    Parts {
        types: quote!(#constant #checked type __Output = #private::Counts;),
        stages: quote!(#private::stages(|| #built(#name(#(#absent),*)))),
        run: quote! {
            let __context = &__step.context();
            #(#decoded)*
            let __chunk: usize = #chunk;
            let __pipeline = #built(#call)?;
            #private::ChunkStep::run(__pipeline, __chunk, __step)
        },
    }
}

/// Whether rustc can tell the value: it is made of numbers and names in capitals.
fn is_constant(expr: &Expr) -> bool {
    match ungrouped(expr) {
        Expr::Lit(_) => true,
        Expr::Binary(binary) => is_constant(&binary.left) && is_constant(&binary.right),
        Expr::Path(path) => path
            .path
            .segments
            .last()
            .is_some_and(|last| !last.ident.to_string().contains(char::is_lowercase)),
        _ => false,
    }
}

/// A parameter that only `chunk = …` mentions is not unused.
fn using_chunk(mut item: ItemFn, chunk: Option<&Expr>) -> ItemFn {
    let chunk = chunk.to_token_stream().to_string();
    for input in &mut item.sig.inputs {
        let FnArg::Typed(typed) = input else { continue };
        let syn::Pat::Ident(parameter) = &*typed.pat else { continue };
        if chunk
            .split(|c: char| !c.is_alphanumeric() && c != '_')
            .any(|word| parameter.ident == word)
        {
            typed.attrs.push(parse_quote!(#[allow(unused_variables)]));
        }
    }
    item
}

/// Lets the pipeline borrow the function's parameters, as edition 2024 does unasked.
fn capturing(item: &ItemFn) -> ItemFn {
    let mut item = item.clone();
    let signature = &mut item.sig;
    let ReturnType::Type(_, returned) = &mut signature.output else { return item };
    let says_so = |ty: &Type| matches!(ty, Type::ImplTrait(opaque) if opaque.bounds.len() > 1);
    if !signature.generics.params.is_empty() || types::find(returned, says_so).is_some() {
        return item;
    }
    let mut borrows = false;
    for input in &mut signature.inputs {
        if let FnArg::Typed(typed) = input
            && types::find(&typed.ty, types::is_borrow).is_some()
        {
            *typed.ty = types::with_lifetime(&typed.ty, "'step");
            borrows = true;
        }
    }
    if borrows {
        **returned = types::replace_opaque(returned, |opaque| {
            let captures = paths::at(
                opaque.bounds.last().map_or(opaque.impl_token.span, syn::spanned::Spanned::span),
                quote!(+ use<'step>),
            );
            Some(parse_quote!(#opaque #captures))
        });
        signature.generics = parse_quote!(<'step>);
    }
    item
}

fn tasklet(step: &Step) -> Parts {
    let (callable, private) = (&step.callable, paths::private());
    let (returned, blamed) =
        (types::outside(&callable.function.returned()), callable.function.returned_tokens());
    let fallible = quote!(#private::Fallible<__FALLIBLE>);
    let (value, error) =
        (quote!(<__Returned as #fallible>::Value), quote!(<__Returned as #fallible>::Error));
    let output = quote!(<#value as #private::Round<__REPEATS>>::Output);
    let checks = [
        step.roles.checks(),
        paths::check("Outcome", &blamed, output.clone()),
        paths::check("Reportable", &blamed, error.clone()),
    ];
    let checked = callable.checked(&checks.into_iter().collect());
    let [output, error, state] =
        [output, error, step.roles.state_type()].map(|ty| paths::checked(&ty, &quote!(__CHECKED)));
    let retries = callable.options.values("retry");
    // What the function consumes is read back for each round, so that it need not be `Clone`.
    let (consumed, lent): (Vec<_>, Vec<_>) =
        callable.arguments.iter().partition(|argument| matches!(argument.passing, Passing::Owned));
    let [consumed, lent] =
        [consumed, lent].map(|arguments| arguments.into_iter().map(Argument::decode));
    let call = call(step);
    Parts {
        types: quote! {
            type __Returned = #returned;
            const __FALLIBLE: u8 = #private::Probe::<__Returned>::FALLIBLE;
            const __REPEATS: bool = #private::Probe::<#value>::REPEATS;
            #checked
            type __Output = #output;
            type __Error = #error;
            type __State = #state;
        },
        stages: quote!(::std::vec::Vec::new()),
        run: quote! {
            #(#lent)*
            let __retries = ::std::vec![#(#private::RetryRule::<__Error>::new #retries),*];
            __step.tasklet::<__State, __Output, __Error>(__retries, |__state, __context| {
                #(#consumed)*
                let __returned = <__Returned as #fallible>::into_result(#call);
                ::core::result::Result::Ok(__returned.map(#private::Round::<__REPEATS>::into_repeat))
            })
        },
    }
}

//! Reads a function in which an operand has yet to be typed, as in `load(&)`.
//!
//! An editor expands the macro twice, with and without a name at the cursor, and completes only if
//! the two expansions agree up to there. It mends most other gaps itself.

use proc_macro2::{Delimiter, Group, TokenStream, TokenTree};
use syn::ItemFn;

pub fn parse(tokens: &TokenStream) -> Option<ItemFn> {
    syn::parse2(tokens.clone()).or_else(|_| syn::parse2(mended(tokens.clone()))).ok()
}

/// The tokens, with `()` after each operator or `in` that has nothing to apply to.
fn mended(tokens: TokenStream) -> TokenStream {
    let is_one_of = |token: &TokenTree, characters: &str| matches!(token, TokenTree::Punct(punct) if characters.contains(punct.as_char()));
    let (mut output, mut tokens) = (TokenStream::new(), tokens.into_iter().peekable());
    while let Some(mut token) = tokens.next() {
        if let TokenTree::Group(group) = &token {
            let mut inner = Group::new(group.delimiter(), mended(group.stream()));
            inner.set_span(group.span());
            token = inner.into();
        }
        let dangles =
            is_one_of(&token, "&!-+/%=<") && tokens.peek().is_none_or(|next| is_one_of(next, ",;"));
        let lacks_list = matches!(&token, TokenTree::Ident(word) if word == "in")
            && matches!(tokens.peek(), Some(TokenTree::Group(next)) if next.delimiter() == Delimiter::Brace);
        output.extend([token]);
        if dangles || lacks_list {
            output
                .extend([TokenTree::from(Group::new(Delimiter::Parenthesis, TokenStream::new()))]);
        }
    }
    output
}

// Lists functions with syn. See function_restore.py for the format.
use quote::ToTokens;
use syn::{spanned::Spanned, Attribute, ImplItem, Item, Signature, TraitItem};

fn cfg(attributes: &[Attribute]) -> String {
    attributes.iter().filter(|it| it.path.is_ident("cfg")).map(|it| it.to_token_stream().to_string()).collect()
}

fn print(owner: &str, attributes: &[Attribute], signature: &Signature, whole: &dyn Spanned) {
    let (span, line) = (whole.span(), signature.ident.span().start().line);
    println!("{owner}\t{}\t{}\t{}\t{line}\t{}", signature.ident, cfg(attributes), span.start().line, span.end().line);
}

fn walk(owner: &str, items: &[Item]) {
    for item in items {
        match item {
            Item::Fn(it) => print(owner, &it.attrs, &it.sig, it),
            Item::Mod(it) => it.content.iter().for_each(|body| walk(&format!("{owner}.{}", it.ident), &body.1)),
            Item::Impl(block) => {
                let name = block.trait_.as_ref().map(|it| it.1.segments.last().to_token_stream()).unwrap_or_default();
                let owner = format!("{owner}.{name} for {}", block.self_ty.to_token_stream());
                for member in &block.items {
                    if let ImplItem::Method(it) = member {
                        print(&owner, &[&block.attrs[..], &it.attrs[..]].concat(), &it.sig, it);
                    }
                }
            }
            Item::Trait(block) => {
                for member in &block.items {
                    match member {
                        TraitItem::Method(it) if it.default.is_some() => print(&block.ident.to_string(), &it.attrs, &it.sig, it),
                        _ => {}
                    }
                }
            }
            _ => {}
        }
    }
}

fn main() {
    for path in std::io::stdin().lines() {
        let parsed = syn::parse_file(&std::fs::read_to_string(path.unwrap()).unwrap());
        parsed.iter().for_each(|file| walk("", &file.items));
        println!("{}", if parsed.is_ok() { "ok" } else { "error" });
    }
}

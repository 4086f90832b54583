//! The three rules. They go by names, since no types are known here.

use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;

use crate::source::{Kind, Mention};

const DRIVERS: [&str; 2] = ["database/sqlite", "database/postgresql"];
const WITHOUT_FILE_SYSTEM: [&str; 3] = ["connectors", "format", "record"];
const STOCK_STEPS: &str = "connectors/tasklets";
/// Those of `Path` that ask the file system.
const FILE_SYSTEM_METHODS: [&str; 10] = [
    "canonicalize",
    "exists",
    "is_dir",
    "is_file",
    "is_symlink",
    "metadata",
    "read_dir",
    "read_link",
    "symlink_metadata",
    "try_exists",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rule {
    Layers,
    Dialect,
    FileSystem,
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Violation {
    pub rule: Rule,
    pub file: PathBuf,
    pub message: String,
}

/// The number of each module's layer, from the manual's table whose first column is `layer`.
pub fn layers(manual: &str) -> HashMap<String, usize> {
    let rows = manual.lines().skip_while(|line| !line.starts_with("| layer |")).skip(2);
    let mut layers = HashMap::new();
    for (layer, row) in rows.take_while(|line| line.starts_with('|')).enumerate() {
        for module in row.split('|').nth(1).unwrap().split(',') {
            let earlier = layers.insert(module.trim_matches([' ', '`']).to_owned(), layer);
            assert_eq!(earlier, None, "{module} is in two layers");
        }
    }
    layers
}

pub fn violations(mentions: &[Mention], layers: &HashMap<String, usize>) -> BTreeSet<Violation> {
    let origins = origins(mentions);
    let mut found = BTreeSet::new();
    for mention in mentions {
        let checks = [
            (Rule::Layers, against_layers(mention, &origins, layers)),
            (Rule::Dialect, asks_dialect(mention)),
            (Rule::FileSystem, touches_file_system(mention)),
        ];
        for (rule, message) in checks {
            found.extend(message.map(|message| Violation {
                rule,
                file: mention.file.clone(),
                message,
            }));
        }
    }
    found
}

/// For each name at the crate's root, its module, or `None` if it is from another crate.
fn origins(mentions: &[Mention]) -> HashMap<&str, Option<&str>> {
    let mut origins = HashMap::new();
    for mention in mentions {
        if let (Kind::Module, [name @ module]) | (Kind::Export(name), [module, ..]) =
            (&mention.kind, &mention.module[..])
        {
            origins.insert(name.as_str(), Some(module.as_str()));
        }
    }
    let modules = origins.clone();
    for mention in mentions.iter().filter(|mention| mention.module.is_empty()) {
        if let Kind::Import(path, name) = &mention.kind {
            let first = path.iter().find(|segment| !matches!(segment.as_str(), "crate" | "self"));
            // A macro may share its name with a module, which is then what a path means.
            origins.entry(name).or_insert(first.and_then(|first| *modules.get(first.as_str())?));
        }
    }
    origins.remove("*");
    origins
}

fn against_layers(
    mention: &Mention,
    origins: &HashMap<&str, Option<&str>>,
    layers: &HashMap<String, usize>,
) -> Option<String> {
    let own = mention.module.first()?;
    let Some(layer) = layers.get(own) else {
        let is_declaration = matches!(mention.kind, Kind::Module) && mention.module.len() == 1;
        return is_declaration.then(|| format!("`{own}` has no layer"));
    };
    let path = path_of(mention)?;
    let name = name_at_root(&mention.module, path)?;
    let Some(origin) = origins.get(name) else {
        return Some(format!("cannot tell which module `{}` is from", path.join("::")));
    };
    let used = (*origin)?;
    (used != own && layers.get(used)? >= layer)
        .then(|| format!("`{own}` uses `{name}` of `{used}`, which is in no lower layer"))
}

/// What the path names at the crate's root, if it leads there.
fn name_at_root<'a>(module: &[String], path: &'a [String]) -> Option<&'a str> {
    let path = if path.first()? == "self" { &path[1..] } else { path };
    let ups = path.iter().take_while(|segment| *segment == "super").count();
    let name = match path.first()?.as_str() {
        "crate" | "batch_core" => path.get(1),
        _ => path.get(ups).filter(|_| ups == module.len()),
    };
    name.map(String::as_str)
}

fn asks_dialect(mention: &Mention) -> Option<String> {
    if DRIVERS.iter().any(|driver| is_within(mention, driver)) {
        return None;
    }
    if let Kind::DialectComparison = mention.kind {
        return Some("only a driver may compare a dialect".into());
    }
    // Not a function, and not a constant.
    let is_variant = |name: &str| {
        name == "*" || name.starts_with(char::is_uppercase) && name.contains(char::is_lowercase)
    };
    let pair = path_of(mention)?.windows(2).find(|it| it[0] == "Dialect" && is_variant(&it[1]))?;
    Some(format!("only a driver may name `{}`", pair.join("::")))
}

fn touches_file_system(mention: &Mention) -> Option<String> {
    let is_covered = WITHOUT_FILE_SYSTEM.iter().any(|module| is_within(mention, module));
    if !is_covered || is_within(mention, STOCK_STEPS) {
        return None;
    }
    let used = match &mention.kind {
        Kind::Method(name) => {
            FILE_SYSTEM_METHODS.contains(&name.as_str()).then(|| format!(".{name}()"))
        }
        _ => path_of(mention).filter(|path| is_of_file_system(path)).map(|path| path.join("::")),
    };
    Some(format!("`{}` bypasses the storage", used?))
}

fn is_of_file_system(path: &[String]) -> bool {
    match path.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["File" | "OpenOptions", ..] | ["fs" | "tempfile" | "same_file", _, ..] => true,
        [_, "fs", ..] | ["std", "os", _, "fs", ..] => true,
        [.., "Path", method] => FILE_SYSTEM_METHODS.contains(&method),
        _ => false,
    }
}

fn is_within(mention: &Mention, module: &str) -> bool {
    mention.file.with_extension("").starts_with(module)
}

fn path_of(mention: &Mention) -> Option<&[String]> {
    match &mention.kind {
        Kind::Import(path, _) | Kind::Path(path) => Some(path),
        _ => None,
    }
}

//! Which files of `src` may import which, as in docs/architecture.md.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use proc_macro2::{TokenStream, TokenTree};
use syn::visit::Visit;

use crate::support::files_in;

/// From the top.
const ROWS: [&[&str]; 11] = [
    &["allocator", "bench", "cli", "fuzz"],
    &["run", "report"],
    &["plan", "analyse"],
    &["judge", "stats"],
    &["fault"],
    &["runner", "worker"],
    &[
        "driver", "history", "strategy", "producer", "payload", "effects",
    ],
    &["broker", "client", "downstream", "ledger", "store"],
    &["os"],
    &["saved"],
    &["model"],
];

/// What a folder may not import, although it lies below.
const BARRED: [(&[&str], &[&str]); 3] = [
    (
        &["fault", "runner", "worker", "driver", "history", "strategy"],
        &["saved"],
    ),
    (
        &["analyse", "history", "judge"],
        &[
            "strategy", "fault", "runner", "driver", "broker", "store", "os",
        ],
    ),
    (
        &["report"],
        &[
            "plan", "analyse", "fault", "runner", "driver", "history", "strategy",
        ],
    ),
];

/// A file, by the path of its module.
type Module = Vec<String>;
type Imports = BTreeMap<Module, BTreeSet<Module>>;

/// Every path that a file writes, with `use` lists spelt out.
#[derive(Default)]
struct Paths(Vec<Vec<String>>);

impl Paths {
    fn add_tree(&mut self, mut path: Vec<String>, tree: &syn::UseTree) {
        match tree {
            syn::UseTree::Path(part) => {
                path.push(part.ident.to_string());
                self.add_tree(path, &part.tree);
            }
            syn::UseTree::Group(group) => group
                .items
                .iter()
                .for_each(|item| self.add_tree(path.clone(), item)),
            syn::UseTree::Name(syn::UseName { ident })
            | syn::UseTree::Rename(syn::UseRename { ident, .. }) => {
                path.push(ident.to_string());
                self.0.push(path);
            }
            syn::UseTree::Glob(_) => self.0.push(path),
        }
    }

    /// A macro's arguments are only tokens.
    fn add_tokens(&mut self, tokens: TokenStream) {
        let mut colons = 0;
        for token in tokens {
            match &token {
                TokenTree::Group(group) => self.add_tokens(group.stream()),
                TokenTree::Ident(name) if colons == 2 => {
                    self.0.last_mut().unwrap().push(name.to_string())
                }
                TokenTree::Ident(name) => self.0.push(vec![name.to_string()]),
                _ => {}
            }
            colons = if token.to_string() == ":" {
                colons + 1
            } else {
                0
            };
        }
    }
}

impl Visit<'_> for Paths {
    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        self.add_tree(Vec::new(), &item.tree);
    }

    fn visit_path(&mut self, path: &syn::Path) {
        self.0.push(
            path.segments
                .iter()
                .map(|part| part.ident.to_string())
                .collect(),
        );
        syn::visit::visit_path(self, path);
    }

    fn visit_macro(&mut self, call: &syn::Macro) {
        self.add_tokens(call.tokens.clone());
    }

    /// `pub(super)` imports nothing.
    fn visit_visibility(&mut self, _: &syn::Visibility) {}

    /// In a module within the file, `super` is the file itself.
    fn visit_item_mod(&mut self, item: &syn::ItemMod) {
        let mut inner = Self::default();
        syn::visit::visit_item_mod(&mut inner, item);
        self.0
            .extend(inner.0.into_iter().filter(|path| path[0] == "crate"));
    }
}

fn sources(folder: &Path, module: &[String], found: &mut BTreeMap<Module, String>) {
    for path in files_in(folder) {
        let name = path.file_stem().unwrap().to_str().unwrap().to_owned();
        let own = [module, &Vec::from_iter((name != "mod").then_some(name))].concat();
        if path.is_dir() {
            sources(&path, &own, found);
        } else if path.extension().unwrap() == "rs" && own != ["lib"] && own != ["main"] {
            found.insert(own, std::fs::read_to_string(path).unwrap());
        }
    }
}

fn imports(sources: &BTreeMap<Module, String>) -> Imports {
    let of = |(module, text): (&Module, &String)| {
        let mut paths = Paths::default();
        paths.visit_file(&syn::parse_file(text).unwrap());
        let paths = paths
            .0
            .into_iter()
            .filter(|path| path.len() > 1 || path[0] == "super");
        let files = paths.filter_map(|path| {
            let mut full = module.clone();
            for part in path {
                match part.as_str() {
                    "crate" => full.clear(),
                    "super" => _ = full.pop(),
                    "self" => {}
                    _ => full.push(part),
                }
            }
            (1..=full.len())
                .rev()
                .map(|length| full[..length].to_vec())
                .find(|file| sources.contains_key(file))
        });
        (
            module.clone(),
            files.filter(|file| file != module).collect(),
        )
    };
    sources.iter().map(of).collect()
}

fn imports_of_src() -> Imports {
    let mut found = BTreeMap::new();
    sources(
        &Path::new(env!("CARGO_MANIFEST_DIR")).join("src"),
        &[],
        &mut found,
    );
    imports(&found)
}

/// The files that are left after taking away, again and again, any that imports none of the
/// rest or that none of the rest imports.
fn in_circles(mut imports: Imports) -> Vec<String> {
    while let Some(outside) = imports.keys().find(|file| {
        !imports[*file].iter().any(|used| imports.contains_key(used))
            || !imports.values().any(|used| used.contains(*file))
    }) {
        imports.remove(&outside.clone());
    }
    imports.keys().map(|file| file.join("/")).collect()
}

#[test]
fn imports_run_one_way() {
    let row = |folder: &str| {
        ROWS.iter()
            .position(|row| row.contains(&folder))
            .expect(folder)
    };
    for (file, used) in imports_of_src() {
        for (from, to) in used.iter().map(|used| (file[0].as_str(), used[0].as_str())) {
            let is_barred = BARRED
                .iter()
                .any(|(folders, barred)| folders.contains(&from) && barred.contains(&to));
            assert!(
                row(from) <= row(to) && !is_barred,
                "{} imports {to}",
                file.join("/")
            );
        }
    }
}

#[test]
fn no_files_import_each_other_in_a_circle() {
    assert_eq!(in_circles(imports_of_src()), [""; 0]);
}

#[test]
fn a_circle_within_a_folder_would_be_found() {
    let files = [
        ("a", "mod b; mod c; fn f() { println!(\"{}\", b::X); }"),
        ("a/b", "use super::{c::Y};"),
        ("a/c", "use super::*;"),
        ("d", "use crate::a::b::X;"),
    ];
    let files =
        files.map(|(name, text)| (name.split('/').map(String::from).collect(), text.into()));
    assert_eq!(in_circles(imports(&files.into())), ["a", "a/b", "a/c"]);
}

//! Reads a crate's modules, and follows a path to the module that defines it.

use std::collections::{BTreeMap, BTreeSet};

use syn::visit::{self, Visit};
use syn::{Attribute, Item, ItemUse, Meta, UseTree, Visibility};

/// The segments of a path. Those of a module start below `crate`.
pub type Path = Vec<String>;

const GLOB: &str = "*";

#[derive(Default)]
pub struct Module {
    pub file: String,
    pub imports: Vec<Import>,
    /// Every path in its code, outside `use` items.
    pub paths: BTreeSet<Path>,
    /// Every identifier, and every word in a string.
    pub words: BTreeSet<String>,
    /// Each item, and whether it is visible outside.
    items: BTreeMap<String, bool>,
    /// Names that a macro or an attribute may define.
    generated: BTreeSet<String>,
}

pub struct Import {
    pub path: Path,
    pub is_reexport: bool,
    name: String,
}

/// Where a path leads.
pub struct Route {
    /// The modules that it passes through. The last is the one that it names, or that defines its item.
    pub modules: Vec<Path>,
    pub is_item: bool,
}

impl Route {
    pub fn end(&self) -> &Path {
        self.modules.last().expect("a route has a module")
    }
}

#[derive(Default)]
pub struct Crate {
    pub modules: BTreeMap<Path, Module>,
}

type Reader<'a> = &'a dyn Fn(&str) -> Option<String>;

impl Crate {
    /// `read` gives the text of a file by its path under `src`.
    pub fn read(read: Reader) -> Self {
        let mut this = Self::default();
        this.add_file(read, &[], &["lib.rs".to_owned()]);
        this
    }

    fn add_file(&mut self, read: Reader, path: &[String], candidates: &[String]) {
        let found = candidates.iter().find_map(|file| Some((file, read(file)?)));
        let (file, text) = found.unwrap_or_else(|| panic!("none of {candidates:?} exists"));
        let parsed = syn::parse_file(&text).unwrap_or_else(|error| panic!("{file}: {error}"));
        self.add(read, path, file, &parsed.items);
    }

    fn add(&mut self, read: Reader, path: &[String], file: &str, items: &[Item]) {
        let mut module = Module { file: file.to_owned(), ..Module::default() };
        for item in items {
            let Item::Mod(child) = item else {
                module.define(item);
                module.visit_item(item);
                continue;
            };
            let path = [path, &[child.ident.to_string()]].concat();
            let stem = path.join("/");
            match &child.content {
                _ if child.attrs.iter().any(is_cfg_test) => {}
                Some((_, items)) => self.add(read, &path, file, items),
                None => self.add_file(read, &path, &[format!("{stem}.rs"), format!("{stem}/mod.rs")]),
            }
        }
        self.modules.insert(path.to_vec(), module);
    }

    /// Nothing, if the path leads out of the crate.
    pub fn follow(&self, from: &Path, path: &[String]) -> Option<Route> {
        Search { modules: &self.modules, open: Vec::new() }.path(from, path, false)
    }
}

struct Search<'a> {
    modules: &'a BTreeMap<Path, Module>,
    /// The look-ups under way, since globs can lead back to where they began.
    open: Vec<(Path, String, bool)>,
}

impl Search<'_> {
    /// A module and a function may share a name. `as_prefix` says that the path goes on, so it means the module.
    fn path(&mut self, from: &Path, path: &[String], as_prefix: bool) -> Option<Route> {
        let mut route = Route { modules: vec![from.clone()], is_item: false };
        for (index, segment) in path.iter().enumerate() {
            let here = route.end().clone();
            let step = match segment.as_str() {
                "self" => continue,
                "crate" => Route { modules: vec![Vec::new()], is_item: false },
                "super" => Route { modules: vec![here.split_last()?.1.to_vec()], is_item: false },
                name => self.name(from, &here, name, as_prefix || index + 1 < path.len())?,
            };
            route.modules.extend(step.modules);
            route.is_item = step.is_item;
            if route.is_item {
                break;
            }
        }
        Some(route)
    }

    fn name(&mut self, asker: &Path, here: &Path, name: &str, as_prefix: bool) -> Option<Route> {
        let key = (here.clone(), name.to_owned(), as_prefix);
        if self.open.contains(&key) {
            return None;
        }
        self.open.push(key);
        let route = self.look_up(asker, here, name, as_prefix);
        self.open.pop();
        route
    }

    fn look_up(&mut self, asker: &Path, here: &Path, name: &str, as_prefix: bool) -> Option<Route> {
        let module = &self.modules[here];
        let sees_private = asker.starts_with(here);
        let imports = |name| {
            module.imports.iter().filter(move |import| import.name == name && (import.is_reexport || sees_private))
        };
        let item = || Route { modules: vec![here.clone()], is_item: true };
        let defined = module.items.get(name).filter(|public| **public || sees_private).map(|_| item());
        let child = Some([here, &[name.to_owned()][..]].concat()).filter(|child| self.modules.contains_key(child));
        let child = child.map(|child| Route { modules: vec![child], is_item: false });
        let (first, last) = if as_prefix { (child, defined) } else { (defined, child) };
        let named =
            first.or_else(|| imports(name).find_map(|import| self.path(here, &import.path, as_prefix))).or(last);
        if named.is_some() || imports(name).next().is_some() {
            return named;
        }
        let mut through_globs = imports(GLOB).filter_map(|glob| {
            let source = self.path(here, &glob.path, true).filter(|source| !source.is_item)?;
            let rest = self.name(here, source.end(), name, as_prefix)?;
            Some(Route { modules: [source.modules, rest.modules].concat(), is_item: rest.is_item })
        });
        through_globs.next().or_else(|| module.generated.contains(name).then(item))
    }
}

fn is_cfg_test(attribute: &Attribute) -> bool {
    matches!(&attribute.meta, Meta::List(list) if list.path.is_ident("cfg") && list.tokens.to_string() == "test")
}

/// The words and paths in tokens that only their macro can parse.
fn paths_in(tokens: &impl ToString) -> Vec<Path> {
    let text = tokens.to_string().replace(" :: ", "::");
    let words = text.split(|c: char| !(c.is_alphanumeric() || c == '_' || c == ':'));
    let words = words.map(|word| word.trim_matches(':')).filter(|word| !word.is_empty());
    words.map(|word| word.split("::").map(str::to_owned).collect()).collect()
}

impl Module {
    fn define(&mut self, item: &Item) {
        let (name, visibility) = match item {
            Item::Const(item) => (&item.ident, &item.vis),
            Item::Enum(item) => (&item.ident, &item.vis),
            Item::Fn(item) => (&item.sig.ident, &item.vis),
            Item::Static(item) => (&item.ident, &item.vis),
            Item::Struct(item) => (&item.ident, &item.vis),
            Item::Trait(item) => (&item.ident, &item.vis),
            Item::Type(item) => (&item.ident, &item.vis),
            Item::Macro(item) if item.ident.is_none() => return self.may_generate(&item.mac.tokens),
            _ => return,
        };
        self.items.insert(name.to_string(), !matches!(visibility, Visibility::Inherited));
    }

    fn may_generate(&mut self, tokens: &impl ToString) {
        let names = paths_in(tokens).into_iter().flatten();
        self.generated.extend(names.filter(|name| name.starts_with(char::is_uppercase)));
    }

    fn scan(&mut self, tokens: &impl ToString) {
        for path in paths_in(tokens) {
            self.words.extend(path.iter().cloned());
            if path.len() > 1 {
                self.paths.insert(path);
            }
        }
    }

    fn import(&mut self, prefix: &[String], tree: &UseTree, is_reexport: bool) {
        let with = |segment: &syn::Ident| [prefix, &[segment.to_string()]].concat();
        let (path, name) = match tree {
            UseTree::Path(tree) => return self.import(&with(&tree.ident), &tree.tree, is_reexport),
            UseTree::Group(group) => return group.items.iter().for_each(|tree| self.import(prefix, tree, is_reexport)),
            UseTree::Name(leaf) if leaf.ident == "self" => (with(&leaf.ident), prefix[prefix.len() - 1].clone()),
            UseTree::Name(leaf) => (with(&leaf.ident), leaf.ident.to_string()),
            UseTree::Rename(leaf) => (with(&leaf.ident), leaf.rename.to_string()),
            UseTree::Glob(_) => (prefix.to_vec(), GLOB.to_owned()),
        };
        self.words.extend(path.iter().cloned());
        self.imports.push(Import { path, is_reexport, name });
    }
}

impl Visit<'_> for Module {
    fn visit_item_use(&mut self, item: &ItemUse) {
        self.import(&[], &item.tree, !matches!(item.vis, Visibility::Inherited));
    }

    fn visit_path(&mut self, path: &syn::Path) {
        self.paths.insert(path.segments.iter().map(|segment| segment.ident.to_string()).collect());
        visit::visit_path(self, path);
    }

    fn visit_ident(&mut self, ident: &syn::Ident) {
        self.words.insert(ident.to_string());
    }

    fn visit_lit_str(&mut self, text: &syn::LitStr) {
        self.words.extend(paths_in(&text.value()).into_iter().flatten());
    }

    fn visit_macro(&mut self, call: &syn::Macro) {
        self.visit_path(&call.path);
        self.scan(&call.tokens);
    }

    fn visit_attribute(&mut self, attribute: &Attribute) {
        let Meta::List(list) = &attribute.meta else { return };
        self.scan(&list.tokens);
        if list.path.is_ident("kube") || list.path.is_ident("strum_discriminants") {
            self.may_generate(&list.tokens);
        }
    }

    /// `pub(in path)` imports nothing.
    fn visit_visibility(&mut self, _: &Visibility) {}
}

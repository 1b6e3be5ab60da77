//! Finds the docs of a component's functions and types.

use std::cell::Cell;
use std::collections::HashMap;

use serde_json::Value;
use wasmtime::component::types::ComponentItem;
use wasmtime::component::{Component, Type};

use super::comment::Comment;
use super::members::Members;
use super::section::{MAX_BYTES, Section};

/// The most that one comment adds to a description.
const MAX_COMMENT_BYTES: usize = 8 << 10;

static NOTHING: Value = Value::Null;

pub(crate) struct Docs<'a> {
    package: &'a Value,
    world: &'a Value,
    types: HashMap<Members, &'a Value>,
    /// A type's docs are repeated at each use, so a small section could otherwise fill the host's memory.
    budget: Cell<usize>,
}

/// The docs of one record, enum, variant or flags type.
pub(crate) struct TypeDocs<'a> {
    docs: &'a Docs<'a>,
    entry: &'a Value,
}

impl<'a> Docs<'a> {
    pub(crate) fn new(Section { package, world_types }: &'a Section, component: &Component) -> Self {
        let mut docs = Self { package, world: &NOTHING, types: HashMap::new(), budget: MAX_BYTES.into() };
        if package.is_null() {
            return docs;
        }
        let (engine, ty) = (component.engine(), component.component_type());
        // A component does not say which world of its package it was built for.
        let fit = |world: &&Value| {
            let lists = ["func_exports", "funcs", "interface_exports", "interfaces"].map(|list| &world[list]);
            let names = lists.into_iter().filter_map(Value::as_object).flat_map(|list| list.keys());
            let (exported, other): (Vec<_>, Vec<_>) =
                names.partition(|name| component.get_export_index(None, name.as_str()).is_some());
            (exported.len(), std::cmp::Reverse(other.len()))
        };
        let worlds = package["worlds"].as_object().into_iter().flat_map(|worlds| worlds.values());
        docs.world = worlds.max_by_key(fit).unwrap_or(&NOTHING);
        for (name, members) in world_types {
            docs.add_type(Some(members.clone()), &docs.world["types"][name]);
        }
        for (name, item) in ty.imports(engine).chain(ty.exports(engine)) {
            let (ComponentItem::ComponentInstance(instance), false) = (item.ty, name.starts_with("wasi:")) else {
                continue;
            };
            let types = &docs.interface(name)["types"];
            for (name, item) in instance.exports(engine) {
                if let ComponentItem::Type(ty) = item.ty {
                    docs.add_type(Members::of(&ty), &types[name]);
                }
            }
        }
        docs
    }

    /// Of two documented types with the same members, neither is described, since either could be the wrong one. A type
    /// with no docs is most often the same type again, brought in by `use`.
    fn add_type(&mut self, members: Option<Members>, entry: &'a Value) {
        if !entry.is_null()
            && let Some(members) = members
        {
            let known = self.types.entry(members).or_insert(entry);
            if !std::ptr::eq(*known, entry) {
                *known = &NOTHING;
            }
        }
    }

    /// `name` is `namespace:package/interface@version`, or the plain name of an interface written inside the world.
    fn interface(&self, name: &str) -> &'a Value {
        match name.split('@').next().and_then(|name| name.rsplit_once('/')) {
            Some((_, name)) => &self.package["interfaces"][name],
            None => self.exported("interface_exports", "interfaces", name),
        }
    }

    /// Older toolchains list a world's exports together with its imports.
    fn exported(&self, list: &str, older: &str, name: &str) -> &'a Value {
        self.world[list].get(name).unwrap_or(&self.world[older][name])
    }

    pub(crate) fn of_plugin(&self) -> String {
        self.text(&self.world["docs"]).or_else(|| self.text(&self.package["docs"])).unwrap_or_default().into()
    }

    pub(crate) fn of_function(&self, interface: Option<&str>, name: &str, params: &[&str]) -> Comment {
        let entry = match interface {
            Some(interface) => &self.interface(interface)["funcs"][name],
            None => self.exported("func_exports", "funcs", name),
        };
        // Version 0 has the text in place of the object.
        Comment::parse(self.text(entry.get("docs").unwrap_or(entry)).unwrap_or_default(), params)
    }

    pub(crate) fn of_type(&self, ty: &Type) -> TypeDocs<'_> {
        let members = if self.types.is_empty() { None } else { Members::of(ty) };
        let entry = members.and_then(|members| self.types.get(&members).copied());
        TypeDocs { docs: self, entry: entry.unwrap_or(&NOTHING) }
    }

    fn text(&self, value: &'a Value) -> Option<&'a str> {
        let text = value.as_str()?;
        let text = &text[..text.floor_char_boundary(MAX_COMMENT_BYTES)];
        self.budget.set(self.budget.get().checked_sub(text.len())?);
        Some(text.trim()).filter(|text| !text.is_empty())
    }
}

impl<'a> TypeDocs<'a> {
    pub(crate) fn own(&self) -> Option<&'a str> {
        self.docs.text(&self.entry["docs"])
    }

    pub(crate) fn of_member(&self, name: &str) -> Option<&'a str> {
        self.docs.text(&self.entry["items"][name])
    }
}

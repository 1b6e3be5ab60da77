//! A function's types carry no names, so a type is known by its members.

use wasmparser::{
    ComponentAlias, ComponentAliasSectionReader, ComponentDefinedType, ComponentExternalKind,
    ComponentImportSectionReader, ComponentOuterAliasKind, ComponentType, ComponentTypeRef, ComponentTypeSectionReader,
    TypeBounds,
};
use wasmtime::component::Type;

use super::section::{MAX_BYTES, sections};

const ALIASES: u8 = 6;
const TYPES: u8 = 7;
const IMPORTS: u8 = 10;
const EXPORTS: u8 = 11;

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Members {
    Record(Vec<String>),
    Variant(Vec<String>),
    Enum(Vec<String>),
    Flags(Vec<String>),
}

impl Members {
    pub(super) fn of(ty: &Type) -> Option<Self> {
        Some(match ty {
            Type::Record(record) => Self::Record(record.fields().map(|field| field.name.into()).collect()),
            Type::Variant(variant) => Self::Variant(variant.cases().map(|case| case.name.into()).collect()),
            Type::Enum(cases) => Self::Enum(cases.names().map(Into::into).collect()),
            Type::Flags(flags) => Self::Flags(flags.names().map(Into::into).collect()),
            _ => return None,
        })
    }

    fn of_definition(ty: ComponentType<'_>) -> Option<Self> {
        let ComponentType::Defined(ty) = ty else { return None };
        Some(match ty {
            ComponentDefinedType::Record(fields) => Self::Record(fields.iter().map(|field| field.0.into()).collect()),
            ComponentDefinedType::Variant(cases) => Self::Variant(cases.iter().map(|case| case.name.into()).collect()),
            ComponentDefinedType::Enum(names) => Self::Enum(names.into_iter().map(Into::into).collect()),
            ComponentDefinedType::Flags(names) => Self::Flags(names.into_iter().map(Into::into).collect()),
            _ => return None,
        })
    }
}

/// The types that are written in the world itself, by name. A component imports them ahead of its exports, and Wasmtime
/// forgets such imports, so they are read from the binary.
pub(super) fn of_world(wasm: &[u8]) -> Option<Vec<(String, Members)>> {
    let (mut by_index, mut named, mut budget) = (Vec::new(), Vec::new(), MAX_BYTES);
    let before_exports = sections(wasm).take_while(|(id, _)| *id != EXPORTS);
    for (id, section) in before_exports.filter(|(id, _)| [ALIASES, TYPES, IMPORTS].contains(id)) {
        budget = budget.checked_sub(section.bytes_remaining())?;
        if id == TYPES {
            for ty in ComponentTypeSectionReader::new(section).ok()? {
                by_index.push(Members::of_definition(ty.ok()?));
            }
        } else if id == ALIASES {
            for alias in ComponentAliasSectionReader::new(section).ok()? {
                if let ComponentAlias::InstanceExport { kind: ComponentExternalKind::Type, .. }
                | ComponentAlias::Outer { kind: ComponentOuterAliasKind::Type, .. } = alias.ok()?
                {
                    by_index.push(None);
                }
            }
        } else {
            for import in ComponentImportSectionReader::new(section).ok()? {
                let import = import.ok()?;
                let ComponentTypeRef::Type(bounds) = import.ty else { continue };
                if let TypeBounds::Eq(index) = bounds {
                    let members = by_index.get_mut(index as usize)?.take();
                    named.extend(members.map(|members| (import.name.name.into(), members)));
                }
                by_index.push(None);
            }
        }
    }
    Some(named)
}

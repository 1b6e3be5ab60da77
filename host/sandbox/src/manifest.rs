//! What a plugin offers and asks for, whatever its shape.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::effects::Access;
use crate::net::UrlRule;

/// A plugin's account of itself. It grants nothing.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Manifest {
    /// For people who install and review the plugin.
    pub description: String,
    /// In the plugin's own order.
    pub tools: Vec<Tool>,
}

/// One tool of a plugin.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Tool {
    /// As the plugin spells it.
    pub name: String,
    /// For a model.
    pub description: String,
    /// A JSON Schema of type `object`.
    pub input_schema: Map<String, Value>,
    /// A JSON Schema for its JSON output.
    pub output_schema: Option<Value>,
    /// The capabilities that it asks for.
    pub asks: Vec<Ask>,
}

/// A capability that a tool asks for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ask {
    /// To read files.
    Read(Scope),
    /// To write, and so to read, files.
    Write(Scope),
    /// To send requests.
    Http {
        /// Empty for every method.
        methods: Vec<String>,
        /// Where to.
        urls: Scope,
    },
    /// To see one granted variable, or all of them.
    Env(Option<String>),
}

/// How much of a grant an [`Ask`] covers.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Scope {
    /// All of it.
    Granted,
    /// One path, `**/NAME`, or a URL pattern.
    Fixed(String),
    /// What the argument of this name says.
    Argument(String),
}

impl std::fmt::Display for Ask {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let (action, noun) = match self {
            Self::Read(_) => ("read".into(), "path"),
            Self::Write(_) => ("write".into(), "path"),
            Self::Http { methods, .. } if methods.is_empty() => ("send any request to".into(), "URL"),
            Self::Http { methods, .. } => (format!("send {} to", methods.join(",")), "URL"),
            Self::Env(Some(name)) => return write!(f, "see the variable {name}"),
            Self::Env(None) => ("see".into(), "variable"),
        };
        match self.scope() {
            Some(Scope::Fixed(fixed)) => write!(f, "{action} {fixed}"),
            Some(Scope::Argument(name)) => write!(f, "{action} the {noun} in its argument `{name}`"),
            Some(Scope::Granted) | None => write!(f, "{action} every granted {noun}"),
        }
    }
}

impl Ask {
    pub(crate) fn scope(&self) -> Option<&Scope> {
        match self {
            Self::Read(scope) | Self::Write(scope) | Self::Http { urls: scope, .. } => Some(scope),
            Self::Env(_) => None,
        }
    }
}

impl Tool {
    /// The name with each `-` written `_`, as it stands in a full tool name.
    pub fn function(&self) -> String {
        self.name.replace('-', "_")
    }

    /// The schema of one top-level argument.
    pub fn argument(&self, name: &str) -> Option<&Value> {
        self.input_schema.get("properties")?.get(name)
    }

    /// Refuses a tool whose asks could not be enforced as they are written.
    pub(crate) fn check(&self) -> Result<(), String> {
        let name = &self.name;
        if self.input_schema.get("type").and_then(Value::as_str) != Some("object") {
            return Err(format!("the input schema of `{name}` must have \"type\": \"object\""));
        }
        for ask in &self.asks {
            if let Some(Scope::Argument(argument)) = ask.scope() {
                self.check_binding(argument)?;
            }
            if let Ask::Read(Scope::Fixed(path)) | Ask::Write(Scope::Fixed(path)) = ask
                && (path.starts_with('$')
                    || path.strip_prefix("**/").map_or(path.contains('*'), |name| name.contains(['*', '/'])))
            {
                return Err(format!(
                    "`{name}` asks for `{path}`; a tool can ask for a path, `**/NAME` or an argument, but no other pattern"
                ));
            }
            if let Ask::Http { urls: Scope::Fixed(pattern), .. } = ask {
                UrlRule::any_method(pattern).map_err(|error| format!("`{name}` asks for `{pattern}`: {error}"))?;
            }
        }
        Ok(())
    }

    /// What the tool asks for of one kind, cut down to `argument`.
    ///
    /// # Errors
    /// It has no such argument, or does not ask for the whole grant of that kind, so that binding would widen its ask.
    pub fn bound(&self, access: Access, argument: &str) -> Result<Vec<Ask>, String> {
        self.check_binding(argument)?;
        let scope = || Scope::Argument(argument.into());
        let narrowed = self.asks.iter().filter_map(|ask| match (access, ask) {
            (Access::Read, Ask::Read(Scope::Granted) | Ask::Write(Scope::Granted)) => Some(Ask::Read(scope())),
            (Access::Write, Ask::Write(Scope::Granted)) => Some(Ask::Write(scope())),
            (Access::Http, Ask::Http { methods, urls: Scope::Granted }) => {
                Some(Ask::Http { methods: methods.clone(), urls: scope() })
            }
            _ => None,
        });
        let mut asks: Vec<Ask> = narrowed.collect();
        asks.dedup();
        let wider = || format!("`{}` asks for less than this would give it, and `bind` can only narrow", self.name);
        Some(asks).filter(|asks| !asks.is_empty()).ok_or_else(wider)
    }

    fn check_binding(&self, argument: &str) -> Result<(), String> {
        if let Some(schema) = self.argument(argument) {
            let kind = schema["type"].as_str().filter(|kind| !["string", "array"].contains(kind));
            return kind
                .map_or(Ok(()), |kind| Err(format!("`{argument}` is of type {kind}, and only strings can be bound")));
        }
        let known = self.input_schema.get("properties").and_then(Value::as_object);
        let known: Vec<&str> = known.into_iter().flat_map(Map::keys).map(String::as_str).collect();
        Err(format!("`{}` has no argument `{argument}` to bind; its arguments are: {}", self.name, known.join(", ")))
    }
}

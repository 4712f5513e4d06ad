//! The values of a flow's parameters, and the paths that use them.

use std::path::Path;

use chrono::{NaiveDateTime, NaiveTime};
use downdraft_dialects::values::file_pattern;
use downdraft_dialects::{Type, Value};
use indexmap::IndexMap;

use super::written::Declaration;
use super::{Context, Flow, NativeSql, Spanned, Use};
use crate::catalog::{Location, NamedValue};
use crate::diagnostic::{Code, Diagnostic, Span};
use crate::name::Name;
use crate::placeholder;
use crate::project::{fill_variables, variables_in};
use crate::yaml::{self, Node};

pub(super) const CLOCK: &str = "as_of";

/// Matched against names with `_` and `-` removed.
const SECRET_WORDS: [&str; 11] = [
    "password",
    "passwd",
    "passphrase",
    "pwd",
    "secret",
    "token",
    "credential",
    "apikey",
    "accesskey",
    "accountkey",
    "privatekey",
];

#[derive(Clone, Debug)]
pub struct Parameter {
    pub ty: Type,
    pub value: Value,
    /// False if it has neither a value nor a default, so that `value` is a stand-in.
    pub is_set: bool,
    pub is_secret: bool,
    /// The texts to mask for a secret: its value, its default, and the values of secret variables in the default.
    pub secret_texts: Vec<String>,
}

impl Parameter {
    /// A dummy value of its type, which reveals nothing about the real one.
    pub fn stand_in(&self) -> Value {
        stand_in(&self.ty)
    }
}

/// Whether a parameter, variable or option of this name is likely to hold a secret.
pub fn is_secret_name(name: &str) -> bool {
    let letters = name.to_ascii_lowercase().replace(['_', '-'], "");
    // Shells keep the working folder in these two.
    !["PWD", "OLDPWD"].contains(&name) && SECRET_WORDS.iter().any(|word| letters.contains(word))
}

pub(super) fn read(params: &Node, context: &Context, mistakes: &mut Vec<Diagnostic>) -> IndexMap<String, Parameter> {
    let mut parameters = IndexMap::new();
    for (key, node) in params.entries() {
        let name = key.text().unwrap_or_default();
        let declared = yaml::decode::<Declaration>(node).map_err(|found| mistakes.extend(found)).ok();
        let ty = declared.as_ref().and_then(|declared| declared.ty.clone()).map_or(Type::Text, |ty| ty.0);
        let value = declared.as_ref().and_then(|declared| {
            value(key, declared, &ty, context).map_err(|mistake| mistakes.push(mistake)).ok().flatten()
        });
        // Read the raw node: an invalid declaration is printed in a diagnostic, and must still be masked.
        let default = node.get("default").filter(|own| !own.is_null()).and_then(Node::text).unwrap_or_default();
        let secret_variables = || variables_in(default).filter(|variable| is_secret_name(variable));
        let is_secret = (declared.and_then(|declared| declared.secret))
            .unwrap_or_else(|| is_secret_name(&name.to_lowercase()) || secret_variables().next().is_some());
        let texts = (given(name, context).cloned().into_iter())
            .chain(secret_variables().filter_map(|variable| context.variables.get(variable).cloned()))
            .chain(fill_default(&Spanned { value: default.to_owned(), span: node.span }, context).ok())
            .chain(value.iter().filter(|value| !value.is_null()).map(Value::to_string));
        let secret_texts = if is_secret { texts.collect() } else { Vec::new() };
        let is_set = value.is_some();
        let value = value.unwrap_or_else(|| stand_in(&ty));
        parameters.insert(name.to_owned(), Parameter { ty, value, is_set, is_secret, secret_texts });
    }
    parameters
}

/// The parameters of a used file, which `params` declares. Their values come from the `use`, and never from `--param`.
pub(super) fn passed(
    params: Option<&Node>,
    spec: &Use,
    outer: &IndexMap<String, Parameter>,
    context: &Context,
    mistakes: &mut Vec<Diagnostic>,
) -> IndexMap<String, Parameter> {
    let defaults = |params| {
        read(params, &Context { variables: context.variables.clone(), stand_ins: true, ..Context::default() }, mistakes)
    };
    let (mut parameters, file) = (params.map(defaults).unwrap_or_default(), &spec.file);
    let mut is_given = vec![false; parameters.len()];
    for (name, text) in &spec.params {
        let declared = || parameters.keys().map(String::as_str);
        let Ok(position) = Name::bare(&name.value).find(declared()) else {
            let unknown =
                Diagnostic::new(Code::UnknownParameter, name.span, format!("{file} has no parameter `{name}`"));
            mistakes.push(unknown.suggest(name, declared()));
            continue;
        };
        is_given[position] = true;
        mistakes.extend(parameters[position].set(name, text.as_ref(), outer).err());
    }
    for ((name, _), _) in parameters.iter().zip(is_given).filter(|((_, own), is_given)| !own.is_set && !is_given) {
        let default = params.and_then(|params| params.get(name)?.get("default"));
        let text = |node: &Node| Spanned { value: node.text().unwrap_or_default().to_owned(), span: node.span };
        mistakes.extend(match default {
            Some(default) => fill_default(&text(default), context).err().filter(|_| !context.stand_ins),
            None => Some(
                Diagnostic::new(Code::MissingValue, file.span, format!("{file} needs a value for `{name}`"))
                    .help(format!("add `params: {{ {name}: VALUE }}`")),
            ),
        });
    }
    parameters
}

impl Parameter {
    /// Takes the value that a `use` gives, in which `${NAME}` is one of the `outer` parameters. `None` is NULL.
    fn set(
        &mut self,
        name: &str,
        text: Option<&Spanned<String>>,
        outer: &IndexMap<String, Self>,
    ) -> Result<(), Diagnostic> {
        (self.value, self.is_set) = (Value::Null, true);
        let Some(text) = text else { return Ok(()) };
        let mut is_null = false;
        let filled = placeholder::fill(text, |inside| {
            let declared = || outer.keys().map(String::as_str);
            let own = Name::bare(inside).find(declared()).map(|position| &outer[position]).map_err(|_| {
                Diagnostic::new(Code::UnknownParameter, text.span, format!("there is no parameter `{inside}`"))
                    .suggest(inside, declared())
            })?;
            self.is_set &= own.is_set;
            self.is_secret |= own.is_secret;
            is_null |= own.value.is_null();
            Ok::<_, Diagnostic>(own.value.to_string())
        })?;
        if !self.is_set {
            self.value = self.stand_in();
        } else if !is_null {
            self.secret_texts.extend(self.is_secret.then(|| filled.clone()));
            self.value = Value::parse(&filled, &self.ty).ok_or_else(|| {
                let message = format!("the parameter `{name}` is of type {}, and `{filled}` is not", self.ty);
                Diagnostic::new(Code::InvalidValue, text.span, message)
            })?;
            self.secret_texts.extend(self.is_secret.then(|| self.value.to_string()));
        }
        Ok(())
    }
}

impl Flow {
    /// The parameters of the file that a span is in.
    pub fn parameters_at(&self, span: Span) -> &IndexMap<String, Parameter> {
        self.scopes.get(&span.file).map_or(&self.parameters, |scope| &scope.parameters)
    }

    /// Its own parameters, and those of each file that it uses.
    pub fn all_parameters(&self) -> impl Iterator<Item = &Parameter> {
        self.parameters.values().chain(self.scopes.values().flat_map(|scope| scope.parameters.values()))
    }

    pub fn all_parameters_mut(&mut self) -> impl Iterator<Item = &mut Parameter> {
        self.parameters.values_mut().chain(self.scopes.values_mut().flat_map(|scope| scope.parameters.values_mut()))
    }

    /// The parameter that a name in a `sql` step's `params` stands for. `None` for the clock.
    pub(crate) fn parameter_of(&self, name: &Spanned<String>) -> Option<&Parameter> {
        let (parameters, written) = (self.parameters_at(name.span), Name::bare(&name.value));
        parameters
            .get(&name.value)
            .or_else(|| parameters.iter().find(|(own, _)| written.matches(own)).map(|(_, own)| own))
    }

    /// The values with which a `sql` step is described.
    pub(crate) fn values_of(&self, sql: &NativeSql) -> Vec<NamedValue> {
        let value = |name: &Spanned<String>| {
            let clock = (Value::Timestamp(self.as_of), Type::Timestamp(6));
            let (value, ty) = self.parameter_of(name).map_or(clock, |own| (own.value.clone(), own.ty.clone()));
            NamedValue { name: name.value.clone(), value, ty }
        };
        sql.params.iter().map(value).collect()
    }
}

fn given<'a>(name: &str, context: &'a Context) -> Option<&'a String> {
    context.parameters.iter().rev().find(|(given, _)| given.eq_ignore_ascii_case(name)).map(|(_, text)| text)
}

fn fill_default(text: &Spanned<String>, context: &Context) -> Result<String, Diagnostic> {
    fill_variables(text, |variable| context.variables.get(variable).cloned())
}

fn value(key: &Node, declared: &Declaration, ty: &Type, context: &Context) -> Result<Option<Value>, Diagnostic> {
    let name = key.text().unwrap_or_default();
    if name.is_empty() || !name.chars().all(|character| character.is_alphanumeric() || character == '_') {
        return Err(Diagnostic::new(
            Code::InvalidValue,
            key.span,
            "a parameter's name has only letters, digits and `_`",
        ));
    }
    let parse = |text: &str, span| {
        let message = || format!("the parameter `{name}` is of type {ty}, and `{text}` is not");
        Value::parse(text, ty).ok_or_else(|| Diagnostic::new(Code::InvalidValue, span, message()))
    };
    let default = match &declared.default {
        Some(Some(text)) => match fill_default(text, context) {
            Ok(filled) => Ok(parse(&filled, text.span)?),
            Err(unset) => Err(unset.help(format!("or pass `--param {name}=VALUE`"))),
        },
        Some(None) => Ok(Value::Null),
        None => {
            let mut mistake =
                Diagnostic::new(Code::MissingValue, key.span, format!("the parameter `{name}` has no value"));
            mistake.help.extend(declared.description.clone());
            Err(mistake.help(format!("pass `--param {name}=VALUE`, or give it a `default`")))
        }
    };
    match given(name, context) {
        Some(text) => parse(text, key.span).map(Some),
        None if context.stand_ins || context.optional.iter().any(|own| own.eq_ignore_ascii_case(name)) => {
            Ok(default.ok())
        }
        None => default.map(Some),
    }
}

/// A value for a parameter that was given none. It avoids NULL, since conditions on NULL are optimized away.
pub fn stand_in(ty: &Type) -> Value {
    let samples = ["1", "0", "2000-01-01", "00:00:00", "00000000-0000-0000-0000-000000000000"];
    samples.iter().find_map(|text| Value::parse(text, ty)).unwrap_or(Value::Null)
}

/// What file paths are filled in from.
pub(super) struct Paths<'a> {
    pub folder: &'a Path,
    pub parameters: &'a IndexMap<String, Parameter>,
    pub as_of: NaiveDateTime,
}

impl Paths<'_> {
    /// A parameter that has only a stand-in keeps its placeholder.
    pub fn fill(&self, path: &Spanned<String>) -> Result<String, Diagnostic> {
        let mistake = |message: String| Diagnostic::new(Code::InvalidValue, path.span, message);
        if path.is_empty() {
            return Err(mistake("a path cannot be empty".into()));
        }
        let filled = placeholder::fill(path, |inside| {
            let (name, pattern) = inside.split_once(':').map_or((inside, None), |(name, rest)| (name, Some(rest)));
            let parameter = self.parameters.iter().find(|(own, _)| own.eq_ignore_ascii_case(name));
            let value = match parameter {
                Some((_, parameter)) if parameter.is_set && !parameter.value.is_null() => parameter.value.clone(),
                Some((_, parameter)) if !parameter.is_set => return Ok(format!("${{{inside}}}")),
                Some(_) => {
                    let unset = mistake(format!("this path needs a value for the parameter `{name}`"));
                    return Err(unset.help(format!("pass `--param {name}=VALUE`")));
                }
                None if name == CLOCK && pattern.is_none() => Value::Date(self.as_of.date()),
                None if name == CLOCK => Value::Timestamp(self.as_of),
                None => {
                    let known = self.parameters.keys().map(String::as_str).chain([CLOCK]);
                    return Err(mistake(format!("there is no parameter `{name}`")).suggest(name, known));
                }
            };
            match (value, pattern) {
                (value, None) => Ok(value.to_string()),
                (Value::Date(date), Some(pattern)) => spell(date.and_time(NaiveTime::MIN), pattern).map_err(mistake),
                (Value::Timestamp(moment), Some(pattern)) => spell(moment, pattern).map_err(mistake),
                _ => Err(mistake(format!("`{name}` is not a date, so it takes no pattern"))),
            }
        })?;
        let is_scheme = |text: &str| text.len() > 1 && text.chars().all(|letter| letter.is_ascii_alphanumeric());
        match filled.split_once("://") {
            Some((scheme, _)) if is_scheme(scheme) && Location::of(self.folder, &filled).is_local() => {
                Err(mistake(format!("files cannot be reached by `{scheme}://`; give a path, or `s3://bucket/key`")))
            }
            _ => Ok(filled),
        }
    }
}

fn spell(moment: NaiveDateTime, pattern: &str) -> Result<String, String> {
    file_pattern::print(moment, pattern)
        .ok_or_else(|| format!("`{pattern}` is not a date pattern; use YYYY, YY, MM, DD, HH, MI and SS"))
}

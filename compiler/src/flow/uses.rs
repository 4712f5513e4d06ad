//! `use`: the steps of another file become steps of the flow, named `USE.STEP`.
//!
//! Each use reads its file under a new [`FileId`]. So a span alone tells which names and parameters are in scope, and
//! which `use` a mistake belongs to.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use indexmap::IndexMap;
use itertools::Itertools;

use super::parameters::{self, Paths};
use super::written::UsedFile;
use super::{Context, MOST_BYTES, MOST_STEPS, Parameter, RelationName, Spanned, Step, StepKind, Use, check, clock};
use crate::diagnostic::{Code, Diagnostic, FileId, FileText, Span};
use crate::name::Name;
use crate::yaml::{self, Node};

/// How deep `use` may nest.
const MOST_NESTING: usize = 100;
/// The limit on the text and the [`Node::weight`] of all uses in one flow file.
pub(super) const MOST_EXPANDED: usize = 256 << 20;
/// The kinds of step that change something, and so belong in the flow itself.
const WRITING_KEYS: [&str; 2] = ["target", "script"];

/// Reads the files that `use` names.
pub trait UsedFiles {
    /// `place` is the span of the path in the `use`. The error says why the file cannot be read.
    fn open(&mut self, path: &Path, place: Span) -> Result<Opened, String>;
}

pub struct Opened {
    /// A new one for each call.
    pub file: FileId,
    pub text: Arc<str>,
    /// The same for all spellings of the path.
    pub identity: PathBuf,
}

/// For text that is in no folder.
pub(super) struct NoFiles;

impl UsedFiles for NoFiles {
    fn open(&mut self, path: &Path, _: Span) -> Result<Opened, String> {
        Err(format!("there is no file {}", path.display()))
    }
}

/// One use of a file.
#[derive(Clone, Debug)]
pub(super) struct Scope {
    /// What the names of its steps begin with.
    pub prefix: String,
    pub parameters: IndexMap<String, Parameter>,
    /// What each input stands for, as the `use` spells it.
    pub inputs: Vec<(String, Spanned<RelationName>)>,
}

/// What a flow's file and the files that it uses have.
#[derive(Default)]
pub(super) struct Contents {
    pub steps: Vec<Step>,
    pub scopes: IndexMap<FileId, Scope>,
    pub after: Vec<Spanned<String>>,
    pub reads_clock: bool,
    pub mistakes: Vec<Diagnostic>,
}

pub(super) struct Reader<'a> {
    pub context: &'a Context,
    pub files: &'a mut dyn UsedFiles,
    /// What is left of [`MOST_EXPANDED`].
    pub room: &'a mut usize,
    /// How many more steps the flow may have.
    pub steps_left: usize,
    /// The identity and the path of each file that is being read, outermost first.
    pub open: Vec<(PathBuf, String)>,
    pub contents: Contents,
}

/// Why a `use` gives no steps.
enum Refusal {
    Mistakes(Vec<Diagnostic>),
    /// The flow as a whole is past a limit, so reading stops.
    TooLarge(String),
}

impl From<Diagnostic> for Refusal {
    fn from(mistake: Diagnostic) -> Self {
        Self::Mistakes(vec![mistake])
    }
}

impl Reader<'_> {
    /// Adds a file's own steps and those that it uses. The error is the limit that they pass.
    pub fn file(&mut self, root: &Node, prefix: &str, paths: &Paths) -> Result<(), String> {
        let mistakes = &mut self.contents.mistakes;
        let earlier =
            mistakes.iter().filter(|own| own.span.file == root.span.file).map(|own| own.span.start).collect_vec();
        let read_step = |(name, node): &(Node, Node)| {
            let (known, mut step) = (mistakes.len(), check::step(name, node, paths, mistakes));
            // A placeholder that was not filled would only cause more mistakes.
            if earlier.iter().any(|start| (node.span.start..node.span.end).contains(start)) {
                mistakes.truncate(known);
                step.kind = StepKind::Broken;
            }
            Step { name: format!("{prefix}{}", step.name), ..step }
        };
        let steps = root.get("steps").map_or(&[][..], Node::entries).iter().map(read_step).collect_vec();
        self.contents.reads_clock |= root.get("steps").is_some_and(|written| clock::is_read(&steps, written));
        let after = root.get("after").and_then(|after| yaml::decode::<Vec<_>>(after).ok());
        self.contents.after.extend(after.into_iter().flatten());

        let mut is_too_large = false;
        for mut step in steps {
            if let StepKind::Use(spec) = &mut step.kind {
                let (steps, mistakes) = (self.contents.steps.len(), self.contents.mistakes.len());
                let output = if is_too_large {
                    Err(Refusal::Mistakes(Vec::new()))
                } else {
                    self.expand(&step.name, spec, paths)
                };
                match output {
                    Ok(output) => spec.output = Some(output),
                    Err(Refusal::TooLarge(limit)) if !self.open.is_empty() => return Err(limit),
                    Err(Refusal::TooLarge(limit)) => {
                        self.contents.steps.truncate(steps);
                        self.contents.mistakes.truncate(mistakes);
                        self.contents.mistakes.push(Diagnostic::new(Code::LimitExceeded, spec.file.span, limit));
                        (step.kind, is_too_large) = (StepKind::Broken, true);
                    }
                    Err(Refusal::Mistakes(found)) => {
                        self.contents.mistakes.extend(found);
                        step.kind = StepKind::Broken;
                    }
                }
            }
            self.contents.steps.push(step);
        }
        Ok(())
    }

    /// Adds the steps of one use, and gives the file's `output`.
    fn expand(&mut self, name: &str, spec: &Use, outer: &Paths) -> Result<Spanned<RelationName>, Refusal> {
        let path = outer.folder.join(&spec.file.value);
        let (opened, root) = self.parse(&path, spec)?;
        let written = yaml::decode::<UsedFile>(&root).map_err(Refusal::Mistakes)?;
        let steps = root.get("steps").map_or(&[][..], Node::entries);
        self.steps_left = self.steps_left.checked_sub(steps.len()).ok_or_else(|| {
            Refusal::TooLarge(format!("a flow has at most {MOST_STEPS} steps, counting those of each `use`"))
        })?;

        let mut mistakes = refused_steps(steps, &written);
        let inputs = inputs(spec, &written, &mut mistakes);
        let parameters = parameters::passed(root.get("params"), spec, outer.parameters, self.context, &mut mistakes);
        let prefix = format!("{name}.");
        // Even after a mistake, since the message may show a line with one of its secrets.
        let scope = Scope { prefix: prefix.clone(), parameters: parameters.clone(), inputs };
        self.contents.scopes.insert(opened.file, scope);
        if !mistakes.is_empty() {
            return Err(Refusal::Mistakes(mistakes));
        }
        self.open.push((opened.identity, spec.file.value.clone()));
        let paths =
            Paths { folder: path.parent().unwrap_or(outer.folder), parameters: &parameters, as_of: outer.as_of };
        let read = self.file(&root, &prefix, &paths);
        self.open.pop();
        read.map(|()| written.output).map_err(Refusal::TooLarge)
    }

    fn parse(&mut self, path: &Path, spec: &Use) -> Result<(Opened, Node), Refusal> {
        let Spanned { value: written, span } = &spec.file;
        let mistake = |code, message: String| Diagnostic::new(code, *span, message);
        let opened = self.files.open(path, *span).map_err(|cause| mistake(Code::Usage, cause))?;
        if let Some(first) = self.open.iter().position(|(identity, _)| *identity == opened.identity) {
            let chain = self.open[first..].iter().map(|(_, path)| path).chain([written]).join(" uses ");
            return Err(mistake(Code::Cycle, format!("the files form a cycle: {chain}")).into());
        }
        if self.open.len() >= MOST_NESTING {
            return Err(Refusal::TooLarge(format!("`use` may nest at most {MOST_NESTING} deep")));
        }
        if opened.text.len() > MOST_BYTES {
            return Err(mistake(Code::LimitExceeded, format!("{written} has more than {} MB", MOST_BYTES >> 20)).into());
        }
        self.spend(opened.text.len())?;
        let root = yaml::parse(FileText { file: opened.file, text: &opened.text })?;
        self.spend(root.weight())?;
        if root.get("output").is_none() {
            let help = "a file for `use` has `steps`, `output: STEP` and no target, so it cannot be a flow";
            return Err(mistake(Code::MissingKey, format!("{written} has no `output`")).help(help).into());
        }
        Ok((opened, root))
    }

    fn spend(&mut self, bytes: usize) -> Result<(), Refusal> {
        let left = self.room.checked_sub(bytes);
        *self.room = left.unwrap_or(0);
        let limit = || format!("the files that a flow file uses may expand to at most {} MB", MOST_EXPANDED >> 20);
        left.map(drop).ok_or_else(|| Refusal::TooLarge(limit()))
    }
}

fn refused_steps(steps: &[(Node, Node)], written: &UsedFile) -> Vec<Diagnostic> {
    let refusal = |(name, step): &(Node, Node)| {
        let text = name.text().unwrap_or_default();
        if let Some(key) = WRITING_KEYS.iter().find(|key| step.get(key).is_some()) {
            let mistake = Diagnostic::new(Code::InvalidStep, name.span, format!("a file for `use` has no {key}"));
            return Some(mistake.help("move this step to the flow"));
        }
        let is_input = written.inputs.iter().any(|input| input.to_lowercase() == text.to_lowercase());
        is_input.then(|| Diagnostic::new(Code::DuplicateName, name.span, format!("`{text}` is an input already")))
    };
    steps.iter().filter_map(refusal).collect()
}

/// Pairs the file's inputs with what the `use` gives for them.
fn inputs(spec: &Use, written: &UsedFile, mistakes: &mut Vec<Diagnostic>) -> Vec<(String, Spanned<RelationName>)> {
    let (file, declared) = (&spec.file, || written.inputs.iter().map(String::as_str));
    let mut paired: Vec<(String, _)> = Vec::new();
    for (name, given) in &spec.inputs {
        match Name::bare(&name.value).find(declared()).map(|position| &written.inputs[position]) {
            Ok(input) if paired.iter().any(|(own, _)| own == input) => {
                mistakes.push(Diagnostic::new(Code::DuplicateName, name.span, format!("`{name}` is given twice")));
            }
            Ok(input) => paired.push((input.clone(), given.clone())),
            Err(_) => {
                let unknown = Diagnostic::new(Code::UnknownKey, name.span, format!("{file} has no input `{name}`"));
                mistakes.push(unknown.suggest(name, declared()));
            }
        }
    }
    // A misspelt input is one mistake, not two.
    let missing = declared().filter(|input| paired.iter().all(|(own, _)| own != input));
    for input in missing.skip(spec.inputs.len() - paired.len()) {
        let mistake = Diagnostic::new(Code::MissingKey, file.span, format!("{file} needs the input `{input}`"));
        mistakes.push(mistake.help(format!("add `inputs: {{ {input}: STEP }}`")));
    }
    paired
}

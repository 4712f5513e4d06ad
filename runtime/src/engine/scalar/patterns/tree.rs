//! A regular expression as a tree, and its text in the syntax of the Rust crates.

use itertools::Itertools;

/// Alternatives, each of which is a sequence.
pub type Branches = Vec<Vec<Piece>>;

/// Which to prefer among matches with the same start.
#[derive(Clone, Copy, PartialEq)]
pub enum Preference {
    Longest,
    Shortest,
}

pub enum Atom {
    /// One character, or a class, in the crates' syntax.
    Character(String),
    /// Matches the empty text at some places.
    Constraint {
        text: String,
        looks_around: bool,
    },
    Group {
        number: Option<usize>,
        branches: Branches,
    },
    BackReference {
        number: usize,
        ignores_case: bool,
    },
}

/// An atom with its quantifier.
pub struct Piece {
    pub atom: Atom,
    pub least: u32,
    pub most: Option<u32>,
    pub preference: Option<Preference>,
}

/// The purpose for which a pattern is printed.
#[derive(Clone, Copy, PartialEq)]
pub enum Style {
    AsWritten,
    /// For finding the longest match, which one regex crate can do only without lazy quantifiers.
    Greedy,
    /// The same for a part alone. A back reference matches anything, since its group may be in another part.
    Part,
}

/// Properties of a part of a pattern, including all nested parts.
#[derive(Clone, Default)]
pub struct Traits {
    /// That of its first quantifier. Alternatives prefer the longest match.
    pub preference: Option<Preference>,
    /// It has both preferences.
    pub is_mixed: bool,
    pub groups: Vec<usize>,
    pub refers_back: bool,
    pub looks_around: bool,
}

impl Traits {
    pub fn then(mut self, next: Self) -> Self {
        self.is_mixed |= next.is_mixed || self.preference.zip(next.preference).is_some_and(|(own, next)| own != next);
        self.preference = self.preference.or(next.preference);
        self.groups.extend(next.groups);
        self.refers_back |= next.refers_back;
        self.looks_around |= next.looks_around;
        self
    }

    pub fn of_sequence(pieces: &[Piece]) -> Self {
        pieces.iter().map(Piece::traits).fold(Self::default(), Self::then)
    }

    pub fn of_branches(branches: &[Vec<Piece>]) -> Self {
        let own = Self { preference: (branches.len() > 1).then_some(Preference::Longest), ..Self::default() };
        branches.iter().map(|pieces| Self::of_sequence(pieces)).fold(own, Self::then)
    }

    pub fn has_groups_or_references(&self) -> bool {
        !self.groups.is_empty() || self.refers_back
    }
}

pub fn sequence_text(pieces: &[Piece], style: Style) -> String {
    pieces.iter().map(|piece| piece.text(style)).collect()
}

pub fn branches_text(branches: &[Vec<Piece>], style: Style) -> String {
    branches.iter().map(|pieces| sequence_text(pieces, style)).join("|")
}

impl Atom {
    pub fn looking_around(kind: &str, branches: &Branches) -> Self {
        Self::Constraint { text: format!("({kind}{})", branches_text(branches, Style::Greedy)), looks_around: true }
    }

    pub fn traits(&self) -> Traits {
        match self {
            Self::Character(_) => Traits::default(),
            Self::Constraint { looks_around, .. } => Traits { looks_around: *looks_around, ..Traits::default() },
            Self::BackReference { .. } => Traits { refers_back: true, ..Traits::default() },
            Self::Group { number, branches } => {
                Traits { groups: Vec::from_iter(*number), ..Traits::default() }.then(Traits::of_branches(branches))
            }
        }
    }

    pub fn text(&self, style: Style) -> String {
        match self {
            Self::Character(text) | Self::Constraint { text, .. } => text.clone(),
            Self::BackReference { .. } if style == Style::Part => "(?s:.*)".into(),
            Self::BackReference { number, ignores_case: true } => format!(r"(?i:\{number})"),
            Self::BackReference { number, .. } => format!(r"(?:\{number})"),
            Self::Group { number, branches } => {
                format!("({}{})", if number.is_some() { "" } else { "?:" }, branches_text(branches, style))
            }
        }
    }

    pub fn repeated_text(&self, least: u32, most: Option<u32>, style: Style) -> String {
        format!("{}{{{least},{}}}", self.text(style), most.map(|most| most.to_string()).unwrap_or_default())
    }
}

impl Piece {
    pub fn once(atom: Atom) -> Self {
        Self { atom, least: 1, most: Some(1), preference: None }
    }

    pub fn is_once(&self) -> bool {
        (self.least, self.most) == (1, Some(1))
    }

    pub fn traits(&self) -> Traits {
        let traits = Traits { preference: self.preference, ..Traits::default() }.then(self.atom.traits());
        if self.most == Some(0) { Traits { preference: None, is_mixed: false, ..traits } } else { traits }
    }

    pub fn text(&self, style: Style) -> String {
        if self.is_once() {
            return self.atom.text(style);
        }
        let is_lazy = style == Style::AsWritten && self.preference == Some(Preference::Shortest);
        self.atom.repeated_text(self.least, self.most, style) + if is_lazy { "?" } else { "" }
    }
}

//! What differs between two code objects, kernel by kernel and without addresses.

mod data;
mod facts;
mod lines;
mod listing;
pub mod text;

use std::collections::{BTreeMap, VecDeque};

use serde::Serialize;
use wavesmith_program::{Function, Program};

use crate::demangle;
use crate::info::has_content;
use facts::Facts;
use listing::{Listing, Symbols};

/// The field names here and below are the JSON keys of `diff`.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Difference {
    /// Of the file as a whole: its target, its other metadata and its data.
    pub changes: Vec<Change>,
    /// The kernels and functions that differ: in the order of the new file, then the removed ones.
    pub kernels: Vec<KernelDifference>,
    /// How many are the same in both.
    pub unchanged: usize,
}

/// A fact that differs. A side that does not have it is `None`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Change {
    pub name: String,
    pub old: Option<String>,
    pub new: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Added,
    Removed,
    Changed,
    Same,
}

#[derive(Clone, Debug, Serialize)]
pub struct KernelDifference {
    pub name: String,
    pub demangled: String,
    pub is_kernel: bool,
    pub status: Status,
    /// Its resources, descriptor and metadata.
    pub changes: Vec<Change>,
    pub hunks: Vec<Hunk>,
}

/// Changed lines that lie close together, with the lines around them.
#[derive(Clone, Debug, Serialize)]
pub struct Hunk {
    /// How many instructions of the kernel come before it, on each side.
    pub old_start: usize,
    pub new_start: usize,
    pub lines: Vec<Line>,
}

/// An instruction, or a label that ends in a colon.
#[derive(Clone, Debug, Serialize)]
pub struct Line {
    pub status: Status,
    pub text: String,
}

#[derive(Clone, Copy)]
pub struct Options<'a> {
    /// Chooses kernels and functions by their symbols. With it, the file as a whole is not compared.
    pub wanted: Option<&'a (dyn Fn(&str) -> bool + Sync)>,
    /// Unchanged lines to keep on each side of a change.
    pub context: usize,
    /// Pair the functions that have no namesake, in order.
    pub renamed: bool,
}

impl Difference {
    pub fn is_empty(&self) -> bool {
        self.changes.is_empty() && self.kernels.is_empty()
    }
}

struct Side<'a> {
    program: &'a Program<'a>,
    symbols: Symbols<'a>,
    facts: Facts,
}

impl<'a> Side<'a> {
    fn new(program: &'a mut Program, options: &Options) -> Side<'a> {
        let facts = Facts::new(program, options.wanted.unwrap_or(&|_| true));
        program.resolve();
        Side {
            symbols: Symbols::new(program),
            program,
            facts,
        }
    }

    fn functions(&self, options: &Options) -> impl Iterator<Item = &'a Function> {
        let program = self.program;
        program.functions().iter().filter(move |function| {
            has_content(function)
                && options
                    .wanted
                    .is_none_or(|wanted| wanted(program.name(function)))
        })
    }

    fn entry(&self, function: &Function, status: Status) -> KernelDifference {
        let name = self.program.name(function);
        let (changes, hunks) = Default::default();
        KernelDifference {
            name: name.to_owned(),
            demangled: demangle(name).into_owned(),
            is_kernel: function.kernel.is_some(),
            status,
            changes,
            hunks,
        }
    }
}

/// Compares two programs, and resolves them for that. Functions are paired by name, and those of one name in order.
pub fn compare(old: &mut Program, new: &mut Program, options: &Options) -> Difference {
    let (old, new) = (Side::new(old, options), Side::new(new, options));
    let mut difference = Difference::default();
    if options.wanted.is_none() {
        difference.changes = facts::changes(&old.facts.of_file, &new.facts.of_file);
        difference.changes.extend(data::changes(&old, &new));
    }
    let (pairs, removed) = pair(&old, &new, options);
    for (before, function) in pairs {
        let Some(before) = before else {
            difference.kernels.push(new.entry(function, Status::Added));
            continue;
        };
        let changes = facts::changes(
            &old.facts.of_function(old.program, before),
            &new.facts.of_function(new.program, function),
        );
        let hunks = lines::hunks(
            &Listing::new(&old, before),
            &Listing::new(&new, function),
            options.context,
        );
        match changes.is_empty() && hunks.is_empty() {
            true => difference.unchanged += 1,
            false => difference.kernels.push(KernelDifference {
                changes,
                hunks,
                ..new.entry(function, Status::Changed)
            }),
        }
    }
    difference.kernels.extend(
        removed
            .into_iter()
            .map(|function| old.entry(function, Status::Removed)),
    );
    difference
}

/// A function of the new program, with the old one that it is compared with.
type Pair<'a> = (Option<&'a Function>, &'a Function);

/// The functions of the new program in order, and those of the old one that are left over.
fn pair<'a>(
    old: &Side<'a>,
    new: &Side<'a>,
    options: &Options,
) -> (Vec<Pair<'a>>, VecDeque<&'a Function>) {
    let mut unpaired: BTreeMap<&str, VecDeque<&Function>> = BTreeMap::new();
    for function in old.functions(options) {
        unpaired
            .entry(old.program.name(function))
            .or_default()
            .push_back(function);
    }
    let mut namesake = |function| {
        unpaired
            .get_mut(new.program.name(function))
            .and_then(VecDeque::pop_front)
    };
    let mut pairs: Vec<Pair> = new
        .functions(options)
        .map(|function| (namesake(function), function))
        .collect();
    let mut removed: VecDeque<&Function> = unpaired.into_values().flatten().collect();
    removed
        .make_contiguous()
        .sort_by_key(|function| function.location());
    for (before, _) in pairs
        .iter_mut()
        .filter(|pair| options.renamed && pair.0.is_none())
    {
        *before = removed.pop_front();
    }
    (pairs, removed)
}

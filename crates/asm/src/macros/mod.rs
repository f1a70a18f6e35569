//! `.macro`: finding a body and starting its expansions.

mod arguments;
mod recent;
mod repeat;
mod template;
mod tokens;

use std::cell::{Cell, OnceCell};
use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

use foldhash::HashMap;

use crate::diagnostic::{Help, Result, already_reported, shown, suggestion};
use crate::directives::Directive;
use crate::scan::{Cursor, Word};
use crate::source::input::{Buffer, Frame, Input, Kind, Text};
use crate::unit::Unit;
use arguments::Arguments;
use recent::{Definition, Recent, Use};
pub use repeat::Repeat;
use template::{Filling, Syntax, Template};
pub use template::{Line, Nesting};
pub use tokens::{Head, Recalled, Tokens};

/// Beyond this many bytes, an argument counts as one more statement for every two.
const LONG_ARGUMENT: usize = 128;

struct Parameter {
    name: Box<[u8]>,
    default: Vec<u8>,
    required: bool,
    takes_rest: bool,
}

pub struct Macro {
    pub name: Arc<str>,
    /// How many macros were defined before it.
    number: u64,
    parameters: Vec<Parameter>,
    by_name: HashMap<Box<[u8]>, usize>,
    body: Buffer,
    /// Split on first use, without and with `.altmacro`, since the mode at the use decides.
    templates: [OnceCell<Template>; 2],
    uses: Cell<u64>,
    /// Its definition had an error, so its uses report none.
    broken: bool,
}

impl Macro {
    fn parameter(&self, name: &[u8]) -> Option<usize> {
        self.by_name.get(name).copied()
    }

    fn usage(&self) -> String {
        let names: Vec<String> = self.parameters.iter().map(|p| shown(&p.name)).collect();
        let form = format!("{} {}", self.name, names.join(", "));
        format!(
            "the form is `{}`; outside parentheses a blank also ends an argument",
            form.trim_end()
        )
    }

    fn read_parameters(&mut self, cursor: &mut Cursor) -> Result {
        cursor.eat(b',');
        while !cursor.at_end() {
            let name = cursor.name("the name of a parameter")?;
            if self.parameters.last().is_some_and(|last| last.takes_rest) {
                return Err(name.error("no parameter can follow a `:vararg` one"));
            }
            if self
                .by_name
                .insert(name.text.into(), self.parameters.len())
                .is_some()
            {
                return Err(name.error(format!("there is already a parameter `{name}`")));
            }
            let mut parameter = Parameter {
                name: name.text.into(),
                default: Vec::new(),
                required: false,
                takes_rest: false,
            };
            if cursor.eat(b':') {
                let qualifier = cursor.name("`req` or `vararg`")?;
                parameter.required = qualifier.is("req");
                parameter.takes_rest = qualifier.is("vararg");
                if !parameter.required && !parameter.takes_rest {
                    return Err(
                        qualifier.error(format!("expected `req` or `vararg`, found `{qualifier}`"))
                    );
                }
            }
            if cursor.eat(b'=') {
                arguments::plain_argument(cursor, &mut parameter.default)?;
            }
            self.parameters.push(parameter);
            cursor.eat(b',');
        }
        Ok(())
    }
}

#[derive(Default)]
pub struct Macros {
    by_name: HashMap<Box<[u8]>, Rc<Macro>>,
    arguments: Arguments,
    recent: Recent,
    definitions: u64,
    expansions: u64,
    /// `.altmacro` is in force.
    pub alternate: bool,
}

impl Macros {
    #[inline]
    pub fn find(&self, name: &[u8]) -> Option<&Rc<Macro>> {
        self.by_name.get(name)
    }

    pub fn is_empty(&self) -> bool {
        self.by_name.is_empty()
    }

    pub fn names(&self) -> impl Iterator<Item = &[u8]> {
        self.by_name.keys().map(|name| &name[..])
    }

    pub fn define(&mut self, unit: &mut Unit, cursor: &mut Cursor, directive: Word) -> Result {
        let name = cursor.name("the name of the macro");
        let mut definition = Macro {
            name: name.as_ref().map_or(String::new(), Word::to_string).into(),
            number: self.definitions,
            parameters: Vec::new(),
            by_name: HashMap::default(),
            body: Buffer::default(),
            templates: Default::default(),
            uses: Cell::new(0),
            broken: false,
        };
        self.definitions += 1;
        let parameters = definition.read_parameters(cursor);
        let body = read_body(&mut unit.input, cursor, directive, true)?;
        let name = name?;
        if self.find(name.text).is_some() {
            return Err(name
                .error(format!("macro `{name}` is already defined"))
                .help(format!("`.purgem {name}` removes the earlier one")));
        }
        definition.body = unit.input.top().text.extract(body);
        definition.broken = parameters.is_err();
        self.by_name.insert(name.text.into(), Rc::new(definition));
        parameters
    }

    pub fn purge(&mut self, cursor: &mut Cursor) -> Result {
        let name = cursor.name("the name of a macro")?;
        match self.by_name.remove(name.text) {
            Some(_) => Ok(()),
            None => Err(name
                .error(format!("there is no macro `{name}`"))
                .maybe_help(suggestion(name.text, self.names()))),
        }
    }

    pub fn call(
        &mut self,
        unit: &mut Unit,
        cursor: &mut Cursor,
        name: Word,
        definition: Rc<Macro>,
    ) -> Result {
        if definition.broken {
            return Err(already_reported());
        }
        let line_end = cursor.line_end();
        let key = Use {
            definition: Definition::Macro(definition.number),
            text: &cursor.text[cursor.at.min(line_end)..line_end],
        };
        // Under `.altmacro` an argument can stand for the value of a symbol.
        let key = (!self.alternate && key.text.len() <= LONG_ARGUMENT).then_some(key);
        let text = match key.as_ref().and_then(|key| self.recent.find(key)) {
            Some(expansion) => {
                cursor.at = line_end;
                Text::Expansion(expansion.clone())
            }
            None => self.expand_macro(unit, cursor, name, &definition, key)?,
        };
        definition.uses.set(definition.uses.get() + 1);
        self.expansions += 1;
        unit.input
            .enter(Frame::new(text, Kind::Macro(definition)), name)
    }

    fn expand_macro<'a>(
        &mut self,
        unit: &mut Unit<'a, '_>,
        cursor: &mut Cursor,
        name: Word,
        definition: &Macro,
        key: Option<Use>,
    ) -> Result<Text<'a>> {
        let mut arguments = std::mem::take(&mut self.arguments);
        arguments.read(
            &mut unit.scope,
            cursor,
            definition,
            name.span(),
            self.alternate,
        )?;
        // An argument that grows with each level of a recursion costs time that no count of statements shows.
        unit.input
            .charge(arguments.longest().saturating_sub(LONG_ARGUMENT) as u64 / 2);
        let alternate = self.alternate;
        let template = definition.templates[usize::from(alternate)].get_or_init(|| {
            let syntax = Syntax {
                parameter: &|name| definition.parameter(name),
                alternate,
                counts_expansions: true,
            };
            Template::new(&definition.body, &syntax)
        });
        let filling = Filling {
            arguments: &arguments,
            first: 0,
            expansions: self.expansions,
            round: definition.uses.get(),
        };
        let text = template.expand(&definition.body, &filling, &mut unit.input);
        self.arguments = arguments;
        if let (Some(key), Text::Expansion(expansion), false) = (key, &text, template.has_counter)
            && expansion.bytes.len() <= recent::LARGEST
            && self.recent.is_seen_again(&key)
        {
            self.recent.keep(&key, std::slice::from_ref(expansion));
        }
        Ok(text)
    }
}

/// Finds the lines from the next one to the directive that closes `opener`, and stops after that directive.
fn read_body(
    input: &mut Input,
    cursor: &mut Cursor,
    opener: Word,
    is_macro: bool,
) -> Result<Range<usize>> {
    cursor.next_line();
    let (start, mut depth) = (cursor.at.min(cursor.text.len()), 0usize);
    while let Some((directive, _, line)) = input.next_directive(cursor, Nesting::Body)? {
        match (directive, is_macro) {
            (Directive::Macro, true) | (Directive::Rept | Directive::Irp { .. }, false) => {
                depth += 1
            }
            (Directive::EndMacro, true) | (Directive::EndRepeat, false) => match depth {
                0 => return Ok(start..line),
                _ => depth -= 1,
            },
            _ => {}
        }
        cursor.next_line();
    }
    input.reports.skipped_lines = true;
    let end = if is_macro { ".endm" } else { ".endr" };
    Err(opener.error(format!("this `{opener}` has no `{end}`")))
}

/// Advice for an error on `line`, if that has a parameter of an `.altmacro` body which is also used for something else.
pub fn ambiguous_parameter(frames: &[Frame], line: &str) -> Option<String> {
    let templates = frames.iter().rev().filter_map(|frame| match &frame.kind {
        Kind::Macro(definition) => definition.templates[1].get(),
        Kind::Repeat(repeat) => Some(&repeat.template),
        _ => None,
    });
    let mut names = templates.flat_map(|template| &template.ambiguous);
    let is_bare =
        |name: &&String| line.matches(*name).count() > line.matches(&format!("\\{name}")).count();
    let name = names.find(is_bare)?;
    Some(format!(
        "under `.altmacro`, `{name}` stands for the argument also without its backslash; \
         rename that parameter and each `\\{name}`, to `{name}_value` for example"
    ))
}

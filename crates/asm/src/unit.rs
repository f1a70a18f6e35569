//! The object under construction. The directives for data, sections and symbols are its methods.

use wavesmith_object::Image;

use crate::Options;
use crate::debug::Lines;
use crate::diagnostic::Result;
use crate::expr::{ExprId, Value};
use crate::finish::{Field, Fixup};
use crate::scan::Cursor;
use crate::scope::Scope;
use crate::sections::Position;
use crate::source::Site;
use crate::source::input::Input;
use crate::symbols::SymbolId;

/// What every statement works on.
pub struct Unit<'a, 'o> {
    pub options: &'o Options,
    pub input: Input<'a, 'o>,
    pub scope: Scope<'o>,
    pub lines: Lines,
    pub fixups: Vec<Fixup>,
    /// The symbols of `.addrsig_sym`, once there is an `.addrsig`.
    pub significant_symbols: Option<Vec<SymbolId>>,
    /// Until the text ends, this has only the layout notes and the symbols of `.file`.
    pub image: Image<'static>,
}

impl<'a, 'o> Unit<'a, 'o> {
    pub fn new(input: Input<'a, 'o>, scope: Scope<'o>) -> Self {
        let options = scope.options;
        let mut unit = Unit {
            options,
            input,
            scope,
            lines: Lines::new(&options.debug),
            fixups: Vec::new(),
            significant_symbols: None,
            image: Image::default(),
        };
        unit.open_text_section();
        for (name, value) in &options.defines {
            unit.define_from_options(name, *value);
        }
        unit
    }

    /// Whether the text came from `dis`, by the note that it starts with.
    pub fn is_disassembly(&self) -> bool {
        self.image.notes.file_kind().is_some()
    }

    pub fn add_fixup(&mut self, position: Position, field: Field, expression: ExprId, site: Site) {
        self.scope.list_symbols(Value::Late(expression));
        self.fixups.push(Fixup::Field {
            position,
            field,
            expression,
            site,
        });
    }

    /// Any number of items with commas between them.
    #[inline(always)]
    pub fn list(
        &mut self,
        cursor: &mut Cursor,
        item: impl Fn(&mut Self, &mut Cursor) -> Result,
    ) -> Result {
        if cursor.at_end() {
            return Ok(());
        }
        let start = cursor.at;
        while item(self, cursor).map(|()| cursor.eat(b','))? {}
        let stored = self.scope.sections.out().zeros == 0;
        self.make_room(0, stored, start..cursor.at)
    }
}

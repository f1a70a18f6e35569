//! Reads the lines of one text, and hands each statement to its reader.

use wavesmith_isa::Isa;

use crate::assembler::Assembler;
use crate::diagnostic::{Error, Help, Result, suggestion};
use crate::directives::Directive;
use crate::macros::{Head, Line};
use crate::scan::{Cursor, Word, starts_name};
use crate::source::input::{Buffer, Kind, MOST_SUGGESTIONS, Text};

/// The kind of statement that a word opens, unless it is the name of a macro.
#[derive(Clone, Copy)]
pub enum Opens {
    Assignment,
    /// With its row of the table, if it has one.
    Directive(Option<&'static Directive>),
    Instruction,
}

impl Opens {
    /// Goes by what follows the word, and takes a `=`. `None` for a label, whose `:` it takes.
    #[inline(always)]
    pub fn after(word: Word, quoted: bool, cursor: &mut Cursor) -> Option<Opens> {
        match cursor.next_byte() {
            b':' => {
                cursor.at += 1;
                None
            }
            b'=' if cursor.ahead(1) != b'=' => {
                cursor.at += 1;
                Some(Opens::Assignment)
            }
            _ if !quoted && word.text.starts_with(b".") => {
                Some(Opens::Directive(Directive::named(word.text)))
            }
            _ => Some(Opens::Instruction),
        }
    }
}

impl Assembler<'_, '_> {
    /// Reads to the end of the top frame, or to a statement that goes on elsewhere.
    pub fn read_frame(&mut self, cursor: &mut Cursor, text: &Text) {
        match text.lines() {
            Some((buffer, lines)) => {
                self.read_expansion(cursor, buffer, lines);
                self.unit.scope.tokens.leave();
            }
            None if self.unit.scope.printer.is_source => self.read_and_copy_comments(cursor),
            None => self.read_lines(cursor),
        }
    }

    /// Reads lines as `read_lines` does, and copies their comments into the listing.
    fn read_and_copy_comments(&mut self, cursor: &mut Cursor) {
        while !cursor.is_done() && self.unit.input.switch.is_none() {
            let (start, printed) = (*cursor, self.unit.scope.printer.text.len());
            self.line(cursor, None);
            self.unit.scope.printer.comment(start, cursor, printed);
            cursor.next_line();
        }
    }

    fn read_lines(&mut self, cursor: &mut Cursor) {
        while !cursor.is_done() && self.unit.input.switch.is_none() {
            self.line(cursor, None);
            cursor.next_line();
            self.data_lines(cursor);
        }
    }

    fn read_expansion(&mut self, cursor: &mut Cursor, buffer: &Buffer, lines: &[Line]) {
        let mut index = self.unit.input.top().line;
        while self.unit.input.switch.is_none() {
            if cursor.is_done() {
                match &mut self.unit.input.top_mut().kind {
                    Kind::Loop { first_line, left } if *left > 0 => {
                        *left -= 1;
                        index = *first_line;
                        cursor.at = buffer.line_start(lines, index);
                    }
                    _ => return,
                }
            }
            let mut end = buffer.line_start(lines, index + 1);
            let head = self
                .unit
                .scope
                .tokens
                .enter(&lines[index], &buffer.bytes[cursor.at..end]);
            self.unit.input.line = index;
            self.line(cursor, head);
            index += 1;
            // A statement can take further lines.
            while end <= cursor.at && index < lines.len() {
                index += 1;
                end = buffer.line_start(lines, index);
            }
            cursor.at = end;
        }
        self.unit.input.top_mut().line = index;
    }

    /// Reads a line, whose start may be known from an earlier reading, and reports its error.
    #[inline(always)]
    fn line(&mut self, cursor: &mut Cursor, head: Option<Head>) {
        let start = cursor.at;
        match self.statement(cursor, head) {
            Ok(()) => self
                .unit
                .input
                .count_length(cursor.at.saturating_sub(start)),
            Err(error) => {
                self.unit.input.report(error, &cursor.text[start..]);
                if self.unit.scope.machine.lacked_target {
                    self.unit.input.stop();
                }
            }
        }
    }

    #[inline(always)]
    fn statement(&mut self, cursor: &mut Cursor, head: Option<Head>) -> Result {
        self.unit.input.count_statement(cursor)?;
        let (word, opens) = match head {
            Some(head) => {
                let [start, end, rest] =
                    [head.start, head.end, head.rest].map(|at| cursor.at + usize::from(at));
                cursor.at = rest;
                let text = &cursor.text[start..end];
                (Word { text, start }, head.opens)
            }
            None => match self.labels(cursor)? {
                Some(opening) => opening,
                None => return Ok(()),
            },
        };
        match opens {
            Opens::Assignment => self.assignment(cursor, word)?,
            _ if let Some(definition) = self.macros.find(word.text) => {
                let outcome = self
                    .macros
                    .call(&mut self.unit, cursor, word, definition.clone());
                return outcome.inspect_err(|_| self.unit.input.reports.skipped_lines = true);
            }
            Opens::Directive(directive) => self.directive(cursor, word, directive)?,
            Opens::Instruction => return self.instruction(cursor, word),
        }
        if cursor.at_note() {
            self.ignored_note(cursor);
        }
        Ok(())
    }

    /// `NAME = VALUE`, after the `=`.
    #[inline(always)]
    fn assignment(&mut self, cursor: &mut Cursor, name: Word) -> Result {
        if self.kernels.is_in_kernel_code() {
            let lower = name.to_string().to_ascii_lowercase();
            self.echoed(cursor, name, |this, cursor| {
                (this.kernels).block_directive(&mut this.unit, cursor, name, &lower)
            })
        } else if self.kernels.is_in_block() && name.text.starts_with(b".amdhsa_") {
            Err(self.kernels.assigned_field(name))
        } else {
            self.unit.assignment(cursor, name)
        }
    }

    #[inline(always)]
    fn instruction(&mut self, cursor: &mut Cursor, mnemonic: Word) -> Result {
        let isa = match self.unit.scope.machine.isa {
            Some(isa) if !self.kernels.is_in_block() => isa,
            _ => self.prepare_for_instruction(mnemonic)?,
        };
        if self.declarations.is_active()
            && (self.declarations).instruction(&mut self.unit, isa, cursor, mnemonic)?
        {
            return Ok(());
        }
        let outcome = (self.instructions).read(&mut self.unit, isa, cursor, mnemonic);
        outcome.map_err(|error| self.suggest_macro(error, mnemonic))
    }

    #[cold]
    fn prepare_for_instruction(&mut self, mnemonic: Word) -> Result<Isa> {
        self.kernels.leave_block_at(&mut self.unit, mnemonic)?;
        let target = self.unit.scope.machine.require_target(mnemonic.span())?;
        Ok(self
            .unit
            .scope
            .machine
            .isa
            .unwrap_or_else(|| Isa::new(&target)))
    }

    #[cold]
    fn suggest_macro(&mut self, error: Error, mnemonic: Word) -> Error {
        let is_worthwhile =
            error.unknown_mnemonic && self.unit.input.reports.count() < MOST_SUGGESTIONS;
        let nearest = is_worthwhile.then(|| suggestion(mnemonic.text, self.macros.names()));
        self.unit.input.reports.skipped_lines |= matches!(nearest, Some(Some(_)));
        error.maybe_help(nearest.flatten())
    }

    /// Reads any labels, and then the first word of a statement, if there is one.
    #[inline(always)]
    fn labels<'t>(&mut self, cursor: &mut Cursor<'t>) -> Result<Option<(Word<'t>, Opens)>> {
        loop {
            let first = cursor.next_byte();
            let word = match first {
                _ if starts_name(first) => cursor.word(),
                b'\n' => return Ok(None),
                b';' | b'/' | b'#' => return self.comment(cursor).map(|()| None),
                b'"' => cursor.name("a statement")?,
                b'0'..=b'9' => {
                    self.unit.numeric_label_definition(cursor)?;
                    continue;
                }
                _ => return Err(self.unit.input.not_a_statement(cursor)),
            };
            if let Some(opens) = Opens::after(word, first == b'"', cursor) {
                return Ok(Some((word, opens)));
            }
            let (unit, anchors) = (&mut self.unit, &mut self.instructions.anchors);
            let defined = unit.label(word);
            if let Err(error) = defined.and_then(|symbol| anchors.watch_label(unit, word, symbol)) {
                self.unit.input.report(error, b"");
            }
        }
    }
}

//! `.if` and its family. A branch that is not taken is passed over at once, by the first word of each line.

use super::Directive;
use crate::assembler::Assembler;
use crate::diagnostic::{Result, error};
use crate::macros::Nesting;
use crate::scan::{Cursor, Word};
use crate::source::Site;

/// What an `.if` asks. The flag is the answer that takes the branch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Test {
    NotZero,
    Zero,
    Positive,
    NotPositive,
    Negative,
    NotNegative,
    Blank(bool),
    SameText(bool),
    SameString(bool),
    Defined(bool),
}

#[derive(Clone, Copy)]
enum Opened {
    /// An offset in the text being read.
    At(usize),
    /// In a text that has ended.
    Earlier(Site),
}

/// An `.if` whose `.endif` has not been read.
pub struct Conditional {
    /// A branch was taken, or the condition had an error; either way no other is.
    decided: bool,
    seen_else: bool,
    opened: Opened,
    /// How many texts were being read when it was opened.
    depth: usize,
}

const UNCLOSED: &str = "this `.if` has no `.endif`";

impl Assembler<'_, '_> {
    #[inline]
    fn test(&mut self, cursor: &mut Cursor, test: Test) -> Result<bool> {
        let holds = match test {
            Test::NotZero => self.constant(cursor)? != 0,
            Test::Zero => self.constant(cursor)? == 0,
            Test::Positive => self.constant(cursor)? > 0,
            Test::NotPositive => self.constant(cursor)? <= 0,
            Test::Negative => self.constant(cursor)? < 0,
            Test::NotNegative => self.constant(cursor)? >= 0,
            Test::Blank(wanted) => cursor.rest().text.is_empty() == wanted,
            Test::SameText(wanted) => {
                let start = cursor.start();
                while !cursor.at_end() && cursor.peek() != b',' {
                    cursor.skip_token();
                }
                let first = cursor.text.get(start..cursor.at).unwrap_or_default();
                cursor.expect(b',')?;
                (first.trim_ascii_end() == cursor.rest().text) == wanted
            }
            Test::SameString(wanted) => {
                let first = cursor.quoted()?;
                cursor.expect(b',')?;
                (first.text == cursor.quoted()?.text) == wanted
            }
            Test::Defined(wanted) => {
                self.is_defined(cursor.name("the name of a symbol")?.text) == wanted
            }
        };
        cursor.expect_end()?;
        Ok(holds)
    }

    /// Tests the condition of the innermost conditional's next branch, and says whether to read that branch.
    #[inline]
    fn decide(&mut self, cursor: &mut Cursor, name: Word, test: Test) -> bool {
        let outcome = self.test(cursor, test);
        if let Some(open) = self.conditionals.last_mut() {
            open.decided = outcome != Ok(false);
        }
        outcome.unwrap_or_else(|error| {
            self.report(error, &cursor.text[name.start..]);
            false
        })
    }

    #[inline]
    pub fn open_conditional(&mut self, cursor: &mut Cursor, name: Word, test: Test) -> Result {
        self.conditionals.push(Conditional {
            decided: false,
            seen_else: false,
            opened: Opened::At(name.start),
            depth: self.input.frames.len(),
        });
        match self.decide(cursor, name, test) {
            true => Ok(()),
            false => self.skip_branch(cursor, name),
        }
    }

    /// An `.else` or `.elseif` after a branch that was read.
    pub fn end_branch(&mut self, cursor: &mut Cursor, name: Word, directive: Directive) -> Result {
        match self.next_branch(cursor, name, directive)? {
            true => Ok(()),
            false => self.skip_branch(cursor, name),
        }
    }

    /// Whether to read the branch that an `.else` or `.elseif` starts.
    fn next_branch(
        &mut self,
        cursor: &mut Cursor,
        name: Word,
        directive: Directive,
    ) -> Result<bool> {
        let Some(open) = self.conditionals.last_mut() else {
            return Err(name.error(format!("this `{name}` has no `.if`")));
        };
        if open.seen_else {
            self.report(
                name.error(format!(
                    "this `{name}` comes after the `.else` of its `.if`"
                )),
                b"",
            );
            return Ok(false);
        }
        if directive == Directive::Else {
            open.seen_else = true;
            let taken = !std::mem::replace(&mut open.decided, true);
            return cursor.expect_end().map(|()| taken);
        }
        Ok(!open.decided && self.decide(cursor, name, Test::NotZero))
    }

    /// Passes over lines to the next branch that is taken, or to the `.endif`.
    fn skip_branch(&mut self, cursor: &mut Cursor, from: Word) -> Result {
        let mut depth = 0usize;
        loop {
            cursor.next_line();
            let Some((directive, name, _)) = self.next_directive(cursor, Nesting::Conditional)?
            else {
                self.conditionals.pop();
                return Err(from.error(format!("this `{from}` has no `.endif`")));
            };
            match directive {
                Directive::If(_) => depth += 1,
                Directive::EndIf if depth > 0 => depth -= 1,
                Directive::EndIf => return self.close_conditional(name),
                Directive::Else | Directive::ElseIf
                    if depth == 0 && self.next_branch(cursor, name, directive)? =>
                {
                    return Ok(());
                }
                _ => {}
            }
        }
    }

    #[inline]
    pub fn close_conditional(&mut self, name: Word) -> Result {
        match self.conditionals.pop() {
            Some(_) => Ok(()),
            None => Err(name.error("this `.endif` has no `.if`")),
        }
    }

    /// A conditional may outlast the text that opened it, and then needs a place that does too.
    #[inline]
    pub fn place_open_conditionals(&mut self) {
        for index in (0..self.conditionals.len()).rev() {
            let open = &self.conditionals[index];
            match open.opened {
                Opened::At(at) if open.depth == self.input.frames.len() => {
                    self.conditionals[index].opened = Opened::Earlier(self.site(at));
                }
                Opened::Earlier(_)
                    if open.depth > self.input.frames.len()
                        && index >= self.input.top().conditionals => {}
                _ => return,
            }
        }
    }

    pub fn report_open_conditionals(&mut self) {
        for open in std::mem::take(&mut self.conditionals) {
            match open.opened {
                Opened::Earlier(site) => self.report_message(site, UNCLOSED),
                Opened::At(at) => self.report(error(at..at + 3, UNCLOSED), b""),
            }
        }
    }
}

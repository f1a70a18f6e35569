//! AMD GPU instructions: decoding, encoding, printing and parsing.
#![allow(unused_variables, dead_code)]

mod facts;

pub use facts::{Access, Class, Counter, Counters, File, Flow, Half, Registers, Role, Tag, scalar};
use std::ops::Range;
use wavesmith_target::{Target, WaveSize};

/// The instruction set of one target in one wave size. A few bytes, and free to make.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Isa(u32);

/// One instruction: its form and its raw words.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Inst {
    bytes: [u8; 20],
    length: u8,
    isa: Isa,
}

/// Bytes that are no instruction of this GPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Undecodable {
    /// Bytes to show as data: the whole instruction when its encoding is known, else 4, and never more than were given.
    pub length: usize,
}

/// How an instruction is printed. The text has no indentation and no line feed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    /// What LLVM's disassembler prints, lost bits and all.
    Llvm,
    /// Text that parses back to the same bytes, with a trailing `;@` note where syntax cannot say a bit.
    Exact,
    /// Text that llvm-mc 22 (with `+real-true16` from gfx11) encodes exactly, or else `.long` and a comment.
    Portable,
}

/// A producer's way of filling bits that the hardware ignores, stated once for a file. It displays as `key=value` words.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Habits(u8);

impl Habits {
    /// The habits that leave the fewest notes on these instructions; a sample of a few thousand is enough.
    pub fn of(instructions: &mut dyn Iterator<Item = Inst>) -> Habits {
        Habits(0)
    }
    /// Reads what `Display` wrote.
    pub fn parse(text: &str) -> Result<Habits, String> {
        Ok(Habits(0))
    }
}

impl std::fmt::Display for Habits {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        Ok(())
    }
}

/// The value of an expression in an operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Value {
    Constant(i64),
    /// Not known yet. The number is the evaluator's own, and comes back in a [`Fixup`].
    Deferred(u32),
}

/// The assembler's expression evaluator. The parser reads plain numbers itself.
pub trait Expressions {
    /// Evaluates the longest expression at `text[start..]`, and returns it with the offset of its end.
    ///
    /// With `primary`, only one term (with unary operators) is read, as between the bars of `|x|`. The parser may
    /// read an operand again for another encoding, so report nothing here: return the error.
    fn evaluate(
        &mut self,
        text: &[u8],
        start: usize,
        primary: bool,
    ) -> Result<(Value, usize), Box<ParseError>>;
}

/// A mistake in an instruction.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ParseError {
    /// The place, as offsets in the text that was given.
    pub span: Range<usize>,
    pub message: String,
    /// The fix, or the form that was expected.
    pub help: Option<String>,
    /// The mnemonic is not an instruction of any GPU, so a macro's name may be the better suggestion.
    pub unknown_mnemonic: bool,
    /// An operand had to be a constant and this expression was not one yet.
    pub deferred: Option<u32>,
}

impl ParseError {
    pub fn new(span: Range<usize>, message: impl Into<String>) -> Box<ParseError> {
        Box::new(ParseError {
            span,
            message: message.into(),
            help: None,
            unknown_mnemonic: false,
            deferred: None,
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FixupKind {
    /// The low 16 bits of the first word: a signed count of words from the end of the instruction.
    Branch,
    Literal32,
    Literal64,
}

/// A field left zero for a deferred expression.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fixup {
    pub kind: FixupKind,
    /// The field's first byte within the instruction.
    pub offset: u8,
    pub expression: u32,
    /// Where the expression stands in the text.
    pub position: u32,
}

/// A parsed instruction.
#[derive(Clone, Copy, Debug)]
pub struct Parsed {
    pub inst: Inst,
    pub fixup: Option<Fixup>,
    /// Where the statement ends: at a line feed, a `;` or `//` comment, or the end of the text. Past a `;@` note.
    pub end: usize,
}

/// The literal constant that follows an instruction's fields.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Literal {
    /// Its first byte within the instruction.
    pub offset: u8,
    /// 4 or 8.
    pub size: u8,
    /// Its bits, not sign-extended.
    pub value: u64,
}

impl Isa {
    pub fn new(target: &Target) -> Isa {
        Isa(0)
    }
    pub fn with_wave_size(self, size: WaveSize) -> Isa {
        self
    }
    pub fn wave_size(self) -> WaveSize {
        WaveSize::Wave64
    }
    /// Habits change what [`Style::Exact`] leaves unsaid and what `parse` writes in unused fields.
    pub fn with_habits(self, habits: Habits) -> Isa {
        self
    }
    /// Decodes the instruction at the start of `code`.
    pub fn decode(self, code: &[u8]) -> Result<Inst, Undecodable> {
        Err(Undecodable {
            length: code.len().min(4),
        })
    }
    /// Parses the instruction at the start of `text`, which may run on to the end of the file.
    /// Skips `/* */` comments, and reads a trailing `;@` note. Names of instructions and registers may be in capitals.
    pub fn parse(
        self,
        text: &[u8],
        expressions: &mut dyn Expressions,
    ) -> Result<Parsed, Box<ParseError>> {
        Err(ParseError::new(0..0, "no instructions yet"))
    }
    /// Encodes one instruction that has only plain numbers, such as `s_nop 0`.
    pub fn assemble(self, text: &str) -> Result<Inst, Box<ParseError>> {
        Err(ParseError::new(0..0, "no instructions yet"))
    }
    /// Whether this GPU has an instruction of this name.
    pub fn knows(self, mnemonic: &str) -> bool {
        false
    }
    /// The largest count that a wait for this counter can state, if this GPU has the counter.
    pub fn counter_limit(self, counter: Counter) -> Option<u8> {
        None
    }
    /// Registers as this GPU's text names them: `v[2:3]`, `vcc_lo`, `scc`.
    pub fn register_name(self, registers: Registers) -> String {
        String::new()
    }
}

impl Inst {
    pub fn bytes(&self) -> &[u8] {
        &self.bytes[..self.length as usize]
    }
    /// The length in bytes.
    pub fn size(&self) -> usize {
        self.length as usize
    }
    /// A 32-bit word of the instruction; zero past its end.
    pub fn word(&self, index: usize) -> u32 {
        0
    }
    pub fn isa(&self) -> Isa {
        self.isa
    }
    /// A dense number for the instruction's form on this GPU, below [`Inst::FORM_LIMIT`]: a key for caches.
    pub fn form_id(&self) -> usize {
        0
    }
    pub const FORM_LIMIT: usize = 1 << 13;
    /// This GPU's name for it, without `_e32`, `_e64`, `_dpp` or `_sdwa`.
    pub fn mnemonic(&self) -> &'static str {
        ""
    }
    /// Its name on the first GPU that had it, the same on all: `s_getpc_b64` for gfx1250's `s_get_pc_i64`.
    pub fn original_name(&self) -> &'static str {
        ""
    }
    /// The name of its encoding: `sopp`, `vop3`, `mubuf`.
    pub fn encoding(&self) -> &'static str {
        ""
    }
    pub fn class(&self) -> Class {
        Class::Control
    }
    pub fn flow(&self) -> Flow {
        Flow::Next
    }
    pub fn has(&self, tag: Tag) -> bool {
        false
    }
    /// The two instructions of a dual one, X then Y, for their mnemonics and accesses.
    pub fn halves(&self) -> Option<[Inst; 2]> {
        None
    }
    /// The distance in bytes from the end of a branch or `s_call_b64` to its target.
    pub fn branch_offset(&self) -> Option<i32> {
        None
    }
    pub fn literal(&self) -> Option<Literal> {
        None
    }
    /// The constant, inline or literal, that a source operand holds; sign-extended from its size.
    pub fn constant(&self, role: Role) -> Option<i64> {
        None
    }
    /// The raw bits of a field by name: `simm16`, `offset`, `glc`, `gds`, `lds`, `tfe`, `dst_sel`, `op_sel`, `dpp_ctrl`, `th`.
    /// This compares names, so test the class or the mnemonic first.
    pub fn field(&self, name: &str) -> Option<u32> {
        None
    }
    /// Calls `each` for every register read or written, implicit ones too (both halves of a dual instruction).
    /// On gfx1250 the numbers are those in the fields, before `s_set_vgpr_msb`.
    pub fn accesses(&self, each: impl FnMut(Access)) {}
    /// The VGPRs, AGPRs and SGPRs that it names: one more than the highest number of each. Faster than `accesses`.
    pub fn register_ends(&self) -> RegisterEnds {
        RegisterEnds::default()
    }
    /// On gfx1250, which two bits of `s_set_vgpr_msb` extend this operand: 0 to 2 for the sources, 3 for the destination.
    pub fn vgpr_msb_slot(&self, role: Role) -> Option<u8> {
        None
    }
    /// The counters that it raises until its result is in (for a store, until it is done).
    pub fn counters(&self) -> Counters {
        Counters(0)
    }
    /// For a wait instruction, calls `each` with every counter that it waits for and the count that may remain.
    pub fn waits(&self, each: impl FnMut(Counter, u8)) {}
    /// Appends its text.
    pub fn print(&self, style: Style, out: &mut Vec<u8>) {}
    /// Appends its text with `expression` in place of the branch offset or the literal.
    /// Returns false, having appended nothing, when [`Style::Portable`] would need `.long`.
    pub fn print_symbolic(&self, style: Style, expression: &[u8], out: &mut Vec<u8>) -> bool {
        false
    }
    /// Whether LLVM 22's disassembler takes these bytes. `decode` takes more.
    pub fn llvm_decodes(&self) -> bool {
        true
    }
}

/// One more than the highest register of each file that an instruction names, or zero.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RegisterEnds {
    pub vgpr: u16,
    pub agpr: u16,
    /// Numbered SGPRs only: not VCC or the other special registers.
    pub sgpr: u16,
}

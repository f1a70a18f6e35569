//! `.loc`, and the line table that its rows become.

use foldhash::HashMap;
use wavesmith_object::{RelocationKind, SectionId};

use super::files::Strings;
use super::{CODE_UNIT, Writer};
use crate::diagnostic::{Help, Result, error};
use crate::scan::{Cursor, in_name};
use crate::unit::Unit;
use crate::{LineRow, SourceMap};

const DW_LNS_COPY: u8 = 1;
const DW_LNS_ADVANCE_PC: u8 = 2;
const DW_LNS_ADVANCE_LINE: u8 = 3;
const DW_LNS_SET_FILE: u8 = 4;
const DW_LNS_SET_COLUMN: u8 = 5;
const DW_LNS_NEGATE_STMT: u8 = 6;
const DW_LNS_SET_BASIC_BLOCK: u8 = 7;
const DW_LNS_CONST_ADD_PC: u8 = 8;
const DW_LNS_SET_PROLOGUE_END: u8 = 10;
const DW_LNS_SET_EPILOGUE_BEGIN: u8 = 11;
const DW_LNS_SET_ISA: u8 = 12;
const DW_LNE_END_SEQUENCE: u8 = 1;
const DW_LNE_SET_ADDRESS: u8 = 2;
const DW_LNE_SET_DISCRIMINATOR: u8 = 4;

// The parameters of the special opcodes, as LLVM chooses them.
const LINE_BASE: i64 = -5;
const LINE_RANGE: u64 = 14;
const OPCODE_BASE: u64 = 13;
const OPERAND_COUNTS: [u8; 12] = [0, 1, 1, 1, 1, 0, 0, 0, 1, 0, 0, 1];
/// How far `DW_LNS_const_add_pc` advances.
const CONSTANT_STEP: u64 = (255 - OPCODE_BASE) / LINE_RANGE;

/// The registers of the line table's state machine. The default is its state at the start of a sequence.
#[derive(Clone, Copy, Debug)]
pub(super) struct Loc {
    pub file: u32,
    pub line: u32,
    column: u32,
    isa: u32,
    discriminator: u32,
    is_statement: bool,
    basic_block: bool,
    prologue_end: bool,
    epilogue_begin: bool,
}

impl Default for Loc {
    fn default() -> Loc {
        Loc {
            file: 1,
            line: 1,
            column: 0,
            isa: 0,
            discriminator: 0,
            is_statement: true,
            basic_block: false,
            prologue_end: false,
            epilogue_begin: false,
        }
    }
}

/// The rows of one section, with their offsets.
struct Sequence {
    section: SectionId,
    size: u64,
    rows: Vec<(u64, Loc)>,
}

impl Unit<'_, '_> {
    /// A plain number: the operands of `.loc` have only blanks between them, so they cannot be expressions.
    #[inline(always)]
    pub(super) fn loc_number(&mut self, cursor: &mut Cursor, what: &str) -> Result<u32> {
        if !cursor.next_byte().is_ascii_digit() {
            return Err(cursor.expected(what));
        }
        let start = cursor.at;
        let mut number = cursor.short_integer() as u128;
        if in_name(cursor.peek()) {
            cursor.at = start;
            number = cursor.integer()?;
        }
        u32::try_from(number)
            .map_err(|_| error(start..cursor.at, format!("{what} does not fit 32 bits")))
    }

    pub fn loc(&mut self, cursor: &mut Cursor) -> Result {
        let start = cursor.start();
        let mut loc = Loc {
            file: self.loc_number(cursor, "the number of a file")?,
            line: 0,
            is_statement: self.lines.loc.is_statement,
            ..Loc::default()
        };
        if !(self.lines.files.numbered.contains_key(&loc.file)
            || loc.file == 0 && self.lines.version >= 5)
        {
            let help = format!("declare it first with `.file {} \"NAME\"`", loc.file);
            return Err(
                error(start..cursor.at, format!("there is no file {}", loc.file)).help(help),
            );
        }
        for (field, what) in [(&mut loc.line, "the line"), (&mut loc.column, "the column")] {
            if cursor.next_byte().is_ascii_digit() {
                *field = self.loc_number(cursor, what)?;
            }
        }
        while !cursor.at_end() {
            let key = cursor.name("an option such as `is_stmt 0`")?;
            match key.text {
                b"basic_block" => loc.basic_block = true,
                b"prologue_end" => loc.prologue_end = true,
                b"epilogue_begin" => loc.epilogue_begin = true,
                b"is_stmt" => {
                    loc.is_statement = self.scope.constant_in(cursor, 0..=1, "`is_stmt`")? == 1
                }
                b"isa" => {
                    loc.isa = self
                        .scope
                        .constant_in(cursor, 0..=u32::MAX.into(), "`isa`")?
                        as u32
                }
                b"discriminator" => {
                    loc.discriminator =
                        self.scope
                            .constant_in(cursor, 0..=u32::MAX.into(), "`discriminator`")?
                            as u32
                }
                _ => {
                    let help = "the options are basic_block, prologue_end, epilogue_begin, \
                                is_stmt, isa and discriminator";
                    return Err(key.error(format!("unknown option `{key}`")).help(help));
                }
            }
        }
        // Two in a row each get a row, at the same address.
        self.row_for_data();
        (self.lines.loc, self.lines.pending) = (loc, true);
        Ok(())
    }

    #[inline(always)]
    pub fn row_for_data(&mut self) {
        if self.lines.pending {
            self.lines.pending = false;
            self.lines
                .rows
                .push((self.scope.sections.here(), self.lines.loc));
        }
    }

    /// `at` is where the instruction stands in the text being read.
    pub fn row_for_instruction(&mut self, at: usize) {
        if let Some((file, line)) = self.source_line(at) {
            self.lines.loc = Loc {
                file,
                line,
                ..Loc::default()
            };
            self.lines.pending = true;
        }
        self.row_for_data();
    }

    /// In the order in which the sections got their first row.
    fn sequences(&mut self) -> Vec<Sequence> {
        let mut sequences: Vec<Sequence> = Vec::new();
        let mut numbers: HashMap<SectionId, usize> = HashMap::default();
        for (position, loc) in std::mem::take(&mut self.lines.rows) {
            let (section, offset) = self.scope.sections.settle(position);
            let number = *numbers.entry(section).or_insert_with(|| {
                let size = self.image.section(section).size();
                sequences.push(Sequence {
                    section,
                    size,
                    rows: Vec::new(),
                });
                sequences.len() - 1
            });
            sequences[number].rows.push((offset, loc));
        }
        // Subsections put code out of the order in which it was read.
        for sequence in &mut sequences {
            sequence.rows.sort_by_key(|&(offset, _)| offset);
        }
        sequences
    }

    pub(super) fn write_line_table(&mut self, map: &mut SourceMap) {
        if self.lines.files.root.is_none() && self.lines.files.numbered.is_empty() {
            return;
        }
        self.check_file_numbers();
        let sequences = self.sequences();
        if self.options.source_map {
            self.map_lines(&sequences, map);
        }
        let (version, files) = (self.lines.version, std::mem::take(&mut self.lines.files));
        let (table, _) = self.debug_section(".debug_line");
        let mut strings = (version >= 5).then(|| {
            let (section, start) = self.debug_section(".debug_line_str");
            Strings {
                section,
                start,
                bytes: Vec::new(),
                offsets: HashMap::default(),
            }
        });
        let home = self.options.debug.directory.as_bytes();
        self.writer(table).sized(|out| {
            out.bytes(&[version, 0]);
            if version >= 5 {
                // The sizes of an address and of a segment selector.
                out.bytes(&[8, 0]);
            }
            out.sized(|out| {
                out.bytes(&[CODE_UNIT as u8]);
                if version >= 4 {
                    // Operations per instruction.
                    out.bytes(&[1]);
                }
                out.bytes(&[1, LINE_BASE as u8, LINE_RANGE as u8, OPCODE_BASE as u8]);
                out.bytes(&OPERAND_COUNTS);
                match &mut strings {
                    Some(strings) => files.write_described(home, strings, out),
                    None => files.write_inline(out),
                }
            });
            for sequence in &sequences {
                write_sequence(sequence, version, out);
            }
        });
        if let Some(strings) = strings {
            self.writer(strings.section).bytes(&strings.bytes);
        }
    }

    fn map_lines(&self, sequences: &[Sequence], map: &mut SourceMap) {
        let files = &self.lines.files;
        let root = files
            .root
            .as_ref()
            .map(|(_, entry)| entry.clone())
            .unwrap_or_default();
        let paths = std::iter::once(&root)
            .chain(files.numbered.values())
            .map(|entry| files.path(entry));
        map.line_files = paths
            .map(|path| String::from_utf8_lossy(&path).into_owned())
            .collect();
        for sequence in sequences {
            map.lines
                .extend(sequence.rows.iter().map(|&(offset, loc)| LineRow {
                    section: sequence.section,
                    offset,
                    file: loc.file,
                    line: loc.line,
                    column: loc.column,
                    is_statement: loc.is_statement,
                    prologue_end: loc.prologue_end,
                }));
        }
        map.lines.sort_by_key(|row| row.section);
    }
}

fn write_sequence(sequence: &Sequence, version: u8, out: &mut Writer) {
    let (mut state, mut address) = (Loc::default(), None);
    for &(offset, loc) in &sequence.rows {
        let set = |out: &mut Writer, opcode: u8, before: u32, now: u32| {
            if before != now {
                out.bytes(&[opcode]);
                out.unsigned(now.into());
            }
        };
        set(out, DW_LNS_SET_FILE, state.file, loc.file);
        set(out, DW_LNS_SET_COLUMN, state.column, loc.column);
        if loc.discriminator != 0 && version >= 4 {
            let length = 1 + crate::numbers::leb128_size(loc.discriminator.into(), false) as u8;
            out.bytes(&[0, length, DW_LNE_SET_DISCRIMINATOR]);
            out.unsigned(loc.discriminator.into());
        }
        set(out, DW_LNS_SET_ISA, state.isa, loc.isa);
        let flags = [
            (loc.is_statement != state.is_statement, DW_LNS_NEGATE_STMT),
            (loc.basic_block, DW_LNS_SET_BASIC_BLOCK),
            (loc.prologue_end, DW_LNS_SET_PROLOGUE_END),
            (loc.epilogue_begin, DW_LNS_SET_EPILOGUE_BEGIN),
        ];
        out.data.extend(
            flags
                .iter()
                .filter(|(wanted, _)| *wanted)
                .map(|(_, opcode)| opcode),
        );
        let before = address.replace(offset).unwrap_or_else(|| {
            out.bytes(&[0, 9, DW_LNE_SET_ADDRESS]);
            out.reference(RelocationKind::ABS64, (sequence.section, offset));
            offset
        });
        advance(
            i64::from(loc.line) - i64::from(state.line),
            (offset - before) / CODE_UNIT,
            out,
        );
        state = loc;
    }
    match sequence.size.saturating_sub(address.unwrap_or(0)) / CODE_UNIT {
        0 => {}
        CONSTANT_STEP => out.bytes(&[DW_LNS_CONST_ADD_PC]),
        words => {
            out.bytes(&[DW_LNS_ADVANCE_PC]);
            out.unsigned(words);
        }
    }
    out.bytes(&[0, 1, DW_LNE_END_SEQUENCE]);
}

/// Moves on by so many lines and words, and adds a row, in as few bytes as the special opcodes allow.
fn advance(mut lines: i64, words: u64, out: &mut Writer) {
    let far = !(LINE_BASE..LINE_BASE + LINE_RANGE as i64).contains(&lines);
    if far {
        out.bytes(&[DW_LNS_ADVANCE_LINE]);
        out.signed(std::mem::take(&mut lines));
    }
    let special = |words: u64| {
        u8::try_from(OPCODE_BASE + (lines - LINE_BASE) as u64 + words.min(256) * LINE_RANGE).ok()
    };
    if lines == 0 && words == 0 {
        out.bytes(&[DW_LNS_COPY]);
    } else if let Some(opcode) = special(words) {
        out.bytes(&[opcode]);
    } else if let Some(opcode) = words.checked_sub(CONSTANT_STEP).and_then(special) {
        out.bytes(&[DW_LNS_CONST_ADD_PC, opcode]);
    } else {
        out.bytes(&[DW_LNS_ADVANCE_PC]);
        out.unsigned(words);
        out.bytes(&[special(0).filter(|_| !far).unwrap_or(DW_LNS_COPY)]);
    }
}

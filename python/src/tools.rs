//! The functions: `assemble`, `link`, `disassemble`, `check` and `instrument`.
#![allow(
    clippy::too_many_arguments,
    reason = "they are Python's keyword arguments"
)]

use std::collections::BTreeMap;
use std::path::PathBuf;

use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::pybacked::{PyBackedBytes, PyBackedStr};
use pyo3::types::{PyBytes, PyString};
use wavesmith::{Assembler, Disassembler, Instrumenter, Output};

use crate::diagnostic::{Diagnostic, detached, warn};
use crate::from_json;
use crate::library::CodeObject;

/// Bytes that can be read without the GIL, from `bytes`, `bytearray`, `memoryview` or a `CodeObject`.
pub enum Binary {
    Bytes(PyBackedBytes),
    Object(wavesmith::CodeObject),
}

impl FromPyObject<'_, '_> for Binary {
    type Error = PyErr;

    fn extract(value: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        if let Ok(object) = value.cast::<CodeObject>() {
            return Ok(Self::Object(object.get().0.clone()));
        }
        if value.is_instance_of::<pyo3::types::PyMemoryView>() {
            return Ok(Self::Bytes(value.call_method0("tobytes")?.extract()?));
        }
        let wrong = |_| {
            PyTypeError::new_err(format!(
                "expected bytes or a CodeObject, not {}",
                value.get_type()
            ))
        };
        value.extract().map(Self::Bytes).map_err(wrong)
    }
}

impl AsRef<[u8]> for Binary {
    fn as_ref(&self) -> &[u8] {
        match self {
            Self::Bytes(bytes) => bytes,
            Self::Object(object) => object.as_ref(),
        }
    }
}

/// Source text as `str`, or anything binary.
pub enum Input {
    Text(PyBackedStr),
    Binary(Binary),
}

impl FromPyObject<'_, '_> for Input {
    type Error = PyErr;

    fn extract(value: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        match value.is_instance_of::<PyString>() {
            true => value.extract().map(Self::Text),
            false => value.extract().map(Self::Binary).map_err(|_| {
                let found = value.get_type();
                PyTypeError::new_err(format!(
                    "expected a file's contents as str or bytes, not {found}"
                ))
            }),
        }
    }
}

impl AsRef<[u8]> for Input {
    fn as_ref(&self) -> &[u8] {
        match self {
            Self::Text(text) => text.as_bytes(),
            Self::Binary(binary) => binary.as_ref(),
        }
    }
}

fn assembler(
    cpu: Option<String>,
    features: &str,
    defines: Option<BTreeMap<String, i128>>,
    include_dirs: Option<Vec<PathBuf>>,
    file_name: &str,
) -> PyResult<Assembler> {
    let mut assembler = Assembler::new().features(features).file_name(file_name);
    for (name, value) in defines.into_iter().flatten() {
        // A 64-bit mask may be written with or without a sign, as in source.
        let value = i64::try_from(value).or_else(|_| u64::try_from(value).map(u64::cast_signed));
        let value = value.map_err(|_| {
            PyValueError::new_err(format!("the value of {name} does not fit in 64 bits"))
        })?;
        assembler = assembler.define(name, value);
    }
    let assembler = include_dirs
        .into_iter()
        .flatten()
        .fold(assembler, Assembler::include_dir);
    Ok(cpu.into_iter().fold(assembler, Assembler::cpu))
}

/// Assembles source into a loadable code object, a relocatable object or bare code.
#[pyfunction]
#[pyo3(signature = (
    source, *, cpu = None, features = "", defines = None, include_dirs = None, file_name = "<source>",
    output = "auto", line_table = false, allow_files = true, max_statements = None, max_section_size = None,
))]
pub fn assemble(
    py: Python<'_>,
    source: Input,
    cpu: Option<String>,
    features: &str,
    defines: Option<BTreeMap<String, i128>>,
    include_dirs: Option<Vec<PathBuf>>,
    file_name: &str,
    output: &str,
    line_table: bool,
    allow_files: bool,
    max_statements: Option<u64>,
    max_section_size: Option<u64>,
) -> PyResult<Vec<u8>> {
    let output = match output {
        "auto" => Output::Auto,
        "relocatable" => Output::Relocatable,
        "raw" => Output::Raw,
        other => {
            return Err(PyValueError::new_err(format!(
                "output is {other:?}, not \"auto\", \"relocatable\" or \"raw\""
            )));
        }
    };
    let assembler = assembler(cpu, features, defines, include_dirs, file_name)?;
    let assembler = assembler
        .output(output)
        .line_table(line_table)
        .allow_files(allow_files);
    let assembler = max_statements
        .into_iter()
        .fold(assembler, Assembler::max_statements);
    let assembler = max_section_size
        .into_iter()
        .fold(assembler, Assembler::max_section_size);
    let assembled = detached(py, || assembler.assemble(source))?;
    warn(py, &assembled.warnings)?;
    Ok(assembled.bytes)
}

/// Links relocatable objects into a loadable code object.
#[pyfunction]
pub fn link(py: Python<'_>, objects: Vec<Binary>) -> PyResult<Vec<u8>> {
    detached(py, || wavesmith::link(&objects))
}

/// Gives the text of a code object, which `assemble` turns back into the same bytes.
#[pyfunction]
#[pyo3(signature = (code, *, cpu = None, features = "", kernel = None, raw = false, portable = false, addresses = false))]
pub fn disassemble(
    py: Python<'_>,
    code: Binary,
    cpu: Option<String>,
    features: &str,
    kernel: Option<String>,
    raw: bool,
    portable: bool,
    addresses: bool,
) -> PyResult<String> {
    let disassembler = Disassembler::new()
        .features(features)
        .raw(raw)
        .portable(portable)
        .addresses(addresses);
    let disassembler = cpu.into_iter().fold(disassembler, Disassembler::cpu);
    let disassembler = kernel.into_iter().fold(disassembler, Disassembler::kernel);
    detached(py, || disassembler.disassemble(code))
}

/// Finds missing waits, hazards and resource mistakes in source (a `str`) or in a code object.
#[pyfunction]
#[pyo3(signature = (
    code, *, cpu = None, features = "", defines = None, include_dirs = None, file_name = "<source>",
    allow_files = true,
))]
pub fn check(
    py: Python<'_>,
    code: Input,
    cpu: Option<String>,
    features: &str,
    defines: Option<BTreeMap<String, i128>>,
    include_dirs: Option<Vec<PathBuf>>,
    file_name: &str,
    allow_files: bool,
) -> PyResult<Vec<Diagnostic>> {
    let for_source =
        cpu.is_some() || !features.is_empty() || defines.is_some() || include_dirs.is_some();
    let assembler = assembler(cpu, features, defines, include_dirs, file_name)?;
    let findings = match code {
        Input::Text(_) => detached(py, || assembler.allow_files(allow_files).check(code))?,
        Input::Binary(_) if for_source => {
            return Err(PyValueError::new_err(
                "these options are for source, which is given as a str",
            ));
        }
        Input::Binary(object) => detached(py, || wavesmith::check(object))?,
    };
    Ok(findings.iter().map(Diagnostic::from).collect())
}

/// An instrumented code object, and the map that tells a tool what is where.
#[pyclass(module = "wavesmith", frozen, get_all)]
pub struct Instrumented {
    data: Py<PyBytes>,
    map: Py<PyAny>,
}

/// One snippet's text, or pairs of a place and a text.
#[derive(FromPyObject)]
pub enum Snippets {
    #[pyo3(annotation = "str")]
    One(String),
    #[pyo3(annotation = "Sequence[tuple[str, str]]")]
    Placed(Vec<(String, String)>),
}

/// Adds no-ops, reserved registers and snippets to the kernels of a code object.
#[pyfunction]
#[pyo3(signature = (code, *, kernel = None, insert_nops = 0, reserve_vgprs = 0, reserve_sgprs = 0, insert = None, at = "entry"))]
pub fn instrument(
    py: Python<'_>,
    code: Binary,
    kernel: Option<String>,
    insert_nops: u32,
    reserve_vgprs: u32,
    reserve_sgprs: u32,
    insert: Option<Snippets>,
    at: &str,
) -> PyResult<Instrumented> {
    let tool = Instrumenter::new()
        .insert_nops(insert_nops)
        .reserve_vgprs(reserve_vgprs)
        .reserve_sgprs(reserve_sgprs);
    let tool = kernel.into_iter().fold(tool, Instrumenter::kernel);
    let tool = match insert {
        None => tool,
        Some(Snippets::One(snippet)) => tool.insert(at, snippet),
        Some(Snippets::Placed(snippets)) => snippets
            .into_iter()
            .fold(tool, |tool, (at, snippet)| tool.insert(&at, snippet)),
    };
    let done = detached(py, || tool.instrument(code))?;
    Ok(Instrumented {
        data: PyBytes::new(py, &done.bytes).unbind(),
        map: from_json(py, &done.map_json)?.unbind(),
    })
}

//! The module `wavesmith._native`: the public Rust API with Python's types. Its stubs are in `wavesmith/_native.pyi`.

mod diagnostic;
mod library;
mod tools;

use std::ffi::OsString;

use pyo3::prelude::*;

/// Runs the command line, for the `wavesmith` script.
#[pyfunction]
fn run_command(py: Python<'_>, arguments: Vec<OsString>) -> u8 {
    py.detach(|| wavesmith::cli::main(arguments))
}

#[pymodule]
mod _native {
    use pyo3::prelude::*;

    #[pymodule_export]
    use super::diagnostic::{AssemblyWarning, Diagnostic, Error};
    #[pymodule_export]
    use super::library::{Argument, CodeObject, Instruction, Kernel, Library, open};
    #[pymodule_export]
    use super::run_command;
    #[pymodule_export]
    use super::tools::{Instrumented, assemble, check, disassemble, instrument, link};

    #[pymodule_init]
    fn init(module: &Bound<'_, PyModule>) -> PyResult<()> {
        let py = module.py();
        py.get_type::<Error>().setattr("diagnostics", ())?;
        module.add("__version__", env!("CARGO_PKG_VERSION"))
    }
}

/// Reads JSON text into Python's own values.
fn from_json<'py>(py: Python<'py>, text: &str) -> PyResult<Bound<'py, PyAny>> {
    py.import("json")?.call_method1("loads", (text,))
}

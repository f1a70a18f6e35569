//! `open` and what it leads to: a library, its code objects, their kernels and their instructions.

use std::collections::BTreeMap;
use std::path::PathBuf;

use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyBytes, PyDict};

use crate::diagnostic::detached;
use crate::from_json;
use crate::tools::Binary;

/// Reads a code object, or a library or bundle that holds some.
#[pyfunction]
pub fn open(py: Python<'_>, path: PathBuf) -> PyResult<Library> {
    // Python reads the file, so that a missing one raises the usual OSError.
    let bytes = py
        .import("pathlib")?
        .call_method1("Path", (path,))?
        .call_method0("read_bytes")?;
    Library::new(py, bytes.extract()?)
}

/// A file with code objects in it. `Library(data)` takes one that is in memory.
#[pyclass(module = "wavesmith", frozen)]
pub struct Library(wavesmith::Library);

#[pymethods]
impl Library {
    #[new]
    fn new(py: Python<'_>, data: Binary) -> PyResult<Self> {
        detached(py, || wavesmith::Library::from_bytes(data)).map(Self)
    }

    /// The code objects, or those for one GPU or target id.
    #[pyo3(signature = (*, cpu = None))]
    fn code_objects(&self, py: Python<'_>, cpu: Option<&str>) -> PyResult<Vec<CodeObject>> {
        detached(py, || {
            self.chosen(cpu)
                .map(|object| object.map(CodeObject))
                .collect()
        })
    }

    /// The kernels of all code objects, or those with a name and for a GPU.
    #[pyo3(signature = (name = None, *, cpu = None))]
    fn kernels(
        &self,
        py: Python<'_>,
        name: Option<&str>,
        cpu: Option<&str>,
    ) -> PyResult<Vec<Kernel>> {
        detached(py, || {
            let mut kernels = Vec::new();
            for object in self.chosen(cpu) {
                kernels.extend(Kernel::all_in(&object?, name)?);
            }
            Ok(kernels)
        })
    }

    /// The file with other bytes for the code objects that have these ids.
    fn replace(&self, py: Python<'_>, objects: BTreeMap<String, Binary>) -> PyResult<Vec<u8>> {
        detached(py, || self.0.replace(&Vec::from_iter(objects)))
    }
}

impl Library {
    fn chosen(
        &self,
        cpu: Option<&str>,
    ) -> impl Iterator<Item = wavesmith::Result<wavesmith::CodeObject>> {
        let keep = move |object: wavesmith::CodeObject| {
            Ok(cpu
                .map_or(Ok(true), |cpu| object.is_for(cpu))?
                .then_some(object))
        };
        self.0
            .code_objects()
            .filter_map(move |object| object.and_then(keep).transpose())
    }
}

/// One AMD GPU ELF file.
#[pyclass(module = "wavesmith", frozen)]
pub struct CodeObject(pub wavesmith::CodeObject);

#[pymethods]
impl CodeObject {
    #[getter]
    fn id(&self) -> String {
        self.0.id()
    }

    #[getter]
    fn target(&self) -> Option<String> {
        self.0.target()
    }

    #[getter]
    fn data<'py>(&self, py: Python<'py>) -> Bound<'py, PyBytes> {
        PyBytes::new(py, self.0.as_ref())
    }

    /// The metadata note, with every key as it is stored.
    fn metadata<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyAny>>> {
        detached(py, || self.0.metadata_json())?
            .map(|text| from_json(py, &text))
            .transpose()
    }

    /// The kernels, or those with a name.
    #[pyo3(signature = (name = None))]
    fn kernels(&self, py: Python<'_>, name: Option<&str>) -> PyResult<Vec<Kernel>> {
        detached(py, || Kernel::all_in(&self.0, name))
    }

    fn __repr__(&self) -> String {
        let target = self
            .0
            .target()
            .unwrap_or_else(|| "an unknown GPU".to_owned());
        format!(
            "<CodeObject {} for {target}, {} bytes>",
            self.0.id(),
            self.0.as_ref().len()
        )
    }
}

/// One kernel, with its resources and its code.
#[pyclass(module = "wavesmith", frozen)]
pub struct Kernel {
    kernel: wavesmith::Kernel,
    object: wavesmith::CodeObject,
}

impl Kernel {
    fn all_in(object: &wavesmith::CodeObject, name: Option<&str>) -> wavesmith::Result<Vec<Self>> {
        let named = object
            .kernels()?
            .into_iter()
            .filter(|kernel| name.is_none_or(|name| kernel.matches(name)));
        Ok(named
            .map(|kernel| Self {
                kernel,
                object: object.clone(),
            })
            .collect())
    }
}

#[pymethods]
impl Kernel {
    #[getter]
    fn name(&self) -> &str {
        self.kernel.name()
    }

    #[getter]
    fn demangled_name(&self) -> String {
        self.kernel.demangled_name()
    }

    #[getter]
    fn code_object(&self) -> CodeObject {
        CodeObject(self.object.clone())
    }

    #[getter]
    fn vgprs(&self) -> u32 {
        self.kernel.vgprs()
    }

    #[getter]
    fn sgprs(&self) -> u32 {
        self.kernel.sgprs()
    }

    #[getter]
    fn lds_size(&self) -> u32 {
        self.kernel.lds_size()
    }

    #[getter]
    fn scratch_size(&self) -> u32 {
        self.kernel.scratch_size()
    }

    #[getter]
    fn wave_size(&self) -> u32 {
        self.kernel.wave_size()
    }

    #[getter]
    fn occupancy(&self) -> u32 {
        self.kernel.occupancy()
    }

    #[getter]
    fn descriptor<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        self.kernel.descriptor().into_py_dict(py)
    }

    #[getter]
    fn arguments(&self) -> Vec<Argument> {
        let convert = |argument: &wavesmith::Argument| Argument {
            name: argument.name.clone(),
            kind: argument.kind.clone(),
            offset: argument.offset,
            size: argument.size,
        };
        self.kernel.arguments().iter().map(convert).collect()
    }

    /// The kernel's code, from its entry to its end.
    fn instructions(&self, py: Python<'_>) -> Vec<Instruction> {
        let convert = |instruction: wavesmith::Instruction| Instruction {
            address: instruction.address(),
            mnemonic: instruction.mnemonic(),
            text: instruction.to_string(),
            data: instruction.bytes().to_vec(),
        };
        py.detach(|| self.kernel.instructions().map(convert).collect())
    }

    fn __repr__(&self) -> String {
        format!(
            "<Kernel {} in code object {}>",
            self.kernel.name(),
            self.object.id()
        )
    }
}

/// One argument of a kernel, as its metadata states it.
#[pyclass(module = "wavesmith", frozen, get_all)]
pub struct Argument {
    name: Option<String>,
    kind: String,
    offset: u64,
    size: u64,
}

#[pymethods]
impl Argument {
    fn __repr__(&self) -> String {
        let Self {
            name,
            kind,
            offset,
            size,
        } = self;
        format!(
            "<Argument {}: {kind}, {size} bytes at {offset}>",
            name.as_deref().unwrap_or("_")
        )
    }
}

/// One instruction, or bytes among the code that are none.
#[pyclass(module = "wavesmith", frozen, get_all)]
pub struct Instruction {
    address: u64,
    mnemonic: Option<&'static str>,
    text: String,
    data: Vec<u8>,
}

#[pymethods]
impl Instruction {
    fn __str__(&self) -> &str {
        &self.text
    }

    fn __repr__(&self) -> String {
        format!("<Instruction {:#x}: {}>", self.address, self.text)
    }
}

//! `info --json`. It is written as the kernels come, one a line, so that a library need not fit in memory.

use std::io::{self, Write};

use serde::Serialize;
use wavesmith_inspect::info::Kernel;

use super::{Entry, Printer, Total};
use crate::cli::{Output, Result};

#[derive(Serialize)]
struct Placed<'a> {
    object: Option<&'a str>,
    target: &'a str,
    #[serde(flatten)]
    kernel: &'a Kernel,
}

pub(super) struct Json<'a> {
    out: &'a mut Output,
    /// Whether the open list has an item.
    started: bool,
}

impl<'a> Json<'a> {
    pub fn start(out: &'a mut Output) -> Result<Json<'a>> {
        out.write_all(b"{\"kernels\": [")?;
        Ok(Json {
            out,
            started: false,
        })
    }

    fn item(&mut self, item: &impl Serialize) -> Result<()> {
        self.out
            .write_all(if std::mem::replace(&mut self.started, true) {
                b",\n  "
            } else {
                b"\n  "
            })?;
        Ok(serde_json::to_writer(&mut *self.out, item).map_err(io::Error::from)?)
    }

    fn kernel(&mut self, entry: &Entry, kernel: &Kernel) -> Result<()> {
        self.item(&Placed {
            object: entry.id.as_deref(),
            target: &entry.object.target,
            kernel,
        })
    }

    fn next_list(&mut self, name: &str) -> Result<()> {
        self.started = false;
        Ok(write!(self.out, "\n], \"{name}\": [")?)
    }
}

impl Printer for Json<'_> {
    fn object(&mut self, entry: &Entry, kernels: &[Kernel]) -> Result<()> {
        kernels
            .iter()
            .try_for_each(|kernel| self.kernel(entry, kernel))
    }

    fn sorted(&mut self, entries: &[Entry], kernels: &[(usize, Kernel)]) -> Result<()> {
        kernels
            .iter()
            .try_for_each(|(entry, kernel)| self.kernel(&entries[*entry], kernel))
    }

    fn finish(&mut self, entries: &[Entry], totals: &[Total]) -> Result<()> {
        self.next_list("objects")?;
        entries.iter().try_for_each(|entry| self.item(entry))?;
        self.next_list("targets")?;
        totals.iter().try_for_each(|total| self.item(total))?;
        Ok(self.out.write_all(b"\n]}\n")?)
    }
}

//! `info` for people.

use std::io::Write;

use wavesmith_inspect::info::{Kernel, text};

use super::{Args, Entry, Printer, Total};
use crate::cli::{Output, Result};

/// Up to this many kernels are shown in full unless a table is asked for.
const FEW: usize = 8;

pub(super) struct Tables<'a> {
    pub args: &'a Args,
    pub out: &'a mut Output,
}

impl Tables<'_> {
    fn put(&mut self, text: &str) -> Result<()> {
        Ok(self.out.write_all(text.as_bytes())?)
    }

    /// Each kernel comes with the text that goes before its name.
    fn kernels(&mut self, kernels: &[(String, &Kernel)], in_full: bool) -> Result<()> {
        if !in_full && !kernels.is_empty() {
            self.put(&text::heading())?;
        }
        kernels
            .iter()
            .try_for_each(|(place, kernel)| match in_full {
                true => self.put(&format!("\n{}", text::details(kernel, place))),
                false => self.put(&text::row(kernel, place)),
            })
    }
}

impl Printer for Tables<'_> {
    fn object(&mut self, entry: &Entry, kernels: &[Kernel]) -> Result<()> {
        let (args, in_library) = (self.args, entry.id.is_some());
        if in_library && kernels.is_empty() && (args.summary || !args.conditions.is_empty()) {
            return Ok(());
        }
        self.put(&text::object(&entry.label, &entry.object, entry.size))?;
        let few = kernels.len() <= FEW && (!in_library || args.select.kernel.is_some());
        let kernels: Vec<_> = kernels
            .iter()
            .map(|kernel| (String::new(), kernel))
            .collect();
        self.kernels(&kernels, args.details || (few && !args.table))?;
        self.put(if in_library { "\n" } else { "" })
    }

    fn sorted(&mut self, entries: &[Entry], kernels: &[(usize, Kernel)]) -> Result<()> {
        if let [entry @ Entry { id: None, .. }] = entries {
            self.put(&text::object(&entry.label, &entry.object, entry.size))?;
        }
        let place = |entry: &Entry| {
            entry
                .id
                .as_ref()
                .map_or_else(String::new, |id| format!("[{id} {}] ", entry.object.target))
        };
        let kernels: Vec<_> = kernels
            .iter()
            .map(|(entry, kernel)| (place(&entries[*entry]), kernel))
            .collect();
        self.kernels(&kernels, self.args.details)?;
        self.put(if entries[0].id.is_some() && !kernels.is_empty() {
            "\n"
        } else {
            ""
        })
    }

    fn finish(&mut self, entries: &[Entry], totals: &[Total]) -> Result<()> {
        if entries[0].id.is_none() {
            return Ok(());
        }
        let sum = |part: fn(&Total) -> u64| totals.iter().map(part).sum();
        let all = Total {
            target: "all".to_owned(),
            objects: sum(|total| total.objects),
            kernels: sum(|total| total.kernels),
            code_size: sum(|total| total.code_size),
            size: sum(|total| total.size),
        };
        let row = |total: &Total| {
            vec![
                total.target.clone(),
                total.objects.to_string(),
                total.kernels.to_string(),
                text::size(total.code_size),
                text::size(total.size),
            ]
        };
        let mut rows = vec![
            ["target", "code objects", "kernels", "code", "size"]
                .map(str::to_owned)
                .to_vec(),
        ];
        rows.extend(
            totals
                .iter()
                .chain((totals.len() > 1).then_some(&all))
                .map(row),
        );
        self.put(&text::columns("", &rows, |column| column > 0))
    }
}

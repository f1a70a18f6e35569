//! Missing waits, hazards and resource mistakes, as diagnostics.

use wavesmith_check::{Finding, Options, Place};

use crate::{Assembler, Diagnostic, Error, Location, Result, Severity};

/// Checks a code object, as `wavesmith check` does. Each finding has its rule and its address.
///
/// The findings are the result; an `Err` means that the file could not be read. [`Assembler::check`] takes source.
pub fn check(object: impl AsRef<[u8]>) -> Result<Vec<Diagnostic>> {
    let findings = wavesmith_check::check_file(object.as_ref(), None, &Options::default());
    Ok(findings
        .map_err(|cause| Error::of_object(object.as_ref(), cause))?
        .into_iter()
        .map(diagnostic)
        .collect())
}

impl Assembler {
    /// Checks source for missing waits, hazards and resource mistakes. Each finding has its rule and its line.
    ///
    /// The findings are the result; an `Err` means that the source does not assemble.
    ///
    /// ```
    /// let source = std::fs::read_to_string("../../examples/saxpy.s").unwrap();
    /// let assembler = wavesmith::Assembler::new();
    /// assert_eq!(assembler.check(&source)?, []);
    /// let findings = assembler.check(source.replace("s_waitcnt vmcnt(0)", ""))?;
    /// assert_eq!(findings[0].severity, wavesmith::Severity::Error);
    /// # Ok::<(), wavesmith::Error>(())
    /// ```
    pub fn check(&self, source: impl AsRef<[u8]>) -> Result<Vec<Diagnostic>> {
        let assembly = self.read(source.as_ref(), true)?;
        let findings = wavesmith_check::check_assembly(&assembly, &Options::default());
        Ok(findings.into_iter().map(diagnostic).collect())
    }
}

pub(crate) fn diagnostic(finding: Finding) -> Diagnostic {
    let severity = if finding.is_error() {
        Severity::Error
    } else {
        Severity::Warning
    };
    let chain = finding
        .place
        .chain
        .iter()
        .map(|(role, place)| format!("{place}: {role}"));
    let function = finding
        .function
        .map(|name| format!("in {}", wavesmith_inspect::demangle(&name)));
    Diagnostic {
        rule: Some(finding.rule.to_owned()),
        address: finding.place.address,
        notes: finding
            .producer
            .and_then(producer)
            .into_iter()
            .chain(chain)
            .chain(function)
            .collect(),
        location: finding.place.source.map(Location::of_source),
        help: finding.help,
        ..Diagnostic::new(severity, finding.message)
    }
}

fn producer(place: Place) -> Option<String> {
    let at = place.source.map(|line| line.to_string());
    let at = at.or(place.address.map(|address| format!("{address:#x}")))?;
    Some(format!("it depends on `{}` at {at}", place.instruction?))
}

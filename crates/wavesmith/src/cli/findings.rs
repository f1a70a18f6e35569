//! Findings as messages for people, and the checks that `as` runs.

use wavesmith_asm::Assembly;
use wavesmith_check::{Finding, Options, Place};

use super::source::excerpt;
use super::{Level, Message};

/// Warnings of resource mistakes or, with `everything`, the messages of every check.
pub fn after_assembling(assembly: &Assembly, everything: bool) -> Vec<Message> {
    let findings = match everything {
        true => wavesmith_check::check_assembly(assembly, &Options::default()),
        false => wavesmith_check::resource_warnings(assembly, &Options::default()),
    };
    findings
        .iter()
        .map(|finding| message(finding, None))
        .collect()
}

/// `label` names the file, or the code object in a library, for a finding that has no line of source.
pub fn message(finding: &Finding, label: Option<&str>) -> Message {
    let level = if finding.is_error() {
        Level::Error
    } else {
        Level::Warning
    };
    let mut message = Message::new(level, &finding.message);
    message.rule = Some(finding.rule.to_owned());
    message.help.extend(finding.help.clone());
    message.place = finding.place.source.as_ref().map(excerpt);
    let chain = |place: &Place| {
        place
            .chain
            .iter()
            .map(|(role, line)| (role.clone(), excerpt(line)))
            .collect::<Vec<_>>()
    };
    message.related = chain(&finding.place);
    if message.place.is_none() {
        let within = finding
            .function
            .iter()
            .map(|name| format!("`{name}`"))
            .chain(label.map(str::to_owned));
        message
            .notes
            .push(format!("in {}", within.collect::<Vec<_>>().join(" of ")));
        message
            .notes
            .extend(listed(&finding.place).map(|text| format!("at {text}")));
    }
    if let Some(producer) = &finding.producer {
        match &producer.source {
            Some(line) => {
                message
                    .related
                    .push(("the earlier instruction".to_owned(), excerpt(line)));
                if producer.chain != finding.place.chain {
                    message.related.extend(chain(producer));
                }
            }
            None => message
                .notes
                .extend(listed(producer).map(|text| format!("after {text}"))),
        }
    }
    message
}

/// An instruction's address and text.
fn listed(place: &Place) -> Option<String> {
    let instruction = place.instruction.as_ref()?;
    Some(place.address.map_or_else(
        || instruction.clone(),
        |address| format!("{address:#x}: {instruction}"),
    ))
}

//! Findings for programs: our own JSON, and SARIF 2.1.0.

use std::fmt::Write as _;

use serde_json::{Map, Value, json};

use crate::{Finding, Place, Rule, Unit};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Json,
    Sarif,
}

/// Writes a document piece by piece, a finding to a line.
#[derive(Debug)]
pub struct Writer {
    format: Format,
    started: bool,
}

impl Writer {
    pub fn new(format: Format) -> Writer {
        Writer {
            format,
            started: false,
        }
    }

    /// The text up to the first finding.
    fn opening(&self) -> String {
        if self.format == Format::Json {
            return r#"{"findings": ["#.to_owned();
        }
        let rule = |rule: Rule| {
            json!({
                "id": rule.name,
                "shortDescription": {"text": rule.about},
                "defaultConfiguration": {"level": rule.severity.name(), "enabled": rule.by_default},
            })
        };
        let rules: Vec<Value> = Rule::all().into_iter().map(rule).collect();
        let tool = json!({"driver": {"name": "wavesmith", "version": env!("CARGO_PKG_VERSION"), "rules": rules}});
        format!(r#"{{"version": "2.1.0", "runs": [{{"tool": {tool}, "results": ["#)
    }

    /// The text of one finding. `input` is the file that was checked, and `object` the code object in it if it has several.
    pub fn finding(&mut self, finding: &Finding, input: &str, object: Option<&str>) -> String {
        let separator = if std::mem::replace(&mut self.started, true) {
            ",".to_owned()
        } else {
            self.opening()
        };
        let value = match self.format {
            Format::Json => own(finding, input, object),
            Format::Sarif => sarif(finding, input, object),
        };
        format!("{separator}\n{value}")
    }

    /// The rest of the document.
    pub fn finish(self) -> String {
        let before = if self.started {
            "\n".to_owned()
        } else {
            self.opening()
        };
        match self.format {
            Format::Json => before + "]}\n",
            Format::Sarif => before + "]}]}\n",
        }
    }
}

/// An object without the members that are null or empty lists.
fn present(value: Value) -> Map<String, Value> {
    let Value::Object(mut members) = value else {
        return Map::new();
    };
    members.retain(|_, value| {
        !value.is_null() && value.as_array().is_none_or(|list| !list.is_empty())
    });
    members
}

fn own(finding: &Finding, input: &str, object: Option<&str>) -> Value {
    let distance = finding.distance.map(|distance| {
        let unit = match distance.unit {
            Unit::WaitStates => "wait-states",
            Unit::VectorInstructions => "vector-instructions",
            Unit::Counter(name) => name,
        };
        json!({"unit": unit, "needed": distance.needed, "found": distance.found})
    });
    let mut members = present(json!({
        "rule": finding.rule,
        "severity": finding.severity.name(),
        "message": finding.message,
        "help": finding.help,
        "file": input,
        "object": object,
        "function": finding.function,
        "producer": finding.producer.as_ref().map(own_place),
        "distance": distance,
        "fix": finding.fix,
    }));
    members.extend(own_place(&finding.place));
    members.into()
}

fn own_place(place: &Place) -> Map<String, Value> {
    let link = |(role, line): &(String, wavesmith_asm::Location)| {
        json!({
            "role": role,
            "file": line.file,
            "line": line.line,
        })
    };
    let source = place.source.as_ref();
    present(json!({
        "address": place.address,
        "instruction": place.instruction,
        "file": source.map(|line| &line.file),
        "line": source.map(|line| line.line),
        "column": source.map(|line| line.span.start + 1),
        "chain": place.chain.iter().map(link).collect::<Vec<_>>(),
    }))
}

fn sarif(finding: &Finding, input: &str, object: Option<&str>) -> Value {
    let line = |line: &wavesmith_asm::Location| {
        json!({
            "artifactLocation": {"uri": uri(&line.file)},
            "region": {"startLine": line.line},
        })
    };
    let physical = |place: &Place| match &place.source {
        Some(source) => line(source),
        None => present(json!({
            "artifactLocation": {"uri": uri(input)},
            "address": place.address.map(|address| json!({"absoluteAddress": address})),
        }))
        .into(),
    };
    let producer = finding
        .producer
        .iter()
        .map(|place| ("the producer", physical(place)));
    let chain = finding
        .place
        .chain
        .iter()
        .map(|(role, location)| (&**role, line(location)));
    let related = producer.chain(chain).enumerate();
    let located = |(id, (role, place)): (usize, (&str, Value))| {
        json!({
            "id": id,
            "message": {"text": role},
            "physicalLocation": place,
        })
    };
    let related: Vec<Value> = related.map(located).collect();
    let function: Vec<Value> = finding
        .function
        .iter()
        .map(|name| json!({"name": name, "kind": "function"}))
        .collect();
    let text = match &finding.help {
        Some(help) => format!("{}; {help}", finding.message),
        None => finding.message.clone(),
    };
    present(json!({
        "ruleId": finding.rule,
        "level": finding.severity.name(),
        "message": {"text": text},
        "locations": [present(json!({"physicalLocation": physical(&finding.place), "logicalLocations": function}))],
        "relatedLocations": related,
        "properties": object.map(|object| json!({"object": object})),
    }))
    .into()
}

/// A path as a URI reference.
fn uri(path: &str) -> String {
    let mut uri = String::new();
    for byte in path.bytes() {
        if byte.is_ascii_alphanumeric() || b"/-._~".contains(&byte) {
            uri.push(byte.into());
        } else {
            let _ = write!(uri, "%{byte:02X}");
        }
    }
    uri
}

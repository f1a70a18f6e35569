//! `wavesmith man`: one manual page, made from the same definitions as `--help`.

use roff::{Roff, bold, italic, roman};

use crate::cli::dispatch::definition;
use crate::cli::{Result, Status, output};

/// Print the manual page
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  wavesmith man | man -l -
  wavesmith man > ~/.local/share/man/man1/wavesmith.1")]
pub struct Args {}

const SECTIONS: [(&str, &str); 3] = [
    (
        "FILES",
        "A file name of - is standard input or output. An output file appears whole or not at all, \
         and a failed run leaves an earlier one as it was.",
    ),
    (
        "EXIT STATUS",
        "0 for success, 1 for bad input and 2 for bad usage. The commands check and diff give 1 \
         when they find errors or differences, and 2 for any trouble.",
    ),
    (
        "ENVIRONMENT",
        "Colour is used only on a terminal, and not when NO_COLOR is set.",
    ),
];

pub fn run(_args: Args) -> Result {
    let mut definition = definition().disable_help_subcommand(true);
    definition.build();
    let mut page = Roff::new();
    page.control(
        "TH",
        [
            "WAVESMITH",
            "1",
            "\"\"",
            concat!("wavesmith ", env!("CARGO_PKG_VERSION")),
        ],
    );
    page.control("SH", ["NAME"]).text([roman(concat!(
        "wavesmith - ",
        env!("CARGO_PKG_DESCRIPTION")
    ))]);
    page.control("SH", ["SYNOPSIS"]).text([
        bold("wavesmith "),
        italic("COMMAND"),
        roman(" [ARGUMENTS]"),
    ]);
    page.control("SH", ["COMMANDS"]);
    for command in definition.get_subcommands_mut() {
        describe(command, &mut page);
    }
    for (title, text) in SECTIONS {
        page.control("SH", [title]).text([roman(text)]);
    }
    output::write("-", page.render().as_bytes())?;
    Ok(Status::Success)
}

fn describe(command: &mut clap::Command, page: &mut Roff) {
    let usage = command.render_usage().to_string();
    page.control("SS", [usage.trim_start_matches("Usage: ")]);
    let about = command.get_long_about().or(command.get_about());
    page.text([roman(about.map(ToString::to_string).unwrap_or_default())]);
    for flag in command
        .get_arguments()
        .filter(|flag| !flag.is_hide_set() && flag.get_id() != "help")
    {
        let short = flag.get_short().filter(|_| flag.get_long().is_some());
        let short = short
            .map(|letter| format!("-{letter}, "))
            .unwrap_or_default();
        let help = flag.get_long_help().or(flag.get_help());
        page.control("TP", [])
            .text([bold(format!("{short}{flag}"))]);
        page.text([roman(help.map(ToString::to_string).unwrap_or_default())]);
        let join = |words: Vec<String>| words.join(", ");
        let values = flag
            .get_possible_values()
            .into_iter()
            .map(|it| it.get_name().to_owned());
        let defaults = flag
            .get_default_values()
            .iter()
            .map(|it| it.display().to_string());
        for (label, list) in [
            ("One of", join(values.collect())),
            ("The default is", join(defaults.collect())),
        ] {
            if flag.get_action().takes_values() && !list.is_empty() {
                page.control("br", [])
                    .text([roman(format!("{label} {list}."))]);
            }
        }
    }
    if let Some(examples) = command.get_after_long_help().or(command.get_after_help()) {
        page.control("PP", [])
            .control("nf", [])
            .text([roman(examples.to_string())])
            .control("fi", []);
    }
}

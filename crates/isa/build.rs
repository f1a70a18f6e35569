//! Compiles `description/` into the tables that `src/tables.rs` includes.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::{env, fs};

fn read_folder(folder: &Path, files: &mut Vec<(String, String)>) -> Result<(), Box<dyn Error>> {
    let mut paths = Vec::new();
    for entry in fs::read_dir(folder)? {
        paths.push(entry?.path());
    }
    paths.sort();
    for path in paths {
        if path.is_dir() {
            read_folder(&path, files)?;
        } else if path.extension().is_some_and(|extension| extension == "isa") {
            files.push((path.display().to_string(), fs::read_to_string(&path)?));
        }
    }
    Ok(())
}

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=description");
    let mut files = Vec::new();
    read_folder(Path::new("description"), &mut files)?;
    let out = PathBuf::from(env::var("OUT_DIR")?);
    for (name, bytes) in wavesmith_isa_gen::compile(&files)? {
        fs::write(out.join(name), bytes)?;
    }
    Ok(())
}

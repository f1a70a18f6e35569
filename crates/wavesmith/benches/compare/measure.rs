//! Runs one command and reads what it cost from the system.
//!
//! A process's peak memory starts at its parent's, and this program holds large inputs. So each command is
//! started by a fresh, small copy of this program, which reports the figures.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Read, Write};
use std::process::Command;
use std::time::Instant;
use std::{env, fmt};

use nix::sys::resource::{Resource, UsageWho, getrusage, setrlimit};
use nix::sys::time::TimeValLike;

use crate::Result;

/// Where a command's standard output goes.
pub const STDOUT: &str = "stdout";

#[derive(Clone, Copy, Debug, Default)]
pub struct Cost {
    /// User plus system time, in seconds.
    pub processor: f64,
    pub wall: f64,
    pub peak_bytes: f64,
}

impl Cost {
    pub fn best(self, other: Self) -> Self {
        Self {
            processor: self.processor.min(other.processor),
            wall: self.wall.min(other.wall),
            peak_bytes: self.peak_bytes.min(other.peak_bytes),
        }
    }

    /// The cost of one command and then the other.
    pub fn then(self, other: Self) -> Self {
        Self {
            processor: self.processor + other.processor,
            wall: self.wall + other.wall,
            peak_bytes: self.peak_bytes.max(other.peak_bytes),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Job {
    words: Vec<OsString>,
    /// In bytes; 0 for none.
    heap_limit: u64,
}

impl Job {
    /// A command line, split at blanks.
    pub fn new(line: &str) -> Self {
        let mut words: Vec<OsString> = line.split_whitespace().map(OsString::from).collect();
        if words[0] == "wavesmith" {
            words[0] = env!("CARGO_BIN_EXE_wavesmith").into();
        }
        Self {
            words,
            heap_limit: 0,
        }
    }

    /// A process that only reads `input` and writes `size` bytes: what no tool can beat.
    pub fn floor(input: impl AsRef<OsStr>, size: u64) -> Result<Self> {
        let words = vec![
            env::current_exe()?.into(),
            "--floor".into(),
            input.as_ref().into(),
            size.to_string().into(),
        ];
        Ok(Self {
            words,
            heap_limit: 0,
        })
    }

    pub fn with(mut self, word: impl AsRef<OsStr>) -> Self {
        self.words.push(word.as_ref().into());
        self
    }

    /// Makes the command fail if its heap and stacks outgrow `bytes`. Mapped input does not count.
    pub fn with_heap_limit(self, bytes: u64) -> Self {
        Self {
            heap_limit: bytes,
            ..self
        }
    }

    pub fn run(&self) -> Result<Cost> {
        let mut helper = Command::new(env::current_exe()?);
        let done = helper
            .arg("--measure")
            .arg(self.heap_limit.to_string())
            .args(&self.words)
            .output()?;
        let figures: Vec<f64> = String::from_utf8(done.stdout)?
            .split_whitespace()
            .flat_map(str::parse)
            .collect();
        match figures[..] {
            [processor, wall, peak_bytes] => Ok(Cost {
                processor,
                wall,
                peak_bytes,
            }),
            _ => Err(format!(
                "{:?} failed:\n{:.2000}",
                self.words,
                String::from_utf8_lossy(&done.stderr)
            )
            .into()),
        }
    }

    pub fn best_of(&self, rounds: usize) -> Result<Cost> {
        (1..rounds).try_fold(self.run()?, |best, _| Ok(best.best(self.run()?)))
    }
}

/// Does the helper's or the floor's work, if that is what this process was started for.
pub fn serve() -> Option<Result> {
    let words: Vec<OsString> = env::args_os().skip(1).collect();
    let number = |word: &OsStr| word.to_str()?.parse().ok();
    match &words[..] {
        [flag, limit, command @ ..] if flag == "--measure" => {
            Some(measure(command, number(limit)?))
        }
        [flag, input, size] if flag == "--floor" => {
            Some(floor(input, number(size)?).map_err(Into::into))
        }
        _ => None,
    }
}

fn measure(words: &[OsString], heap_limit: u64) -> Result {
    if heap_limit != 0 {
        setrlimit(Resource::RLIMIT_DATA, heap_limit, heap_limit)?;
    }
    let mut command = Command::new(&words[0]);
    // Cargo's library path would make the loader search several more folders in every run.
    command
        .args(&words[1..])
        .env_remove("LD_LIBRARY_PATH")
        .stdout(File::create(STDOUT)?);
    let started = Instant::now();
    let status = command.status()?;
    let wall = started.elapsed().as_secs_f64();
    // For `check`, 1 is a result: it found something.
    if !(status.success() || words[1] == "check" && status.code() == Some(1)) {
        return Err(status.to_string().into());
    }
    let usage = getrusage(UsageWho::RUSAGE_CHILDREN)?;
    let processor = (usage.user_time() + usage.system_time()).num_microseconds() as f64 / 1e6;
    let unit = if cfg!(target_os = "macos") { 1 } else { 1024 };
    println!("{processor} {wall} {}", usage.max_rss() * unit);
    Ok(())
}

fn floor(input: &OsStr, size: u64) -> io::Result<()> {
    let mut buffer = vec![0; 64 << 10];
    let mut input = File::open(input)?;
    while input.read(&mut buffer)? != 0 {}
    let mut output = File::create("floor")?;
    for start in (0..size).step_by(buffer.len()) {
        output.write_all(&buffer[..buffer.len().min((size - start) as usize)])?;
    }
    std::fs::remove_file("floor")
}

/// Seconds, in the unit that suits them.
pub struct Time(pub f64);

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            1.0.. => write!(f, "{:.2} s", self.0),
            0.01.. => write!(f, "{:.0} ms", self.0 * 1e3),
            0.001.. => write!(f, "{:.1} ms", self.0 * 1e3),
            _ => write!(f, "{:.0} µs", self.0 * 1e6),
        }
    }
}

pub fn megabytes(bytes: f64) -> String {
    format!("{:.0} MB", bytes / 1e6)
}

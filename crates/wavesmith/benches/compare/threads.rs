//! Wall time on one thread and on all cores.

use std::fs;
use std::thread::available_parallelism;

use crate::measure::{Cost, Job, STDOUT, Time, megabytes};
use crate::{Options, Result, heading, inputs};

/// What `info` may take for a library of any size.
const HEAP_LIMIT: u64 = 300_000_000;

pub fn run(options: &Options) -> Result {
    let all = format!("{} threads", available_parallelism()?);
    heading(
        "Wall time on one thread and on all",
        &["Workload", "One thread", &all, "Ratio"],
    );

    let kernels = options.sized(1000);
    fs::write("in.s", inputs::kernels(kernels, 40))?;
    Job::new("wavesmith as in.s -o in.co").run()?;
    row(
        options,
        &format!("`dis`, {kernels} kernels"),
        &Job::new("wavesmith dis in.co"),
    )?;

    let files = options.sized(40);
    let source = inputs::kernels(25, 40);
    fs::create_dir_all("objects")?;
    let mut assemble = Job::new("wavesmith as -o objects/");
    for name in (0..files).map(|file| format!("source{file}.s")) {
        fs::write(&name, &source)?;
        assemble = assemble.with(name);
    }
    row(options, &format!("`as`, {files} files"), &assemble)?;

    fs::write("in.s", inputs::correct_kernels(20, 150))?;
    Job::new("wavesmith as in.s -o in.co").run()?;
    fs::write(
        "library",
        inputs::library(&fs::read("in.co")?, options.sized(400)),
    )?;
    let made = "library".into();
    for library in [Some(&made), options.library.as_ref()]
        .into_iter()
        .flatten()
    {
        let name = library.file_name().unwrap_or_default().display();
        let what = format!(
            "{name} ({})",
            megabytes(fs::metadata(library)?.len() as f64)
        );
        let info = Job::new("wavesmith info")
            .with(library)
            .with_heap_limit(HEAP_LIMIT);
        row(
            options,
            &format!(
                "`info`, {what}, heap limited to {}",
                megabytes(HEAP_LIMIT as f64)
            ),
            &info,
        )?;
        row(
            options,
            &format!("`extract`, {what}"),
            &Job::new("wavesmith extract -o parts").with(library),
        )?;
        if *library == made {
            row(
                options,
                &format!("`dis`, {what}"),
                &Job::new("wavesmith dis library -o parts/"),
            )?;
            row(
                options,
                &format!("`check`, {what}"),
                &Job::new("wavesmith check library"),
            )?;
        }
    }
    Ok(())
}

fn row(options: &Options, workload: &str, job: &Job) -> Result {
    let run = |job: &Job| -> Result<(Cost, Vec<u8>)> {
        let cost = job.run()?;
        // Removing an extracted folder is not part of the work.
        let _ = fs::remove_dir_all("parts");
        Ok((cost, fs::read(STDOUT)?))
    };
    let (mut one, mut all) = (f64::INFINITY, f64::INFINITY);
    for _ in 0..options.rounds() {
        let (alone, together) = (run(&job.clone().with("-j1"))?, run(job)?);
        if alone.1 != together.1 {
            return Err(format!("{workload}: the output depends on the number of threads").into());
        }
        (one, all) = (one.min(alone.0.wall), all.min(together.0.wall));
    }
    println!(
        "| {workload} | {} | {} | {:.2} |",
        Time(one),
        Time(all),
        one / all
    );
    Ok(())
}

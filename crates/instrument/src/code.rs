//! A program's functions as control-flow graphs, and who calls whom.

use std::cell::OnceCell;
use std::collections::HashMap;

use wavesmith_flow::{Exit, Function as Graph, Placed};
use wavesmith_isa::{File, Flow};
use wavesmith_program::{Function, Item, Program};

use crate::{Error, Result};

/// The calling convention keeps the return address in `s[30:31]`.
const RETURN_ADDRESS: u16 = 30;

/// Functions are named by their index in the program. Each is decoded when it is first asked about.
pub(crate) struct Code<'a> {
    pub program: &'a Program<'a>,
    graphs: Vec<OnceCell<Graph>>,
    calls: Vec<OnceCell<Calls>>,
    kernels_by_name: HashMap<&'a str, usize>,
    /// For a kernel, the first offset within it that another function calls.
    inner_entries: HashMap<usize, u64>,
}

#[derive(Default)]
struct Calls {
    callees: Vec<usize>,
    /// The offset of the first call or jump that could go anywhere.
    unknown: Option<u64>,
}

impl<'a> Code<'a> {
    pub fn new(program: &'a Program<'a>) -> Self {
        let functions = program.functions();
        let kernels = functions
            .iter()
            .enumerate()
            .filter(|(_, function)| function.kernel.is_some());
        let mut inner_entries: HashMap<usize, u64> = HashMap::new();
        for jump in &program.references().jumps {
            if let Some(host) = program.function_at(jump.to)
                && functions[host].kernel.is_some()
                && jump.to.offset != functions[host].entry
                && program.function_at(jump.from) != Some(host)
            {
                let first = inner_entries.entry(host).or_insert(jump.to.offset);
                *first = jump.to.offset.min(*first);
            }
        }
        Self {
            program,
            inner_entries,
            graphs: functions.iter().map(|_| OnceCell::new()).collect(),
            calls: functions.iter().map(|_| OnceCell::new()).collect(),
            kernels_by_name: kernels
                .map(|(index, function)| (program.name(function), index))
                .collect(),
        }
    }

    pub fn functions(&self) -> &'a [Function] {
        self.program.functions()
    }

    pub fn kernels(&self) -> impl Iterator<Item = usize> + use<'a> {
        let functions = self.functions();
        (0..functions.len()).filter(|&index| functions[index].kernel.is_some())
    }

    pub fn name(&self, function: usize) -> &'a str {
        self.program.name(&self.functions()[function])
    }

    /// A place in a function, for a message.
    pub fn describe(&self, function: usize, offset: u64) -> String {
        format!(
            "{:#x} in `{}`",
            self.program.address(self.functions()[function].at(offset)),
            self.name(function)
        )
    }

    pub fn kernel_named(&self, name: &str) -> Result<usize> {
        self.kernels_by_name.get(name).copied().ok_or_else(|| {
            if (0..self.functions().len()).any(|function| self.name(function) == name) {
                return Error::new(format!("`{name}` is a function, not a kernel"));
            }
            let names: Vec<&str> = self
                .kernels()
                .take(8)
                .map(|kernel| self.name(kernel))
                .collect();
            let more = if self.kernels_by_name.len() > names.len() {
                ", and more that `wavesmith info` lists"
            } else {
                ""
            };
            let error = Error::new(format!("there is no kernel `{name}`"));
            if names.is_empty() {
                error
            } else {
                error.help(format!("the kernels are {}{more}", names.join(", ")))
            }
        })
    }

    /// Its addresses are offsets in the section.
    pub fn graph(&self, index: usize) -> &Graph {
        self.graphs[index]
            .get_or_init(|| wavesmith_check::flow_of(self.program, &self.functions()[index]))
    }

    /// Refuses a function with bytes that are no instruction: they could be a branch, and use any register.
    pub fn require_decoded(&self, index: usize) -> Result<()> {
        let mut items = self.program.items(&self.functions()[index]);
        let Some((offset, _)) = items.find(|(_, item)| matches!(item, Item::Undecodable(_))) else {
            return Ok(());
        };
        let (place, target) = (self.describe(index, offset), self.program.target());
        let message = format!("the bytes at {place} are no instruction of {target}");
        let help = "they might branch or use any register, so the function cannot be changed safely; \
                    choose others with --kernel";
        Err(Error::new(message).help(help))
    }

    /// Refuses a snippet at `offset` of a kernel if that is in a function without a symbol, which others call too.
    pub fn require_unshared(&self, index: usize, offset: u64) -> Result<()> {
        let Some(&entry) = self
            .inner_entries
            .get(&index)
            .filter(|&&entry| entry <= offset)
        else {
            return Ok(());
        };
        let message = format!(
            "other code calls {}, so a snippet after that would run with another kernel's registers",
            self.describe(index, entry)
        );
        Err(Error::new(message)
            .help("that function has no symbol; instrument the file before it is stripped"))
    }

    fn calls(&self, index: usize) -> &Calls {
        self.calls[index].get_or_init(|| {
            let (function, graph) = (&self.functions()[index], self.graph(index));
            let mut calls = Calls::default();
            let mut has_subroutines = false;
            let mut stray_jump = None;
            for (address, inst) in self
                .program
                .instructions(function)
                .filter(|(_, inst)| !matches!(inst.flow(), Flow::Next | Flow::End))
            {
                let placed = Placed { address, inst };
                let destinations = self.destinations(function, &placed);
                let is_call = matches!(placed.inst.flow(), Flow::Call | Flow::IndirectCall);
                let mut returns = false;
                inst.accesses(|access| {
                    returns |= function.kernel.is_none()
                        && (access.registers.file, access.registers.first)
                            == (File::Scalar, RETURN_ADDRESS)
                });
                if destinations.is_empty() && placed.inst.flow() == Flow::IndirectJump {
                    stray_jump = stray_jump.or((!returns).then_some(placed.address));
                } else if destinations.is_empty() || destinations.contains(&None) {
                    calls.unknown.get_or_insert(placed.address);
                }
                // A function that calls itself has no subroutine for that.
                has_subroutines |= is_call
                    && (destinations.iter().flatten())
                        .any(|&(callee, offset)| callee == index && offset != function.entry);
                calls.callees.extend(
                    destinations
                        .into_iter()
                        .flatten()
                        .map(|(callee, _)| callee)
                        .filter(|&callee| callee != index),
                );
            }
            // Hand-written code calls its own labels, and returns through any register.
            calls.unknown = calls.unknown.or(stray_jump.filter(|_| !has_subroutines));
            if graph
                .blocks()
                .iter()
                .any(|block| block.reachable && block.exit == Some(Exit::RunsOff))
            {
                calls
                    .callees
                    .extend(self.program.function_at(function.at(function.limit)));
            }
            calls.callees.sort_unstable();
            calls.callees.dedup();
            calls
        })
    }

    /// The function that each known destination of an instruction lies in, and its offset in the section.
    fn destinations(&self, function: &Function, placed: &Placed) -> Vec<Option<(usize, u64)>> {
        let (program, site) = (self.program, function.at(placed.address));
        if placed.inst.branch_offset().is_none() {
            let jumps = program
                .references()
                .jumps_in(site..function.at(placed.end()));
            return jumps
                .iter()
                .map(|jump| Some((program.function_at(jump.to)?, jump.to.offset)))
                .collect();
        }
        let destination = program.branch_destination(site, &placed.inst);
        // A branch into the padding after the function stays in it.
        vec![destination.and_then(|at| {
            let own = || {
                program
                    .function_at(site)
                    .filter(|_| at == function.at(function.limit))
            };
            Some((program.function_at(at).or_else(own)?, at.offset))
        })]
    }

    /// The offset of a call or a jump of this function whose destination is not known.
    pub fn unknown_call(&self, function: usize) -> Option<u64> {
        self.calls(function).unknown
    }

    /// The functions that are known to run when these do, themselves included.
    pub fn closure(&self, roots: impl Iterator<Item = usize>) -> Vec<usize> {
        let mut found: Vec<usize> = roots.collect();
        let mut seen: std::collections::HashSet<usize> = found.iter().copied().collect();
        let mut next = 0;
        while let Some(&function) = found.get(next) {
            found.extend(
                self.calls(function)
                    .callees
                    .iter()
                    .filter(|&&callee| seen.insert(callee)),
            );
            next += 1;
        }
        found
    }

    /// [`Self::closure`] as a flag for each function.
    pub fn reached_from(&self, roots: impl Iterator<Item = usize>) -> Vec<bool> {
        let mut reached = vec![false; self.functions().len()];
        self.closure(roots)
            .into_iter()
            .for_each(|function| reached[function] = true);
        reached
    }
}

//! Keeps branches working when insertions lengthen them.
//!
//! A branch that no longer reaches goes by way of islands, each a branch that other paths step over. Unlike a long
//! jump, that takes no register and leaves SCC alone.

use std::collections::HashMap;

use wavesmith_asm::Assembly;
use wavesmith_flow::Placed;
use wavesmith_program::{Location, Program};

use crate::code::Code;
use crate::sites::{Content, NOP, Site, between, groups};

/// An island keeps this many bytes from both ends of its leg, so no new leg has gfx10.1's faulty offset.
const CLEARANCE: u64 = 504;
const BRANCH_SIZE: u64 = 4;
/// A branch over the next one, and that one.
const ISLAND_SIZE: u64 = 2 * BRANCH_SIZE;

/// The new offset field of each branch that leads to an island, by its function and its distance from the entry.
#[derive(Default)]
pub(crate) struct Detours(HashMap<(usize, u64), i16>);

/// Adds the spacers and islands that the other sites make necessary.
pub(crate) fn mend(code: &Code, sites: &mut Vec<Site>) -> Detours {
    let faulty = code.program.target().processor.faulty_branch_offset();
    let mut detours = Detours::default();
    let mut rest = std::mem::take(sites).into_iter().peekable();
    while let Some(function) = rest.peek().map(|site| site.function) {
        let own = std::iter::from_fn(|| rest.next_if(|site| site.function == function));
        let mut own: Vec<Site> = own.collect();
        // Each addition lengthens other branches. Thousands of far branches over one place would never settle.
        let most = own.len() + code.graph(function).insts().len();
        while own.len() <= most {
            let mut added = Layout::new(code, &own).islands();
            if let Some(faulty) = faulty {
                added.extend(spacers(code, &own, faulty as u64));
            }
            if added.is_empty() {
                break;
            }
            own.extend(added);
            own.sort_by_key(|site| (site.offset, site.content));
        }
        aim(code, &mut own, &mut detours);
        sites.extend(own);
    }
    detours
}

/// A no-op after each branch that one function's sites would bring to the faulty distance.
fn spacers(code: &Code, sites: &[Site], faulty: u64) -> Vec<Site> {
    let function = sites[0].function;
    let is_faulty = |placed: &&Placed| {
        let near = placed.end()..placed.end() + faulty;
        let target = placed.branch_target().filter(|at| near.contains(at));
        target.is_some_and(|target| {
            let inserted = between(sites, placed.end()..target).iter();
            let inserted: u64 = inserted.map(|site| site.bytes.len() as u64).sum();
            target - placed.end() + inserted == faulty
        })
    };
    let spacer = |placed: &Placed| Site {
        function,
        offset: placed.end(),
        content: Content::Spacer,
        row: None,
        bytes: NOP.to_vec(),
    };
    let insts = code.graph(function).insts();
    insts.iter().filter(is_faulty).map(spacer).collect()
}

/// The offset field of a branch at one position that goes to another, if it reaches.
fn field(from: u64, to: u64) -> Option<i16> {
    i16::try_from((to as i64 - (from + BRANCH_SIZE) as i64) / 4).ok()
}

/// Where things are in one function once its sites are in. A position is a distance from its entry.
struct Layout<'a> {
    code: &'a Code<'a>,
    function: usize,
    sites: &'a [Site],
    /// The bytes that are inserted before each site, and last all of them.
    inserted: Vec<u64>,
}

/// The way that one branch takes to its target.
struct Route {
    /// The branch's offset in the input.
    branch: u64,
    /// The positions of the branch, of the branches in its islands, and of the target.
    stops: Vec<u64>,
    /// Those islands, as indices of sites.
    islands: Vec<usize>,
}

impl<'a> Layout<'a> {
    fn new(code: &'a Code<'a>, sites: &'a [Site]) -> Self {
        let mut inserted = vec![0];
        for (index, site) in sites.iter().enumerate() {
            inserted.push(inserted[index] + site.bytes.len() as u64);
        }
        Layout {
            code,
            function: sites[0].function,
            sites,
            inserted,
        }
    }

    /// The position of an offset that has this many sites before it.
    fn position(&self, offset: u64, sites: usize) -> u64 {
        offset - self.code.functions()[self.function].entry + self.inserted[sites]
    }

    /// Where a branch to this offset lands: ahead of the sites there.
    fn landing(&self, offset: u64) -> u64 {
        self.position(offset, self.sites.partition_point(|it| it.offset < offset))
    }

    fn instruction(&self, offset: u64) -> u64 {
        self.position(offset, self.sites.partition_point(|it| it.offset <= offset))
    }

    /// The routes of the branches within the function that do not reach by themselves.
    fn far_routes(&self) -> Vec<Route> {
        let mut islands: HashMap<u64, Vec<usize>> = HashMap::new();
        for (index, site) in self.sites.iter().enumerate() {
            if let Content::Island { branch } = site.content {
                islands.entry(branch).or_default().push(index);
            }
        }
        let function = &self.code.functions()[self.function];
        let route = |placed: &Placed| {
            let target = placed.branch_target()?;
            let relocation = self.code.program.relocation_at(function.at(placed.address));
            if relocation.is_some() || !(function.entry..=function.end).contains(&target) {
                return None;
            }
            let (from, to) = (self.instruction(placed.address), self.landing(target));
            if field(from, to).is_some() {
                return None;
            }
            let mut islands = islands.remove(&placed.address).unwrap_or_default();
            if to < from {
                islands.reverse();
            }
            let stop = |&site: &usize| self.position(self.sites[site].offset, site) + BRANCH_SIZE;
            let stops = [from].into_iter().chain(islands.iter().map(stop));
            Some(Route {
                branch: placed.address,
                stops: stops.chain([to]).collect(),
                islands,
            })
        };
        let insts = self.code.graph(self.function).insts();
        insts.iter().filter_map(route).collect()
    }

    /// An island in the middle of each leg that is too long, if there is a place for one.
    fn islands(&self) -> Vec<Site> {
        let routes = self.far_routes();
        if routes.is_empty() {
            return Vec::new();
        }
        let graph = self.code.graph(self.function);
        let function = &self.code.functions()[self.function];
        let leaders = groups::leaders(self.code.program, function, graph);
        let mut islands = Vec::new();
        for route in routes {
            for leg in route.stops.windows(2) {
                if field(leg[0], leg[1]).is_some() {
                    continue;
                }
                let middle = leg[0].midpoint(leg[1]);
                let before = graph
                    .insts()
                    .partition_point(|placed| self.instruction(placed.address) < middle);
                let offset = graph.insts()[leaders[before.min(leaders.len() - 1)]].address;
                // Right beside an end, which a huge snippet can bring about, an island would gain nothing.
                let inner = leg[0].min(leg[1]) + CLEARANCE..leg[0].max(leg[1]) - CLEARANCE;
                if inner.contains(&self.instruction(offset)) {
                    islands.push(Site {
                        function: self.function,
                        offset,
                        content: Content::Island {
                            branch: route.branch,
                        },
                        row: None,
                        bytes: vec![0; ISLAND_SIZE as usize],
                    });
                }
            }
        }
        islands
    }
}

/// Fills in one function's islands. A branch whose route has a leg that does not reach gets no detour.
fn aim(code: &Code, sites: &mut [Site], detours: &mut Detours) {
    let function = sites[0].function;
    let isa = code.program.isa(&code.functions()[function]);
    for route in Layout::new(code, sites).far_routes() {
        let legs = route.stops.windows(2).map(|leg| field(leg[0], leg[1]));
        let (Some(fields), Ok(branch)) = (
            legs.collect::<Option<Vec<i16>>>(),
            isa.assemble("s_branch 0"),
        ) else {
            continue;
        };
        let branch = |field: i16| (branch.word(0) | u32::from(field.cast_unsigned())).to_le_bytes();
        detours.0.insert((function, route.stops[0]), fields[0]);
        for (&island, &field) in route.islands.iter().zip(&fields[1..]) {
            sites[island].bytes = [branch(1), branch(field)].concat();
        }
    }
}

impl Detours {
    /// Points the branches that the assembler left open at their islands, and says whether each had one.
    pub fn apply(&self, code: &Code, assembly: &mut Assembly) -> bool {
        if assembly.far_branches.is_empty() {
            return true;
        }
        let program = Program::of_image(&assembly.image, code.program.target());
        let detour = |branch: &wavesmith_asm::FarBranch| {
            let function = program.function_at(Location::new(branch.section, branch.offset))?;
            let position = branch
                .offset
                .checked_sub(program.functions()[function].entry)?;
            self.0.get(&(function, position)).copied()
        };
        let fields: Option<Vec<i16>> = assembly.far_branches.iter().map(detour).collect();
        for (branch, field) in assembly.far_branches.iter().zip(fields.iter().flatten()) {
            let code = assembly.image.section_mut(branch.section).data.to_mut();
            code[branch.offset as usize..][..2].copy_from_slice(&field.to_le_bytes());
        }
        fields.is_some()
    }
}

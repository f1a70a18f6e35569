//! Finds loops and their nesting, by collapsing inner loops first (Tarjan's method).

use crate::{Function, Mix};
use std::ops::Range;

/// A cycle in the graph, with everything that can reach its back edges from its header.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Loop {
    /// The block that its back edges go to. A loop with several entries has the one found first.
    pub header: usize,
    /// The enclosing loop, as an index in [`Loops::all`].
    pub parent: Option<usize>,
    /// 1 for an outermost loop.
    pub depth: u32,
    /// From its first instruction in memory to its last. Other code can lie between.
    pub span: Range<usize>,
    /// How many blocks it has, those of inner loops included.
    pub blocks: usize,
    /// Its instructions, those of inner loops included.
    pub mix: Mix,
}

/// The loops of a function.
#[derive(Clone, Debug)]
pub struct Loops {
    loops: Vec<Loop>,
    innermost: Vec<Option<usize>>,
}

impl Loops {
    pub fn new(function: &Function) -> Loops {
        let blocks = function.blocks();
        let (is_header, enclosing) = nest(function);

        // A walk of the nesting tree, with each loop's children in address order.
        let mut children = vec![Vec::new(); blocks.len()];
        let mut stack = Vec::new();
        for header in (0..blocks.len()).rev().filter(|&block| is_header[block]) {
            match enclosing[header] {
                Some(outer) => children[outer].push(header),
                None => stack.push(header),
            }
        }
        let mut loops: Vec<Loop> = Vec::new();
        let mut innermost: Vec<Option<usize>> = vec![None; blocks.len()];
        while let Some(header) = stack.pop() {
            let parent = enclosing[header].and_then(|outer| innermost[outer]);
            innermost[header] = Some(loops.len());
            loops.push(Loop {
                header,
                parent,
                depth: parent.map_or(1, |parent| loops[parent].depth + 1),
                span: blocks[header].insts.clone(),
                blocks: 0,
                mix: Mix::default(),
            });
            stack.append(&mut children[header]);
        }

        for (index, block) in blocks.iter().enumerate() {
            if !is_header[index] {
                innermost[index] = enclosing[index].and_then(|header| innermost[header]);
            }
            if let Some(own) = innermost[index] {
                let mix = Mix::of(&function.insts()[block.insts.clone()]);
                loops[own].absorb(&block.insts, 1, mix);
            }
        }
        for index in (0..loops.len()).rev() {
            let inner = loops[index].clone();
            if let Some(parent) = inner.parent {
                loops[parent].absorb(&inner.span, inner.blocks, inner.mix);
            }
        }
        Loops { loops, innermost }
    }

    /// Every loop, each directly before those inside it, and otherwise in address order.
    pub fn all(&self) -> &[Loop] {
        &self.loops
    }

    /// The innermost loop that holds a block, as an index in [`Loops::all`].
    pub fn innermost(&self, block: usize) -> Option<usize> {
        self.innermost[block]
    }
}

impl Loop {
    fn absorb(&mut self, span: &Range<usize>, blocks: usize, mix: Mix) {
        self.span = self.span.start.min(span.start)..self.span.end.max(span.end);
        self.blocks += blocks;
        self.mix += mix;
    }
}

/// For each block: whether it heads a loop, and the header of the loop around it (around its loop, for a header).
fn nest(function: &Function) -> (Vec<bool>, Vec<Option<usize>>) {
    let graph = &function.graph;
    let count = graph.blocks.len();
    let mut is_header = vec![false; count];
    let mut enclosing = vec![None; count];
    let mut collapsed_into: Vec<usize> = (0..count).collect();
    let mut pending = Vec::new();
    // In postorder a header comes after all the blocks of its loop.
    for &header in graph.order.iter().rev() {
        let inside = |block: &usize| graph.descends(*block, header);
        let entering = |block| function.predecessors(block).iter().copied().filter(inside);
        pending.extend(entering(header));
        is_header[header] = !pending.is_empty();
        while let Some(block) = pending.pop() {
            let block = outermost(&mut collapsed_into, block);
            if block != header {
                collapsed_into[block] = header;
                enclosing[block] = Some(header);
                pending.extend(entering(block));
            }
        }
    }
    (is_header, enclosing)
}

/// The header of the outermost loop found so far around `block`, or the block itself. Halves the path on its way.
fn outermost(collapsed_into: &mut [usize], mut block: usize) -> usize {
    while collapsed_into[block] != block {
        collapsed_into[block] = collapsed_into[collapsed_into[block]];
        block = collapsed_into[block];
    }
    block
}

//! Data-flow problems, solved by revisiting only the blocks whose input changed.

use crate::Function;
use std::cmp::Reverse;
use std::collections::BinaryHeap;

/// Hands out ranks in rising sweeps, all of them in the first sweep and then those that were put back.
pub(crate) struct Worklist {
    queued: Vec<bool>,
    /// The first sweep's next rank.
    fresh: usize,
    /// Sweep and rank of each block to revisit.
    again: BinaryHeap<Reverse<(usize, usize)>>,
    current: (usize, usize),
}

impl Worklist {
    pub(crate) fn new(count: usize) -> Worklist {
        Worklist {
            queued: vec![true; count],
            fresh: 0,
            again: BinaryHeap::new(),
            current: (0, 0),
        }
    }

    pub(crate) fn push(&mut self, rank: usize) {
        if !std::mem::replace(&mut self.queued[rank], true) {
            let (sweep, current) = self.current;
            let sweep = sweep + usize::from(rank <= current);
            self.again.push(Reverse((sweep, rank)));
        }
    }

    pub(crate) fn pop(&mut self) -> Option<usize> {
        if self.fresh < self.queued.len() {
            self.current = (0, self.fresh);
            self.fresh += 1;
        } else {
            self.current = self.again.pop()?.0;
        }
        self.queued[self.current.1] = false;
        Some(self.current.1)
    }
}

impl Function {
    /// Solves a forward problem and returns the state at the start of each block.
    ///
    /// `start` gives the state of the entry block and of each block where unreachable code begins; such code does not
    /// affect reachable code. `transfer` carries a state through a block, and its last call for a block has the
    /// final state. `join` merges its second argument into its first, and says whether that changed.
    pub fn solve_forward<S: Clone>(
        &self,
        start: impl Fn(usize) -> S,
        mut transfer: impl FnMut(usize, &mut S),
        join: impl Fn(&mut S, &S) -> bool,
    ) -> Vec<S> {
        let graph = &self.graph;
        let mut states: Vec<Option<S>> = vec![None; graph.blocks.len()];
        let mut work = Worklist::new(graph.blocks.len());
        while let Some(rank) = work.pop() {
            let block = graph.order[rank];
            let mut state = states[block].get_or_insert_with(|| start(block)).clone();
            transfer(block, &mut state);
            for &next in self.successors(block) {
                if graph.blocks[next].reachable != graph.blocks[block].reachable {
                    continue;
                }
                match &mut states[next] {
                    Some(known) => {
                        if join(known, &state) {
                            work.push(graph.visits[next].rank);
                        }
                    }
                    unknown => *unknown = Some(state.clone()),
                }
            }
        }
        states.into_iter().flatten().collect()
    }
}

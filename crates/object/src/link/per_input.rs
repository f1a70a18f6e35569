//! A value for each section or symbol of each input, in one block of memory, since a link may have many small inputs.

use std::ops::{Index, IndexMut};

use super::LinkInput;
use crate::Image;

/// Indexed by the number of an input, it gives that input's values.
pub(super) struct PerInput<T> {
    values: Vec<T>,
    /// Where each input's values start, and last where they all end.
    starts: Vec<usize>,
}

impl<T: Clone> PerInput<T> {
    pub fn for_sections(inputs: &[LinkInput], value: T) -> Self {
        Self::new(inputs, |image| image.sections.len(), value)
    }

    pub fn for_symbols(inputs: &[LinkInput], value: T) -> Self {
        Self::new(inputs, |image| image.symbols.len(), value)
    }

    fn new(inputs: &[LinkInput], count: fn(&Image) -> usize, value: T) -> Self {
        let (mut starts, mut end) = (vec![0], 0);
        starts.extend(inputs.iter().map(|input| {
            end += count(input.image);
            end
        }));
        let values = vec![value; end];
        Self { values, starts }
    }

    pub fn all(&mut self) -> &mut [T] {
        &mut self.values
    }
}

impl<T> Index<usize> for PerInput<T> {
    type Output = [T];

    fn index(&self, input: usize) -> &[T] {
        &self.values[self.starts[input]..self.starts[input + 1]]
    }
}

impl<T> IndexMut<usize> for PerInput<T> {
    fn index_mut(&mut self, input: usize) -> &mut [T] {
        &mut self.values[self.starts[input]..self.starts[input + 1]]
    }
}

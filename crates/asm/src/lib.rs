//! AMD GPU assembly text to an object image.

//! AMD GPU instructions: decoding, encoding, printing and parsing.

//! Summaries, differences, listings and reports of code objects.

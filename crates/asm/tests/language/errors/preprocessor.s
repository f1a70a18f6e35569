# if this were C it would not read like a sentence
#if 0                           ;! C preprocessor
  junk
#endif

"""Pure functions of text: lines, decoding, differences, merges and replacements."""

"""The parts of `seqedge run`: what was asked, reading the input, and writing the results."""

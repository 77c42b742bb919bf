"""Record to Report: samples, comparisons, checks, the gate and when to stop."""

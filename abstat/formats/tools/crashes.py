"""What a shell or perf prints when the program that it times is killed."""

import re

CRASH = re.compile(
    r"(?:^|: |\d )(Segmentation fault|Aborted|Killed|Bus error|Illegal instruction|Terminated|"
    r"Floating point exception|Trace/breakpoint trap)(?:$|\s\s| \(core)",
    re.M,
)

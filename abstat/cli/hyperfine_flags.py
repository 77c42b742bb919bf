"""What to use in place of the hyperfine flags that abstat does not take."""

_REPLACEMENTS = {
    "-m --min-runs -M --max-runs": "--blocks N for a count, or --max-time for a budget",
    "-P --parameter-scan": "--param n=1..8",
    "-D --parameter-step-size": "--param n=2,4,6, listing the values",
    "-L --parameter-list": "--param n=a,b,c",
    "-i --ignore-failure": "--ok-exit 0,1, listing the exit codes that are normal",
    "--reference": "the first command, which is the baseline",
    "--reference-name": "--command-name",
    "--export-json": "--export FILE.json",
    "--export-csv": "--export FILE.csv",
    "--export-markdown --export-asciidoc --export-orgmode": "--export FILE.md",
    "--style": "NO_COLOR=1, or 2>/dev/null for no progress",
    "--sort": "abstat report --sort on a record saved with --export",
    "-u --time-unit": "--format json or csv for seconds; text picks its own unit",
}
REPLACEMENTS = {flag: use for flags, use in _REPLACEMENTS.items() for flag in flags.split()}

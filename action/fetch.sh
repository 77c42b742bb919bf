#!/usr/bin/env bash
# The merge base needs the branches' history, and some builds take their version from a tag.
set -euo pipefail

deepen=()
if [ "$(git rev-parse --is-shallow-repository)" = true ]; then
    deepen=(--unshallow)
fi
# The checkout may have all that is needed, and no credentials. If not, abstat says what it lacks.
git fetch --quiet --force --tags --no-recurse-submodules "${deepen[@]}" \
    origin '+refs/heads/*:refs/remotes/origin/*' \
    || echo "::warning::Could not fetch the history. Give actions/checkout fetch-depth: 0."

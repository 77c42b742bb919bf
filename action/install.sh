#!/usr/bin/env bash
# Installs abstat and uv in an environment of their own, which is not put on the job's PATH.
set -euo pipefail

if [ "$GITHUB_EVENT_NAME" = pull_request_target ]; then
    echo "::error::Under pull_request_target, a fork's code would run with your secrets." \
        "Use pull_request."
    exit 2
fi

tools=$RUNNER_TEMP/abstat-tools
if [ -x "$tools/bin/abstat" ]; then
    exit # an earlier step of this job installed them
fi
python3 -m venv "$tools/uv"
"$tools/uv/bin/pip" install --quiet --disable-pip-version-check uv
uv=$tools/uv/bin/uv
# The job's own python3 may be too old for abstat. uv then finds or fetches another.
"$uv" venv --quiet --no-project --no-config --python '>=3.11' "$tools/venv"
"$uv" pip install --quiet --python "$tools/venv/bin/python" \
    -- "${INPUT_SOURCE:-$GITHUB_ACTION_PATH}" matplotlib
# A kept build is reused only while its tools have the same size and date.
touch --date=@0 "$uv"
mkdir -p "$tools/bin"
ln -s "$uv" "$tools/venv/bin/abstat" "$tools/bin"

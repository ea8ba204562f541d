#!/usr/bin/env bash
# Write requirements.txt: the project's dependencies, at the versions of the active environment.
set -euo pipefail
cd "$(dirname "$0")/.."

tested=$(mktemp)
trap 'rm -f "$tested"' EXIT
uv pip freeze --exclude-editable >"$tested"

# Binder's image brings its own `notebook`, which must match our JupyterLab.
pins=$(echo notebook | uv pip compile pyproject.toml - --constraints "$tested" --no-header \
  --no-annotate --python-platform x86_64-manylinux_2_28)
printf '# Written by binder/pin.sh.\n%s\n' "$pins" >binder/requirements.txt

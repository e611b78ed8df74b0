#!/usr/bin/env bash
# Gate the schedulers of vLLM, transformers and mlx-lm: run.sh VENV [PYTEST ARGUMENTS...]
# The first run creates VENV and installs gigabytes into it.
# Expect transformers, mlx-lm and the broken copies of vLLM to fail.
set -euo pipefail

if [ $# -eq 0 ] || [[ $1 == -* ]]; then
  echo "usage: $0 VENV [PYTEST ARGUMENTS...]" >&2
  exit 2
fi
venv=$1
shift
here=$(cd "$(dirname "$0")" && pwd)

[ -x "$venv/bin/python" ] || python3 -m venv "$venv"
# Most of what vLLM depends on is left out on purpose, so pip need not warn of it.
install() { "$venv/bin/python" -m pip install --quiet --no-warn-conflicts "$@"; }
install -r "$here/requirements.txt"
install "$here/../../.."
install --no-deps -r "$here/requirements-no-deps.txt"

targets=(
  vllm_adapter.py:{adapter,async_adapter}
  {vllm_adapter,vllm_broken}.py:{blocks_of_16,sliding_window,recurrent_state,cpu_offloading}
  {transformers,mlx}_adapter.py:adapter
)
exec "$venv/bin/python" -m pytest --batching-only "${targets[@]/#/--batching-engine=$here/}" "$@"

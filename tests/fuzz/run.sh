#!/usr/bin/env bash
# Usage: run.sh [SECONDS [TARGET...]]. Runs each target for ten minutes by default, and prints its
# executions and CPU time. A target's log and any input that failed go to artifacts/TARGET/.
set -euo pipefail
cd "$(dirname "$0")"
seconds=${1:-600}
targets=${*:2}

[ -n "${NO_BUILD:-}" ] || cargo fuzz build --fuzz-dir . --sanitizer none --codegen-units 16
programs=target/$(rustc --print host-tuple)/release

status=0
for target in ${targets:-$(cargo fuzz list --fuzz-dir .)}; do
    case $target in
        framing) crate=provider-http length=2048 ;;
        schemas) crate=provider-http length=4096 ;;
        tool_schema) crate=tools length=4096 ;;
        journal) crate=agent-loop length=8192 ;;
        responses) crate=openai length=8192 ;;
        *) crate=$target length=8192 ;;
    esac
    out=artifacts/$target
    mkdir -p "$out" "corpus/$target"
    # The words that the crate looks for.
    grep -rhoE '"[][$:.A-Za-z0-9_-]{2,40}"' "../../crates/$crate/src" | sort -u >"$out/words"
    TIMEFORMAT="$target: %0U s user, %0S s system"
    time "$programs/$target" "corpus/$target" -dict="$out/words" -artifact_prefix="$out/" \
        -max_total_time="$seconds" -max_len=$length -timeout=120 -rss_limit_mb=1024 \
        -print_final_stats=1 >"$out/log" 2>&1 || { status=1; echo "$target FAILED: see $out/log"; }
    grep -E '^stat::(number_of_executed_units|peak_rss)' "$out/log" || true
done
exit $status

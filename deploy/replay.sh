#!/usr/bin/env bash
# Previews a replay, asks, replays, waits for the workers and reports. Nothing is ever granted twice.
set -euo pipefail

usage() {
    cat <<'TEXT'
Usage: replay.sh [--yes] [--dry-run] [--wait=LIMIT] [what to replay]

What to replay is whatever `oncepaid replay` takes, and --held if nothing is given:
  replay.sh --held --reason unknown_price
  replay.sh --since 2h --rate 50
  replay.sh cs_live_a1 evt_1b
  replay.sh - < ids.txt

ONCEPAID is the command to run (default: oncepaid), such as
  ONCEPAID="docker compose run --rm -T oncepaid"
  ONCEPAID="kubectl -n oncepaid exec -i deploy/oncepaid-worker -- oncepaid"

Exit codes: 0 all done, 1 failed or cancelled, 2 a wrong call, 3 something is still held or waiting.
TEXT
}

read -ra oncepaid <<<"${ONCEPAID:-oncepaid}"
selection=()
ask=true
preview_only=false
wait=--wait
ids=
for argument in "$@"; do
    case $argument in
        -h | --help) usage && exit ;;
        -y | --yes) ask=false ;;
        --dry-run) preview_only=true ;;
        --wait | --wait=*) wait=$argument ;;
        # Read once and kept, because both the preview and the replay need them.
        -) ids=$(cat) && selection+=(-) ;;
        *) selection+=("$argument") ;;
    esac
done
((${#selection[@]})) || selection=(--held)

replay() {
    "${oncepaid[@]}" replay "${selection[@]}" "$@" <<<"$ids"
}

replay --dry-run
if $preview_only; then
    exit
fi

if $ask; then
    # Standard error, because standard input may have carried the IDs.
    if [[ ! -t 2 ]]; then
        echo "There is no terminal to ask on, so nothing was changed. Add --yes to go ahead." >&2
        exit 2
    fi
    read -rp "Go ahead? [y/N] " answer </dev/tty
    if [[ ! $answer =~ ^[Yy]([Ee][Ss])?$ ]]; then
        echo "Cancelled; nothing was changed." >&2
        exit 1
    fi
fi

verdict=0
replay --yes "$wait" || verdict=$?
echo
"${oncepaid[@]}" status </dev/null
exit "$verdict"

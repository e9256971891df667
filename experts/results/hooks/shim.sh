#!/bin/sh
# Stands in for go and cargo: has `test` name every test, and keeps a copy of what it prints.
program=${0##*/}
hooks=${0%/*/*}
results=${ROOROO_RESULTS-}
eval "real=\$ROOROO_REAL_$program"
for shim in "$hooks/go:" "$hooks/cargo:"; do
    case $PATH in *"$shim"*) PATH=${PATH%%"$shim"*}${PATH#*"$shim"} ;; esac
done
[ -n "$results" ] || exec "$real" "$@"

subcommand=
for word; do
    case $word in [-+]*) ;; *) subcommand=$word && break ;; esac
done
case "$program $subcommand ${2-}" in
"go test -C"*) exec "$real" "$@" ;; # no flag may come before -C
"go test "* | "cargo test "* | "cargo t "*) unset ROOROO_RESULTS ;;
*) exec "$real" "$@" ;;
esac

quiet=yes
[ "$program" = go ] && flag=-v || flag=--no-fail-fast
for word; do
    shift
    case "$program $word" in
    "cargo -q" | "cargo --quiet" | "cargo --no-fail-fast") continue ;;
    "go -v" | "go -v=true") quiet= ;;
    esac
    set -- "$@" "$word"
    if [ -n "$flag" ] && [ "$word" = "$subcommand" ]; then
        set -- "$@" "$flag"
        flag=
    fi
done

# The loop ends at a mark, and not with the pipe, which a server that a test left behind can hold open.
mark="rooroo-$$-exit-"
{
    "$real" "$@"
    echo "$mark$?"
} | while IFS= read -r line; do
    case $line in *"$mark"*) printf %s "${line%"$mark"*}" && exit "${line##*"$mark"}" ;; esac
    printf '%s\n' "$line" >&3
    case "$quiet $line" in "yes === "* | "yes "*"--- PASS: "*) ;; *) printf '%s\n' "$line" ;; esac
done 3>>"$results/$$.$program"

# run.sh FOLDER COMMAND...: runs a command with the hooks beside this file switched on. They report in FOLDER.
# Each runner takes the hooks out of its children's environment, so that a run inside a test is not reported.
here=${0%/*} results=$1 shims=
shift
for program in go cargo; do
    if real=$(command -v "$program"); then
        export "ROOROO_REAL_$program=$real"
        shims=$shims$here/$program:
    fi
done
: >"$results/started"
ROOROO_RESULTS=$results PATH=$shims$PATH PYTHONPATH="$here/python${PYTHONPATH:+:$PYTHONPATH}" \
    NODE_OPTIONS="--require \"$here/node.cjs\" ${NODE_OPTIONS-}" "$@"
code=$?

# JUnit files are collected here, since a sandbox may discard what was written to a build folder.
# Maven and Gradle copy sample files to test-classes/ and resources/.
find . \( -name .git -o -name node_modules -o -name site-packages -o -name test-classes -o -name resources \) -prune \
    -o -type f -name '*.xml' -newer "$results/started" \
    -exec sh -c 'for file; do n=$((n + 1)); grep -q "<testsuite" "$file" && cat "$file" >"$0/$$-$n.junit"; done' \
    "$results" {} + 2>/dev/null
exit "$code"

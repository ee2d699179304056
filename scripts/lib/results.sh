# SPDX-License-Identifier: MIT
# shellcheck shell=bash disable=SC2154
# Running suites and counting what they report. Each adds a line "PASSED FAILED SKIPPED NAME" to
# the file $results, which a guest shares with its host.

# Prints "PASSED FAILED SKIPPED" from CMocka's TAP or pytest's last line. A test that TAP announced
# and never reported has failed. CMocka before 1.1.6 writes a skip as "not ok".
count_results() {
    awk '
        /^1\.\.[0-9]+$/            { planned += substr($0, 4) }
        /^(not )?ok [0-9]+ # SKIP/ { skipped++; next }
        /^ok [0-9]+ - /            { passed++ }
        /^[= ]*[0-9]+ [a-z]+.* in [0-9.]+s/ { pytest = $0 }
        END {
            if (planned)
                failed = planned - passed - skipped
            else
                for (i = split(pytest, word, /[ ,]+/); i > 1; i--) {
                    if (word[i] == "passed") passed += word[i - 1]
                    if (word[i] ~ /^(failed|errors?)$/) failed += word[i - 1]
                    if (word[i] ~ /^(skipped|xfailed)$/) skipped += word[i - 1]
                }
            print passed + 0, failed + 0, skipped + 0
        }'
}

# run_suite NAME COMMAND...: one that reports nothing, or exits badly, counts at least one failure.
run_suite() {
    local name=$1 log status=0 passed failed skipped
    shift
    echo "== $name"
    log=$(mktemp)
    CMOCKA_MESSAGE_OUTPUT=TAP "$@" </dev/null 2>&1 | tee "$log" |
        sed -u 's/^not \(ok [0-9]* # SKIP\)/\1/' || status=$?
    read -r passed failed skipped < <(count_results <"$log")
    rm "$log"
    if ((failed == 0 && (status != 0 || passed + skipped == 0))); then
        echo "$name ended with status $status after $((passed + skipped)) results"
        failed=1
    fi
    echo "$passed $failed $skipped $name" >>"$results"
}

# run_check NAME COMMAND...: counts as one test, and fails if COMMAND does.
run_check() {
    local name=$1
    shift
    echo "== $name"
    if "$@"; then
        echo "1 0 0 $name" >>"$results"
    else
        echo "0 1 0 $name" >>"$results"
        return 1
    fi
}

# Prints the totals, and fails if anything has.
summarize() {
    awk '
        { passed += $1; failed += $2; skipped += $3 }
        $2 { count = $2; $1 = $2 = $3 = ""; sub(/^ +/, ""); print "FAILED: " $0 " (" count ")" }
        END {
            printf "%d passed, %d failed, %d skipped\n", passed, failed, skipped
            exit failed || !passed
        }' "$results"
}

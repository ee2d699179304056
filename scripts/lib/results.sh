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

# unexpected_skips NAME SKIPPED reads a suite's output, and prints the reason of each skip that is
# not in tests/expected-skips.txt.
unexpected_skips() {
    awk -v suite="$1" -v skipped="$2" '
        NR == FNR {
            if (!/^#/ && split($0, field, / +\| +/) == 2 && suite ~ field[1]) allowed[field[2]]
            next
        }
        sub(/^# skipping: /, "") { count = 1 }
        /^SKIPPED \[[0-9]+\] / { count = substr($2, 2) + 0; sub(/^[^ ]+ [^ ]+ [^ ]+ /, "") }
        count {
            skipped -= count
            for (reason in allowed)
                if (index($0, reason) == 1) count = 0
            if (count) print
            count = 0
        }
        END { if (skipped > 0) print "no reason was given" }' "$repo/tests/expected-skips.txt" -
}

# say_time NAME START, where START is an $EPOCHREALTIME.
say_time() {
    local tenths=$(((${EPOCHREALTIME//[.,]/} - ${2//[.,]/}) / 100000))
    echo "-- $1 took $((tenths / 10)).$((tenths % 10)) s"
}

# run_suite NAME COMMAND...: one that reports nothing, or exits badly, counts at least one failure.
run_suite() {
    local name=$1 log status=0 passed failed skipped reason start=$EPOCHREALTIME
    shift
    echo "== $name"
    log=$(mktemp)
    CMOCKA_MESSAGE_OUTPUT=TAP "$@" </dev/null 2>&1 | tee "$log" |
        sed -u 's/^not \(ok [0-9]* # SKIP\)/\1/' || status=$?
    read -r passed failed skipped < <(count_results <"$log")
    if ((failed == 0 && (status != 0 || passed + skipped == 0))); then
        echo "$name ended with status $status after $((passed + skipped)) results"
        failed=1
    fi
    echo "$passed $failed $skipped $name" >>"$results"
    if [[ ${CI-} == true ]] && ((skipped)); then
        unexpected_skips "$name" "$skipped" <"$log" | sort -u | while read -r reason; do
            echo "0 1 0 $name has a skip that is not expected: $reason" >>"$results"
        done
    fi
    rm "$log"
    say_time "$name" "$start"
}

# run_check NAME COMMAND...: counts as one test, and fails if COMMAND does.
run_check() {
    local name=$1 failed=0 start=$EPOCHREALTIME
    shift
    echo "== $name"
    "$@" || failed=1
    echo "$((1 - failed)) $failed 0 $name" >>"$results"
    say_time "$name" "$start"
    return "$failed"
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

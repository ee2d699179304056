# SPDX-License-Identifier: MIT
# Prints the lines of a guest's console that fail the guest.
#
# Firmware quirks draw warnings during boot, so there only a splat counts. After it, every line
# does, but for those that a test has announced, by a regular expression.

/guest: booted/ { booted = 1; next }
sub(/.*guest: expect: /, "") { sub(/\r$/, ""); expected = $0; next }
expected && $0 ~ expected { next }

# On a loaded host, vivid's thread can ask to sleep until a time that has just passed. The kernel
# then logs this line and a stack, whose first line names the thread.
/schedule_timeout: wrong timeout value/ { timeouts[++held] = $0; next }
held && /CPU: .* Comm: vivid-/ { held--; in_vivid_stack = 1; next }
in_vivid_stack && /Tainted: |Hardware name: |Call Trace:|<\/?TASK>|\+0x[0-9a-f]+\/0x[0-9a-f]+/ {
    in_vivid_stack = !/<\/TASK>/
    next
}

booted || /WARNING:|BUG:|Oops|Call Trace|lockup/ { print }

END { for (; held; held--) print timeouts[held] }

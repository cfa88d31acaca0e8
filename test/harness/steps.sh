# shellcheck shell=bash
# Running several commands, to the end, and adding up their results.

passed=0 failed=0 summary=()

# step COMMAND...: takes the counts from the command's last "N passed, N failed".
step() {
	local started=$SECONDS verdict=ok step_passed step_failed

	echo "=== $*"
	# Not "|| ...", which would turn errexit off inside a shell function.
	set +e
	(set -e && "$@") 2>&1 | tee "$WORK/step.log"
	((PIPESTATUS[0] == 0)) || verdict=FAILED
	set -e
	read -r step_passed _ step_failed _ < <(
		grep -axE '[0-9]+ passed, [0-9]+ failed' "$WORK/step.log" | tail -n 1
	) || true
	[[ $verdict == ok || ${step_failed:-0} -gt 0 ]] || step_failed=1
	passed=$((passed + step_passed))
	failed=$((failed + step_failed))
	summary+=("$(printf '%-6s %4d s  %s' "$verdict" $((SECONDS - started)) "$*")")
}

# step_test COMMAND...: a step that is itself one test.
step_test() {
	local failed_before=$failed

	step "$@"
	passed=$((passed + (failed == failed_before)))
}

finish_steps() {
	printf '%s\n' === "${summary[@]}" "$passed passed, $failed failed"
	((failed == 0))
}

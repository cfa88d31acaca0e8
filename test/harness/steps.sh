# shellcheck shell=bash
# Running several commands, to the end, and adding up their results.

# Each finished step leaves its output in STEP_LOGS, and a line in STEP_RESULTS:
# the numbers passed and failed, and then its line of the summary.
STEP_LOGS=$WORK/steps
STEP_RESULTS=$WORK/step-results
mkdir "$STEP_LOGS"

# run_step TESTS COMMAND...: TESTS is what a success adds to the number passed.
run_step() {
	local tests=$1 started=$SECONDS verdict=ok log passed failed
	shift

	log=$(mktemp "$STEP_LOGS/XXXXXX")
	echo "=== $*"
	# Not "|| ...", which would turn errexit off inside a shell function.
	set +e
	(set -e && "$@") 2>&1 | tee "$log"
	((PIPESTATUS[0] == 0)) || verdict=FAILED
	set -e
	read -r passed _ failed _ < <(grep -axE '[0-9]+ passed, [0-9]+ failed' "$log" | tail -n 1) || true
	[[ $verdict == ok || ${failed:-0} -gt 0 ]] || failed=1
	printf '%d %d %-6s %4d s  %s\n' $((passed + (failed ? 0 : tests))) $((failed)) \
		"$verdict" $((SECONDS - started)) "$*" >>"$STEP_RESULTS"
}

# step COMMAND...: takes the counts from the command's last "N passed, N failed".
step() {
	run_step 0 "$@"
}

# step_test COMMAND...: a step that is itself one test.
step_test() {
	run_step 1 "$@"
}

# concurrently FUNCTION...: runs functions made of steps, all at once.  The
# first one's output is shown as it comes, and the others' afterwards.
concurrently() {
	local name status=0
	local -A pids

	for name in "${@:2}"; do
		# A background command would otherwise ignore Ctrl-C.
		(trap - INT QUIT && "$name") </dev/null &>"$WORK/$name.log" &
		pids[$name]=$!
	done
	"$1"
	for name in "${@:2}"; do
		wait "${pids[$name]}" || status=$?
		cat "$WORK/$name.log"
	done
	((status == 0)) || die "some steps were not run"
}

finish_steps() {
	echo '==='
	cut -d ' ' -f 3- "$STEP_RESULTS"
	awk '{ passed += $1; failed += $2 }
		END { print passed " passed, " failed " failed"; exit failed > 0 }' "$STEP_RESULTS"
}

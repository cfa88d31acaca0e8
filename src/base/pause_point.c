/*
 * pause_point.c
 *		Stopping a process where a test asks for it, in test builds only.
 *
 * A test arms a point by creating the file pg_stat_tmp/NAME.armed.  The first
 * process to reach the point renames that file to NAME.paused.N.PID, and waits
 * until the test removes it.  Files need no shared memory, catalog or
 * connection, so this works in any process.  Base backups leave that folder
 * out.  The tests' side is test/lib/UsernameBloom/PausePoint.pm.
 */
#include "postgres.h"

#include <unistd.h>

#include "miscadmin.h"
#include "pgstat.h"
#include "postmaster/startup.h"
#include "storage/latch.h"

#include "base/compat.h"
#include "base/pause_point.h"

#define POLL_INTERVAL_MS 5

/*
 * True if the server's environment asks for pause points.  Other tests are
 * spared a system call for each key.
 */
static bool
is_enabled(void)
{
	static int enabled = -1;

	if (enabled < 0)
		enabled = getenv("USERNAME_BLOOM_PAUSE_POINTS") != NULL;
	return enabled;
}

/*
 * Implements PAUSE_POINT().  The wait leaves the process's latch as it is, and
 * serves interrupts unless the caller holds them off.
 */
void
pause_point_reach(const char *name)
{
	static int stops; /* so that each stop has a file of its own */
	char armed[MAXPGPATH];
	char paused[MAXPGPATH];

	if (!is_enabled())
		return;
	snprintf(armed, sizeof(armed), PG_STAT_TMP_DIR "/%s.armed", name);
	snprintf(paused, sizeof(paused), PG_STAT_TMP_DIR "/%s.paused.%d.%d", name,
			 stops, MyProcPid);
	if (rename(armed, paused) != 0)
		return;

	stops++;
	while (access(paused, F_OK) == 0)
	{
		if (!AmStartupProcess())
			CHECK_FOR_INTERRUPTS();
		else if (INTERRUPTS_CAN_BE_PROCESSED())
			ProcessStartupProcInterrupts();
		(void) WaitLatch(MyLatch, WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
						 POLL_INTERVAL_MS, PG_WAIT_EXTENSION);
	}
}

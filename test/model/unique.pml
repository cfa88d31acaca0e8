/*
 * unique.pml
 *		How src/unique lets one of the writers of a key keep its row, for Spin.
 *
 * Each writer inserts one row, into a partition of its own, and then commits or
 * rolls back.  Each inline is named for the C function that it stands for.  A
 * deadlock shows as an invalid end state.  Replacing the bits is left to
 * protocol.pml, and PostgreSQL's own unique indexes are left out.
 *
 * With FILTER writers set bits, and search where the locator says.  Otherwise
 * they search every partition.
 * With UPDATER the first writer replaces a committed row that has the key.
 * With TWO_KEYS the table has two unique keys, and rows may share either.
 * Defining a WITHOUT_ macro takes a guard out, and Spin must then find a fault.
 */

#ifndef WRITERS
#define WRITERS 3
#endif
#ifdef TWO_KEYS
#define KEYS 2
#else
#define KEYS 1
#endif

/* Sets of writers, of keys and of the filter's words are bit masks. */
#define ONLY(n) (1 << (n))
#define ALL(count) (ONLY(count) - 1)
#define has(set, n) (((set) & ONLY(n)) != 0)
#define NOBODY WRITERS
#define WORDS 2 /* the key has one bit in each */

/* The table.  A row's index entries appear as it is inserted. */
mtype = {ABSENT, RUNNING, COMMITTED, ABORTED};
mtype row[WRITERS] = ABSENT;
byte contested[WRITERS]; /* the keys for which the row has the common value */
#ifdef UPDATER
/* The old row is in the last partition, and writer 0 deletes it. */
bool old_row_is_deleted;
#define old_row_is_live (row[0] != COMMITTED)
#else
#define old_row_is_live false
#endif

/* Heavyweight locks */
byte locked_constraints;
byte waiting[WRITERS]; /* the keys for which the row is marked */

#ifdef FILTER
byte words;	  /* those in which the key's bit is set */
byte located; /* the partitions that the locator names, as others see it */

/* Others may see the locator's bits late, unless a fence comes between. */
#define fence() located = located | ONLY(me)

inline bloom_claim()
{
	for (i : 0 .. WORDS - 1) {
		clear = clear | (ONLY(i) & ~words)
	}
	won = clear != 0;
#ifdef WITHOUT_WHOLE_CLAIM
	won = false;
#endif
	for (i : 0 .. WORDS - 1) {
		if
		:: d_step {
			has(clear, i) ->
			fence();
#ifdef WITHOUT_WHOLE_CLAIM
			won = won || !has(words, i); /* "I set a new bit" */
#else
			won = won && !has(words, i);
#endif
			words = words | ONLY(i)
		}
		:: else
		fi
	}
	clear = 0
}

inline filter_set_bits()
{
	if
	:: located = located | ONLY(me)
	:: skip /* not seen yet */
	fi;
	if
	:: bloom_claim()
	:: for (i : 0 .. WORDS - 1) { /* a writer that may not claim */
		words = words | ONLY(i)
	}
	fi;
#ifndef WITHOUT_FENCE
	fence()
#endif
}
#define is_candidate(n) has(located, n)
#else
#define is_candidate(n) true
#endif

#ifdef WITHOUT_PASSING_OVER
#define writer_is_waiting(n) false
#elif defined(WITHOUT_MARK_FOR_EACH_KEY)
#define writer_is_waiting(n) (waiting[n] != 0)
#else
#define writer_is_waiting(n) has(waiting[n], key)
#endif

inline judge_row(is_decisive)
{
	if
	:: i != me && has(contested[i], key) && is_candidate(i) ->
		if
		:: row[i] == COMMITTED -> has_duplicate = true
		:: row[i] == RUNNING && rival == NOBODY ->
			if
			:: is_decisive && writer_is_waiting(i)
			:: else -> rival = i
			fi
		:: else
		fi
	:: else
	fi
}

/* Other writers go on between one partition and the next. */
inline key_search(is_decisive)
{
	d_step { rival = NOBODY; i = 0 }
	do
	:: d_step { i < WRITERS -> judge_row(is_decisive); i++ }
	:: else -> break
	od;
#ifdef UPDATER
	atomic {
		if
		:: me == 0 || !old_row_is_live
		:: me != 0 && old_row_is_live && old_row_is_deleted && row[0] != ABORTED ->
			rival = 0
		:: else -> has_duplicate = true
		fi
	}
#endif
}

#define is_settled (has_duplicate || rival == NOBODY)
#define has_ended(n) (row[n] == COMMITTED || row[n] == ABORTED)

#ifdef WITHOUT_NAPS
#define naps false
#elif defined(UPDATER)
#define naps (me == 0)
#else
#define naps (key > 0)
#endif

/* Napping has no effect until the rival has ended, or has marked its row. */
inline wait_for_rival()
{
	has_ended(rival) || (naps && has(waiting[rival], key))
}

inline lock_constraint()
{
#ifdef WITHOUT_CONSTRAINT_LOCK
	skip
#else
	d_step {
		!has(locked_constraints, key) ->
		locked_constraints = locked_constraints | ONLY(key)
	}
#endif
}

#define unlock_constraint() locked_constraints = locked_constraints & ~ONLY(key)

inline conflict_exists()
{
	key_search(false);
	if
	:: is_settled
	:: else ->
		do
		:: lock_constraint();
			key_search(true);
			if
			:: is_settled -> break
			:: else
			fi;
			waiting[me] = ALL(KEYS) & ~ALL(key);
			unlock_constraint();
			wait_for_rival();
#ifdef WITHOUT_SECOND_SEARCH
			has_duplicate = row[rival] == COMMITTED;
			lock_constraint();
			break
#endif
		od;
		if
		:: has_duplicate
		:: else -> waiting[me] = 0
		fi;
		unlock_constraint()
	fi
}

inline commit()
{
	duplicate = old_row_is_live && me != 0;
	for (i : 0 .. WRITERS - 1) {
		duplicate = duplicate ||
			(row[i] == COMMITTED && (contested[i] & contested[me]) != 0)
	}
	assert(!duplicate);
	row[me] = COMMITTED
}

active [WRITERS] proctype writer()
{
	byte me = _pid;
	byte key, i, rival, clear;
	bool won, has_duplicate, duplicate;

#ifdef UPDATER
	if
	:: me == 0 -> old_row_is_deleted = true
	:: else
	fi;
#endif
	atomic {
		select (i : 1 .. ALL(KEYS));
		contested[me] = i;
		row[me] = RUNNING;
		i = 0
	}
#ifdef FILTER
	filter_set_bits();
#endif
	do
	:: key < KEYS && !has_duplicate ->
		if
		:: won || !has(contested[me], key)
		:: else -> conflict_exists()
		fi;
		key++
	:: else -> break
	od;

	atomic {
#ifdef FILTER
		fence();
#endif
		if
		:: !has_duplicate -> commit()
		:: row[me] = ABORTED
		fi;
		waiting[me] = 0;
		key = 0; i = 0; rival = 0; won = false; has_duplicate = false
	}
}

/*
 * protocol.pml
 *		How src/shmem publishes, swaps and invalidates one filter, for Spin.
 *
 * Each inline is named for the C function that it stands for.  What runs under
 * the registry's lock is one step; any other access to shared memory is a step
 * of its own.  docs/design.md says what is left out.
 *
 * With PROMOTION it starts as recovery ends, with bits that WAL replay kept.
 * With LOCATOR the bits have a locator, and the keys are those of one partition,
 * which DDL rewrites.  The reader takes no lock on it.
 * Defining a WITHOUT_ macro takes a check out, and Spin must then find a fault.
 */

/* A set of keys is a bit mask.  The filter is taken to have no false positives. */
#define OLD_KEY 1	  /* committed, and in the filter, from the start */
#define WRITTEN_KEY 2 /* inserted by the writer */
#define DDL_KEY 4	  /* inserted while the trigger is disabled */

/* Bits are known by the number of their build, which also stands for its seed. */
#define NONE 0
#ifdef LOCATOR
#define LAST_BUILD 2 /* which keeps the number of states small */
#else
#define LAST_BUILD 3
#endif

typedef Handle
{
	byte copied_at; /* the generation */
	byte current_bits;
	byte next_bits;
	bool journals;
	bool replayed;
	bool locates
};

/* The table */
byte indexed = OLD_KEY;
byte committed = OLD_KEY;
bool writer_has_lock;
bool ddl_has_lock;
bool trigger_fires = true; /* as committed */

/* The registry and the pool */
byte generation = 1;
byte invalidations;
byte current = 1;
byte next = NONE;
bool from_replay; /* lookups do not use such bits */
bool journaling;
byte journal[LAST_BUILD + 1]; /* keys past the export's cursor, by their seed */
byte keys_in[LAST_BUILD + 1]; /* what a probe with the build's seed finds */

#ifdef LOCATOR
bool has_locator = true;		 /* the current bits do; a build always makes one */
byte located_in[LAST_BUILD + 1]; /* the keys for which it names the partition */

/* The partition has two identifiers: from before its rewrite, and after. */
bool rewrite_is_announced;		  /* its cache invalidation has been sent */
bool holds_rewritten[LAST_BUILD + 1]; /* which of them the bits list */
#endif

/*
 * The worst that can happen to released memory happens at once: another build
 * zeroes it, before that build advances the generation.
 */
#ifdef LOCATOR
#define reuse_memory_of(build) keys_in[build] = 0; located_in[build] = 0
#else
#define reuse_memory_of(build) keys_in[build] = 0
#endif

inline release_current()
{
	generation++;
	reuse_memory_of(current);
	current = NONE;
	journaling = false
}

inline registry_invalidate()
{
	d_step { release_current(); invalidations++ }
}

inline registry_read(handle)
{
	d_step
	{
		handle.copied_at = generation;
		handle.current_bits = current;
		handle.next_bits = next;
		handle.journals = journaling;
		handle.replayed = from_replay;
#ifdef LOCATOR
		handle.locates = has_locator
#endif
	}
}

inline filter_refresh(handle)
{
	if
	:: handle.copied_at != generation -> registry_read(handle)
	:: else
	fi
}

/* In memory that has been reused, the bits that are set are not the key's. */
inline add_hash(build, key)
{
	d_step
	{
		if
		:: build != NONE && (build == current || build == next) ->
			keys_in[build] = keys_in[build] | key
		:: else
		fi
	}
#ifdef LOCATOR
	d_step
	{
		if
		:: build != NONE && (build == current && has_locator || build == next) ->
			located_in[build] = located_in[build] | key
		:: else
		fi
	}
#endif
}

/* filter_build.c, and check_under_lock in build/worker.c */
proctype worker()
{
	byte build, noted;

	for (build : 2 .. LAST_BUILD)
	{
		noted = invalidations;

		/* The trigger is checked under a lock that conflicts with DDL's. */
#if defined(WITHOUT_TRIGGER_CHECK)
end:	!ddl_has_lock;
#elif defined(WITHOUT_TRIGGER_LOCK)
end:	trigger_fires && (!ddl_has_lock || from_replay);
#else
end:	trigger_fires && !ddl_has_lock;
#endif

#ifdef LOCATOR
		holds_rewritten[build] = rewrite_is_announced;
#endif

		/* registry_switch_to_trigger, or registry_set_source if the bits are gone */
		d_step
		{
			if
			:: from_replay -> generation++; from_replay = false
			:: else
			fi
		}

		/* registry_reserve, which may need the memory of the current bits */
		if
		:: d_step { release_current() }
		:: skip
		fi;

		/* registry_publish */
		d_step { generation++; next = build }

		/* The scan need only find the entries that are there when it begins. */
		add_hash(build, indexed);

		/* registry_swap, unless the build has failed */
		atomic
		{
			if
#ifdef WITHOUT_SWAP_RECHECK
			:: true ->
#else
			:: noted == invalidations ->
#endif
				release_current();
				current = build;
#ifdef LOCATOR
				has_locator = true;
#endif
				next = NONE
			:: skip
			fi;
			noted = 0
		}

		/* registry_release_reservation */
		d_step
		{
			if
			:: next != NONE -> generation++; reuse_memory_of(next); next = NONE
			:: else
			fi
		}
	}
}

/* An INSERT, with filter_add and filter_set_bits */
proctype writer()
{
	Handle handle;

	registry_read(handle); /* in some earlier statement */
	d_step
	{
		!ddl_has_lock -> writer_has_lock = true;
		indexed = indexed | WRITTEN_KEY
	}
	do
	::	!trigger_fires -> break
	::	trigger_fires ->
#ifndef WITHOUT_WRITER_REFRESH
		filter_refresh(handle);
#endif
		if
		:: handle.current_bits == NONE && handle.next_bits == NONE -> break
		:: else
		fi;
		add_hash(handle.current_bits, WRITTEN_KEY);
		if
		:: handle.journals -> journal[handle.current_bits] = WRITTEN_KEY
		:: else
		fi;
		add_hash(handle.next_bits, WRITTEN_KEY);
#ifdef WITHOUT_WRITER_RECHECK
		break
#else
		if
		:: handle.copied_at == generation -> break
		:: else
		fi
#endif
	od;
	atomic
	{
		committed = committed | WRITTEN_KEY;
		writer_has_lock = false;

		/* States that differ only in the handle are the same from here on. */
		handle.copied_at = 0;
		handle.current_bits = NONE;
		handle.next_bits = NONE;
		handle.journals = false;
		handle.replayed = false;
		handle.locates = false
	}
}

/* One transaction disables the trigger, inserts a row and enables it again. */
proctype trigger_ddl()
{
	d_step { !writer_has_lock && !ddl_has_lock -> ddl_has_lock = true }
	registry_invalidate();
	indexed = indexed | DDL_KEY;
	registry_invalidate();
	d_step
	{
		committed = committed | DDL_KEY;
		trigger_fires = true;
		ddl_has_lock = false
	}
}

/*
 * A transaction that the old primary prepared holds DDL's lock from the start.
 * It leaves the trigger in either state, and no hook runs.
 */
proctype prepared_ddl()
{
	atomic
	{
		if
		:: trigger_fires = true
		:: trigger_fires = false
		fi;
		ddl_has_lock = false
	}
}

#ifdef LOCATOR
/* entry_release_locator, for another filter that needs the memory */
proctype other_build()
{
	d_step
	{
#ifndef WITHOUT_LOCATOR_GENERATION
		generation++;
#endif
		has_locator = false;
		located_in[current] = 0
	}
}

/* ddl/partition_rewrite.c.  The commit is visible before it is announced. */
proctype partition_ddl()
{
	d_step { !writer_has_lock && !ddl_has_lock -> ddl_has_lock = true }
#ifndef WITHOUT_REWRITE_INVALIDATION
	registry_invalidate();
#endif
	indexed = indexed | DDL_KEY;
	committed = committed | DDL_KEY;
	rewrite_is_announced = true;
	ddl_has_lock = false
}

/* filter_locate, for every key that the snapshot sees */
proctype locating_reader()
{
	Handle handle;
	byte snapshot, found;
	bool partition_is_skipped;

	registry_read(handle); /* in some earlier statement */
	snapshot = committed;
	do
	::	filter_refresh(handle);
		if
		:: handle.current_bits == NONE ||
		   holds_rewritten[handle.current_bits] != rewrite_is_announced ->
			break /* the partition is searched */
		:: else
		fi;
		found = keys_in[handle.current_bits];
#ifndef WITHOUT_LOCATOR_RECHECK
		found = (handle.locates -> found & located_in[handle.current_bits] : found);
#endif
		if
		:: handle.copied_at == generation ->
#ifdef WITHOUT_LOCATOR_RECHECK
			found = (handle.locates -> found & located_in[handle.current_bits] : found);
#endif
			partition_is_skipped = ((snapshot & ~found) != 0);
			assert(!partition_is_skipped);
			break
		:: else
		fi
	od
}
#endif

/* filter_ask, for every key that the snapshot sees */
proctype reader()
{
	Handle handle;
	byte snapshot;
	bool taken_name_is_free;

	registry_read(handle); /* in some earlier statement */
	snapshot = committed;
	do
	::	filter_refresh(handle);
		if
		:: handle.current_bits == NONE || handle.replayed -> break /* the index answers */
		:: else
		fi;
		taken_name_is_free = ((snapshot & ~keys_in[handle.current_bits]) != 0);
		if
#ifdef WITHOUT_READER_RECHECK
		:: true ->
#else
		:: handle.copied_at == generation ->
#endif
			assert(!taken_name_is_free);
			break
		:: else
		fi
	od
}

/*
 * filter_export.c: an export, and then a call for the changes since.  A build's
 * number also stands for its journal's epoch.
 */
proctype exporter()
{
	byte build, copy, snapshot;
	bool copy_lacks_name;

	/* registry_start_journal */
end:
	atomic
	{
		current != NONE && !from_replay ->
		generation++;
		journaling = true;
		build = current
	}
	journal[build] = 0;
	copy = keys_in[build];

	snapshot = committed;
	if
	:: current == build ->
		copy_lacks_name = ((snapshot & ~(copy | journal[build])) != 0);
		assert(!copy_lacks_name)
	:: else /* the client must export again */
	fi
}

init
{
	atomic
	{
		keys_in[current] = OLD_KEY;
#ifdef PROMOTION
		from_replay = true;
		if
		:: trigger_fires = true
		:: trigger_fires = false
		fi;
		if
		:: ddl_has_lock = true; run prepared_ddl()
		:: skip
		fi;
#endif
		run worker();
		run writer();

		/* Checking these apart keeps the number of states small. */
#if defined(LOCATOR)
		located_in[current] = OLD_KEY;
		run other_build();
		run partition_ddl();
		run locating_reader()
#elif defined(EXPORT)
		run trigger_ddl();
		run exporter()
#else
		run trigger_ddl();
		run reader()
#endif
	}
}

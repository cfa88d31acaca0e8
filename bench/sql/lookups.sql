-- Races between queries that sort an array of names into taken and free.
-- Each query sits in a PL/pgSQL function of its own, which prepares it.

CREATE FUNCTION bench.taken_among(names text[], answer text[]) RETURNS text[]
RETURN answer;

CREATE FUNCTION bench.taken_among(names text[], answer boolean[]) RETURNS text[]
RETURN ARRAY(SELECT name FROM unnest(names, answer) u(name, taken)
             WHERE taken IS NOT FALSE);

-- The query reads "names", and gives the taken ones or a boolean for each.
CREATE PROCEDURE bench.define(contender text, query text) LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format($define$
        CREATE OR REPLACE FUNCTION bench.%I(
            names text[], OUT seconds float8, OUT pages bigint, OUT taken text[])
        LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan AS $body$
        DECLARE
            first_page bigint := bench.pages_touched();
            start timestamptz := clock_timestamp();
            result record;
        BEGIN
            %s INTO result;
            seconds := bench.seconds_since(start);
            pages := bench.pages_touched() - first_page;
            taken := bench.taken_among(names, result.answer);
        END $body$ $define$, contender, query);
END $$;

CREATE PROCEDURE bench.define_per_row(contender text, condition text)
LANGUAGE plpgsql AS $$
BEGIN
    CALL bench.define(contender, 'SELECT array_agg(name) AS answer
        FROM (SELECT unnest(names) AS name) asked WHERE ' || condition);
END $$;

-- A slash in a contender's name introduces one of its plans.
CREATE PROCEDURE bench.define_contenders(tab regclass, matches text)
LANGUAGE plpgsql AS $$
DECLARE
    exists_row text := format('EXISTS (SELECT FROM %s WHERE %s)', tab, matches);
BEGIN
    CALL bench.define_per_row('filter', 'username_maybe_taken(name)');
    CALL bench.define_per_row('filter by index',
        format('username_maybe_taken(%L, name)', bench.index_of(tab)));
    CALL bench.define_per_row('EXISTS/join', exists_row);
    CALL bench.define_per_row('EXISTS/subplan', exists_row || ' IS TRUE');
    CALL bench.define('filter each',
        'SELECT username_maybe_taken_each(names) AS answer');
    CALL bench.define('= ANY', format(
        'SELECT array_agg(username) AS answer FROM %s WHERE username = ANY (names)', tab));
END $$;

-- Names from all over the index, the free and the taken ones shuffled
CREATE FUNCTION bench.draw(population bigint, seed bigint, count int,
    free_percent int, capitalised boolean, OUT names text[], OUT taken text[])
BEGIN ATOMIC
    SELECT array_agg(name), array_agg(name) FILTER (WHERE is_taken)
    FROM (SELECT CASE WHEN capitalised THEN initcap(name) ELSE name END AS name, is_taken
          FROM (SELECT bench.name(abs(hashint4extended(n, seed)) % population,
                                  n % 100 >= free_percent) AS name,
                       n % 100 >= free_percent AS is_taken
                FROM generate_series(1, count) n
                ORDER BY hashint4extended(-n, seed)) shuffled) spelled;
END;

CREATE FUNCTION bench.same_set(a text[], b text[]) RETURNS boolean
RETURN NOT EXISTS (SELECT FROM unnest(a) x FULL JOIN unnest(b) y ON x = y
                   WHERE x IS NULL OR y IS NULL);

-- One contender's turn, as seconds and pages per name.  Every answer is
-- compared with the truth, outside the timed part.
CREATE FUNCTION bench.turn(contender text, population bigint, seed bigint,
    calls int, per_call int, free_percent int, capitalised boolean,
    OUT seconds float8, OUT pages float8)
LANGUAGE plpgsql AS $$
DECLARE
    asked record;
    result record;
BEGIN
    seconds := 0;
    pages := 0;

    -- Changing the setting discards plans, so a call with no names makes them anew.
    IF contender LIKE 'gate %' THEN
        PERFORM set_config('username_bloom.gate_queries', substring(contender FROM 'on|off'), true);
        EXECUTE format('SELECT bench.%I($1)', contender) USING '{}'::text[];
    END IF;
    FOR nth IN 1..calls LOOP
        asked := bench.draw(population, seed * calls + nth, per_call, free_percent, capitalised);
        EXECUTE format('SELECT * FROM bench.%I($1)', contender) INTO result USING asked.names;
        IF NOT bench.same_set(result.taken, asked.taken) THEN
            RAISE '% gave a wrong answer', contender;
        END IF;
        seconds := seconds + result.seconds / calls / per_call;
        pages := pages + result.pages::float8 / calls / per_call;
    END LOOP;
END $$;

-- Round 0 warms up, and gives all contenders the same names.  After it each
-- turn draws its own, or it would find another's pages in the CPU's cache.
CREATE FUNCTION bench.race(race text, contenders text[], population bigint,
    rounds int, calls int, per_call int, free_percent int,
    capitalised boolean DEFAULT false, evict regclass DEFAULT NULL, seed int DEFAULT 0)
RETURNS SETOF bench.sample LANGUAGE plpgsql AS $$
DECLARE
    contender text;
    result record;
BEGIN
    FOR round IN 0..rounds LOOP
        FOR turn IN 1..cardinality(contenders) LOOP
            contender := contenders[(round + turn) % cardinality(contenders) + 1];
            IF evict IS NOT NULL AND round > 0 THEN
                CALL bench.evict(evict);
            END IF;
            seed := seed + least(round, 1);
            result := bench.turn(contender, population, seed,
                                 calls, per_call, free_percent, capitalised);
            CONTINUE WHEN round = 0;
            RETURN NEXT (race, contender, round, result.seconds);
            RETURN NEXT (race || ' pages', contender, round, result.pages);
        END LOOP;
    END LOOP;
END $$;

-- A new backend takes a page fault for each part of shared memory that it
-- first reads.  This gets most of them over with, for the index and the filter.
CREATE PROCEDURE bench.map_memory(tab regclass) LANGUAGE plpgsql AS $$
DECLARE
    population bigint := (SELECT reltuples FROM pg_class WHERE oid = tab);
BEGIN
    EXECUTE format('SELECT count(*) FROM unnest($1) name
                    WHERE username_bloom.might_contain(%L, name)
                        = EXISTS (SELECT FROM %s WHERE username = name)',
                   bench.index_of(tab), tab)
    USING (bench.draw(population, -1, (population / 600)::int, 100, false)).names;
END $$;

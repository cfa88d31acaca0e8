-- Tables of random tokens, whose type varies.  A token is a digest of one of
-- the benchmark's names, so bench.race knows which ones exist.

CREATE FUNCTION bench.text_token(name text) RETURNS text IMMUTABLE
RETURN md5(name);

CREATE FUNCTION bench.uuid_token(name text) RETURNS uuid IMMUTABLE
RETURN md5(name)::uuid;

CREATE FUNCTION bench.bytea_token(name text) RETURNS bytea IMMUTABLE
RETURN sha256(name::bytea);

CREATE FUNCTION bench.bigint_token(name text) RETURNS bigint IMMUTABLE
RETURN hashtextextended(name, 0);

-- Makes the table tokens_TYPE, unless it exists.
CREATE PROCEDURE bench.load_tokens(type text, population bigint) LANGUAGE plpgsql AS $$
BEGIN
    IF to_regclass('tokens_' || type) IS NULL THEN
        EXECUTE format('CREATE TABLE tokens_%1$s AS
                        SELECT bench.%1$s_token(bench.name(generate_series(0, $1 - 1), true)) AS token',
                       type)
        USING population;
        EXECUTE format('CREATE UNIQUE INDEX tokens_%1$s_key ON tokens_%1$s (token)', type);
    END IF;
END $$;

-- Like bench.define_per_row, for a condition on the token "asked".  The tokens
-- are computed outside the timed part.
CREATE PROCEDURE bench.define_per_token(contender text, type text, condition text)
LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format($define$
        CREATE OR REPLACE FUNCTION bench.%1$I(
            names text[], OUT seconds float8, OUT pages bigint, OUT taken text[])
        LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan AS $body$
        DECLARE
            tokens %2$s[] := ARRAY(SELECT bench.%2$s_token(unnest(names)));
            first_page bigint := bench.pages_touched();
            start timestamptz := clock_timestamp();
            answer %2$s[];
        BEGIN
            SELECT array_agg(asked) INTO answer
            FROM (SELECT unnest(tokens) AS asked) batch WHERE %3$s;
            seconds := bench.seconds_since(start);
            pages := bench.pages_touched() - first_page;
            taken := ARRAY(SELECT name FROM unnest(names, tokens) u(name, token)
                           WHERE token = ANY (answer));
        END $body$ $define$, contender, type, condition);
END $$;

-- bench.turn() sets the gate as these contenders' names say.
CREATE PROCEDURE bench.define_token_contenders(type text) LANGUAGE plpgsql AS $$
DECLARE
    exists_row text := format('EXISTS (SELECT FROM tokens_%s WHERE token = asked)', type);
BEGIN
    CALL bench.define_per_token('gate off: lookup', type,
        format('username_maybe_taken(%L, asked)', 'tokens_' || type || '_key'));
    CALL bench.define_per_token('gate on: EXISTS', type, exists_row);
    CALL bench.define_per_token('gate off: EXISTS', type, exists_row);
END $$;

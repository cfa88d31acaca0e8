ALTER TABLE users ADD UNIQUE (username);
VACUUM ANALYZE users;

\warn Choosing free names to ask about

-- Variations of taken names, in random order, so that they fall all over the
-- index.  The table is temporary to keep its pages out of the shared counts.
SET temp_buffers = '64MB';
SELECT max(id) AS last_id FROM users \gset

CREATE TEMP TABLE free_names AS
SELECT n, name
FROM (SELECT n, 1 + floor(random() * :last_id)::bigint AS id
      FROM generate_series(1, 100000) n) picks
     JOIN users USING (id),
     LATERAL (SELECT left(username, 40) || '_' || n AS name) variation
WHERE NOT EXISTS (SELECT FROM users WHERE username = name)
ORDER BY n;

SELECT username AS taken FROM users WHERE id = 1 \gset

-- The example's table, with as many made-up names as the psql variable "names".

CREATE EXTENSION username_bloom;

CREATE TABLE users (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    username varchar(30) NOT NULL,
    -- Made up by the visitor's page, and never shown: it identifies a retry.
    signup_token uuid
);

-- ada, alex, ..., adabear, ..., ada3, ..., zoewolf2997
INSERT INTO users (username)
SELECT given[n % 40 + 1] || word[n / 40 % 25 + 1]
       || coalesce(nullif(n / 1000 * 3, 0)::text, '')
FROM generate_series(0, :names - 1) AS n,
     string_to_array('ada,alex,alice,amir,ana,ben,bob,chen,chris,dan,eli,emma,'
                     'eva,finn,grace,hana,ivan,jack,jo,john,kai,kim,lea,leo,'
                     'luis,maria,max,mia,nina,noah,omar,pat,priya,raj,sam,'
                     'sara,tom,wei,yuki,zoe', ',') AS given,
     string_to_array(',bear,bee,bird,cat,codes,cooks,dev,draws,fox,games,hikes,'
                     'jazz,moon,otter,owl,panda,plays,reads,runs,sings,sky,'
                     'star,writes,wolf', ',') AS word;

CREATE UNIQUE INDEX users_username_key ON users (lower(username));
CREATE UNIQUE INDEX users_signup_token_key ON users (signup_token)
    WHERE signup_token IS NOT NULL;
ANALYZE users;

SELECT username_bloom.attach('users');
SELECT username_bloom.wait_ready('users', '5 min');

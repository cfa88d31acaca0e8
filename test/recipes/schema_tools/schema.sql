-- The tables that the tools' schemas describe, but for the column users.note
CREATE TABLE users (id int PRIMARY KEY, username text NOT NULL CONSTRAINT users_username_unique UNIQUE);
CREATE TABLE members (id int PRIMARY KEY, username text NOT NULL) PARTITION BY HASH (id);
CREATE TABLE members_0 PARTITION OF members FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE members_1 PARTITION OF members FOR VALUES WITH (MODULUS 2, REMAINDER 1);
CREATE INDEX members_username ON members (username);

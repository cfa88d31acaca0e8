\echo Use "ALTER EXTENSION username_bloom UPDATE TO '1.1.0'" to load this file. \quit

# Behind PgBouncer in transaction mode, each of a client's transactions may meet
# another backend, and each backend other clients.  Nothing depends on which.
use strict;
use warnings;

use IPC::Cmd qw(can_run);
use IPC::Run;
use PostgreSQL::Test::Utils;
use Test::More;
use UsernameBloom::Node;
use UsernameBloom::Pgbench;

plan skip_all => 'pgbouncer is not installed' unless can_run('pgbouncer');

# PgBouncer before 1.21 refuses a client that offers a later protocol.
local $ENV{PGMAXPROTOCOLVERSION} = '3.0';

my $node = UsernameBloom::Node->launch('main', conf => 'log_statement = none');
$node->create_users('users', 1000);
$node->sql(
	'CREATE ROLE outsider; CREATE TABLE visits (client int, backend int)');

# A node that is never started stands for the pooler's socket.
my $pooler = UsernameBloom::Node->new('pooler');
my $settings = $pooler->basedir . '/pgbouncer.ini';
my $users = $pooler->basedir . '/users.txt';

append_to_file($users, sprintf qq{"%s" ""\n},
	$node->sql('SELECT current_user'));
append_to_file($settings, <<"INI");
[databases]
postgres = @{[ $node->connstr ]}
[pgbouncer]
unix_socket_dir = @{[ $pooler->host ]}
listen_port = @{[ $pooler->port ]}
auth_type = trust
auth_file = $users
pool_mode = transaction
default_pool_size = 3
server_round_robin = 1
INI

my $pgbouncer =
  IPC::Run::start([ 'pgbouncer', $settings ], '&>', $pooler->logfile);

END
{
	local $? = $?;
	$pgbouncer->kill_kill if $pgbouncer;
}

$pooler->wait_for_connections;

$pooler->attach('users');
$pooler->answers_exactly('users', 'attach, wait_ready and lookups work');

my $clients = UsernameBloom::Pgbench->start(
	$pooler, <<'SQL',
SELECT gen_random_uuid() AS name \gset
SELECT 1 / (NOT username_maybe_taken(:name))::int;
INSERT INTO users VALUES (:name);
SELECT 1 / username_maybe_taken(:name)::int;
SELECT 1 / (username_maybe_taken_each(ARRAY[:name, '?']) = '{t,f}')::int;
INSERT INTO visits VALUES (:client_id, pg_backend_pid());
SELECT username_bloom.rebuild('users') WHERE :client_id = 0;
SQL
	qw(--client=8 --transactions=50 --protocol=extended));
is($clients->finish, '',
	'a name is free, then taken, whichever backend is asked');
is( $node->sql(
		'SELECT count(DISTINCT backend), count(DISTINCT (client, backend)) > 8
		 FROM visits'),
	'3|t',
	'the clients did move between three backends');

$pooler->wait_ready('users');
$pooler->sql(q{SELECT username_bloom.reset_counters('users')});
$pooler->sql(q{SELECT username_maybe_taken('user1');} x 6);
is($pooler->status('users', 'lookups'),
	6, 'counts do not stay in idle backends');

my (undef, undef, $errors) = $pooler->psql(
	'postgres',
	q{BEGIN; SET LOCAL ROLE outsider; SELECT username_maybe_taken('?'); COMMIT;}
	  x 3,
	on_error_stop => 0);
is(scalar(() = $errors =~ /permission denied/g),
	3, "no client inherits another's privileges");

$pooler->sql(
	q{BEGIN; SET LOCAL username_bloom.enabled = off;
	  SELECT username_maybe_taken('?'); COMMIT;} x 3);
$pooler->answers_exactly('users', "nor another's SET LOCAL");

is($pooler->sql(q{SELECT count(*) FROM username_suggest('user1')}),
	5, 'suggestions work');
is( $pooler->sql(
		q{SELECT substr(chunk, 41, 16) AS cursor
		  FROM username_bloom.export('users') chunk LIMIT 1 \gset
		  INSERT INTO users VALUES ('ada');
		  SELECT reload, length(hashes) FROM username_bloom.changes('users', :'cursor')}
	),
	'f|8',
	"one backend's export goes on in another's feed");

done_testing();

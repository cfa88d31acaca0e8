# Filters, and the local copies that clients keep of them, through a promotion
# and a pg_rewind of the old primary.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;
use UsernameBloom::Replication qw(launch_primary launch_standby);

sub export_cursor
{
	my ($node) = @_;
	return $node->sql(
		q{SELECT substr(chunk, 41, 16)
		  FROM username_bloom.export('users') WITH ORDINALITY e(chunk, n) WHERE n = 1}
	);
}

# Whether to reload, the next cursor, and the distinct hashes
sub changes
{
	my ($node, $cursor) = @_;
	my ($reload, $next, $hashes) = split /\|/,
	  $node->sql("SELECT * FROM username_bloom.changes('users', '$cursor')");
	my %hashes = map { $_ => 1 } ($hashes // '') =~ /[[:xdigit:]]{16}/g;

	return ($reload, $next, sort keys %hashes);
}

my $old = launch_primary('old');
$old->create_users('users', 1000);
$old->attach('users');
my $new = launch_standby('new', $old);
my $follower = launch_standby('follower', $new);
$_->wait_ready('users') for $new, $follower;

my $old_cursor = export_cursor($old);
my $cursor = export_cursor($new);
$old->add_users('users', 1001, 1050);
$old->wait_for_catchup($new);
my ($reload, $next, @hashes) = changes($new, $cursor);
is("$reload " . @hashes, 'f 50', "a standby's feed has each replayed name");

$old->sql(
	q{DELETE FROM users WHERE username = 'user1001';
	  INSERT INTO users VALUES ('user1001')});
$old->wait_for_catchup($new);
($reload, $cursor, my @again) = changes($new, $next);
ok( @again == 1 && grep({ $_ eq $again[0] } @hashes),
	'and from the next cursor, only what came since');
is((changes($new, $old_cursor))[0], 't',
	"another server's cursor means reload");

# The session has used the standby's filter, and stays through the promotion.
my $session = $new->session;
$session->query_safe(
	q{PREPARE ask(text) AS SELECT username_maybe_taken($1); EXECUTE ask('ada')}
);
$old->sql(
	q{BEGIN; INSERT INTO users VALUES ('prepared'); PREPARE TRANSACTION 'p'});
$old->wait_for_catchup($new);
$new->promote;
$new->sql(q{INSERT INTO users VALUES ('ada')});
is($session->query_safe(q{EXECUTE ask('ada')}),
	't', 'the first sign-up after a promotion is found');
$session->quit;

$new->wait_ready('users');
is($new->status('users', 'builds'), 1, 'the filter is kept');
($reload, $next, @hashes) = changes($new, $cursor);
is("$reload " . @hashes,
	'f 2',
	'its feed goes on, with a name from replay and one from the trigger');
is((changes($new, $old_cursor))[0],
	't', "the old primary's cursor means reload");

$new->sql(q{COMMIT PREPARED 'p'});
$cursor = export_cursor($new);
$new->add_users('users', 2001, 2500);
$new->answers_exactly('users', "the promoted server's trigger adds new names");
($reload, $next, @hashes) = changes($new, $cursor);
is("$reload " . @hashes, 'f 500', 'and they reach its change feed');

$new->wait_for_catchup($follower);
$follower->answers_exactly('users',
	'its standby follows onto the new timeline');

# The old primary goes its own way, and saves a filter of that history.
$old->sql(q{ROLLBACK PREPARED 'p'; DELETE FROM users WHERE username < 'user5'});
$old->sql('VACUUM FULL users');
$old->add_users('users', 3001, 3500);
$old->wait_ready('users');
$old_cursor = export_cursor($old);
$old->stop;

$new->sql('CHECKPOINT');
command_ok(
	[
		'pg_rewind', '--no-sync',
		'--target-pgdata=' . $old->data_dir,
		'--source-server=' . $new->connstr('postgres')
	],
	'pg_rewind succeeds');
$old->append_conf('postgresql.conf', 'port = ' . $old->port);
$old->enable_streaming($new);
$old->start;
$new->wait_for_catchup($old);

my @names = (names => q{SELECT 'user' || i FROM generate_series(1, 5000) i});
$old->answers_exactly('users', 'the rewound server is exact at once',
	@names, in_use => undef);
$old->wait_ready('users');
$new->add_users('users', 4001, 4500);
$new->wait_for_catchup($old);
$old->answers_exactly('users', 'and then follows the new primary', @names);
is((changes($old, $old_cursor))[0], 't', 'its old cursor means reload');

done_testing();

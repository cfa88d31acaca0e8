# A subscriber's filters get the keys of the first table sync and of apply.
use strict;
use warnings;

use Test::More;
use UsernameBloom::Node;

my @TABLES = qw(users members);

# The publisher needs neither the library nor the extension.
my $publisher = UsernameBloom::Node->new('publisher');
$publisher->init(allows_streaming => 'logical');
$publisher->append_conf('postgresql.conf',
	"max_prepared_transactions = 1\nlogical_decoding_work_mem = 64kB");
$publisher->start;
$publisher->sql("CREATE TABLE $_ (username text PRIMARY KEY)") for @TABLES;
$publisher->add_users($_, 1, 2000) for @TABLES;
$publisher->sql('CREATE PUBLICATION names FOR ALL TABLES');

my $subscriber = UsernameBloom::Node->launch('subscriber',
	conf =>
	  "max_prepared_transactions = 1\nwal_retrieve_retry_interval = 100ms");
$subscriber->sql(
	'CREATE TABLE users (username text PRIMARY KEY);
	 CREATE TABLE members (LIKE users INCLUDING ALL) PARTITION BY HASH (username);
	 CREATE TABLE even PARTITION OF members FOR VALUES WITH (MODULUS 2, REMAINDER 0);
	 CREATE TABLE odd PARTITION OF members FOR VALUES WITH (MODULUS 2, REMAINDER 1)'
);
$subscriber->attach($_) for @TABLES;

sub publish
{
	my ($sql) = @_;

	$publisher->sql($sql);
	$publisher->wait_for_catchup('names');
	return;
}

sub on_both_tables
{
	my ($sql) = @_;
	return join ';', map { sprintf $sql, $_ } @TABLES;
}

sub subscriber_is_exact
{
	my ($event) = @_;

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	$subscriber->answers_exactly($_, "$_: exact after $event") for @TABLES;
	return;
}

my $connection = $publisher->connstr . ' dbname=postgres';
$subscriber->sql(
	"CREATE SUBSCRIPTION names CONNECTION '$connection'
	 PUBLICATION names WITH (streaming = on, two_phase = on)");
$subscriber->wait_for_subscription_sync($publisher, 'names');
subscriber_is_exact('the table sync');

publish(on_both_tables(q{INSERT INTO %s VALUES ('ada')}));
subscriber_is_exact('an insert');

publish(on_both_tables(q{UPDATE %s SET username = upper(username)}));
subscriber_is_exact('a streamed transaction whose updates move rows');

$subscriber->wait_until(q{SELECT subtwophasestate = 'e' FROM pg_subscription});
publish('BEGIN;'
	  . on_both_tables(q{INSERT INTO %s VALUES ('prepared')})
	  . q{; PREPARE TRANSACTION 'p'});
publish(q{COMMIT PREPARED 'p'});
subscriber_is_exact('a prepared transaction');
is($subscriber->sql('SELECT max(builds) FROM username_bloom.filters'),
	1, 'all of it came through the trigger, with no further build');

publish(on_both_tables(q{TRUNCATE %1$s; INSERT INTO %1$s VALUES ('eve')}));
$subscriber->answers_exactly(
	$_,
	"$_: exact at once after TRUNCATE",
	in_use => undef) for @TABLES;
$subscriber->wait_ready($_) for @TABLES;
subscriber_is_exact('TRUNCATE, with the filter back');

done_testing();

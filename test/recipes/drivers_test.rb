# frozen_string_literal: true

# The queries for plain drivers, through one that sends its parameters untyped.

require 'minitest/autorun'
require 'pg'

DATABASE = PG.connect
DATABASE.exec(<<~SQL)
  CREATE EXTENSION username_bloom;
  CREATE EXTENSION citext;
  CREATE TABLE users (username text UNIQUE);
  CREATE TABLE accounts (realm int, username citext, UNIQUE (realm, username));
  INSERT INTO users VALUES ('ada');
  INSERT INTO accounts VALUES (7, 'Ada');
  SELECT username_bloom.attach('users');
SQL

class DriverRecipe < Minitest::Test
  def test_default_filter_needs_no_cast
    single, batch = queries('default_filter')
    assert_equal 't', answer(single, 'ada')
    assert_equal 'f', answer(single, '{ada,bob}')
    assert_equal '{t,f}', answer(batch, '{ada,bob}')
  end

  def test_casts_leave_the_comparison_to_the_index
    single, batch = queries('with_target')
    assert_equal 't', answer(single, 7, 'ADA')
    assert_equal 'f', answer(single, 8, 'ADA')
    assert_equal '{t,f}', answer(batch, 7, '{ADA,bob}')
  end

  def test_casts_are_needed_with_a_target
    uncast = queries('with_target').first.gsub(/::\w+/, '')
    assert_raises(PG::IndeterminateDatatype) { answer(uncast, 7, 'ADA') }
  end

  private

  def queries(file) = File.readlines("queries/#{file}.sql").grep(/^SELECT/)

  def answer(query, *parameters) = DATABASE.exec_params(query, parameters).getvalue(0, 0)
end

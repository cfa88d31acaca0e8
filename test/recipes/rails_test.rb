# frozen_string_literal: true

# The Rails recipe's lookup, compared with Rails' own query with the gate off,
# and what fixtures and schema dumps do to the filter.

require 'rails_app'
require 'active_record/fixtures'

class RailsLookups < Minitest::Test
  INDEX = 'index_users_on_lower_username'

  def setup
    empty_database
    create_users
    sign_up('Alice')
    AttachUsernameBloom.migrate(:up)
  end

  def test_check_ignores_case
    sign_up("O'Brien")
    assert_exact_with_filter
  end

  def test_the_filter_comes_back_after_fixtures
    File.write('users.yml', "bob:\n  username: Bob\n")
    ActiveRecord::FixtureSet.create_fixtures('.', 'users')
    assert Username.taken?('bob')
    assert_exact
    assert_exact_with_filter
  end

  def test_structure_sql_keeps_the_filter
    ActiveRecord::Tasks::DatabaseTasks.structure_dump(DATABASE, 'structure.sql')
    empty_database
    ActiveRecord::Tasks::DatabaseTasks.structure_load(DATABASE, 'structure.sql')
    sign_up('Bob')
    assert_exact_with_filter
  end

  def test_schema_rb_loses_the_filter_but_not_the_answers
    File.open('schema.rb', 'w') { |file| ActiveRecord::SchemaDumper.dump(User.connection, file) }
    empty_database
    load 'schema.rb'
    sign_up('Bob')
    assert_equal 0, value_of('SELECT count(*) FROM username_bloom.filters')
    assert_exact
  end

  private

  def sign_up(name) = User.create!(username: name, email: "#{name}@example.com")

  def status(column) = value_of("SELECT #{column} FROM username_bloom.filters WHERE index_name = '#{INDEX}'::regclass")

  def empty_database
    User.connection.execute('DROP SCHEMA public CASCADE; CREATE SCHEMA public')
  end

  def assert_exact
    ['Alice', 'ALICE', 'bob', "o'brien", 'carol', '?', ''].each do |name|
      assert_equal User.exists?(['lower(username) = lower(?)', name]), Username.taken?(name), name
    end
  end

  def assert_exact_with_filter
    assert value_of("SELECT username_bloom.wait_ready('#{INDEX}')")
    before = status('definitely_free')
    assert_exact
    assert_operator status('definitely_free'), :>, before
  end
end

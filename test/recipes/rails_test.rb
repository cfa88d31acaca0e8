# frozen_string_literal: true

# The Rails recipe, on Active Record alone.

require 'active_record'
require 'active_record/fixtures'
require 'minitest/autorun'

DATABASE = { 'adapter' => 'postgresql', 'database' => ENV.fetch('PGDATABASE') }.freeze
ActiveRecord::Base.establish_connection(DATABASE)
ActiveRecord::Migration.verbose = false

class ApplicationRecord < ActiveRecord::Base
  self.abstract_class = true
end

require 'app/models/user'
Dir['db/migrate/*.rb'].each { |migration| require migration }

class RailsRecipe < Minitest::Test
  def setup
    empty_database
    User.connection.create_table(:users) { |table| table.string :username }
    User.create!(username: 'Alice')
    AttachUsernameBloom.migrate(:up)
  end

  def test_check_ignores_case
    User.create!(username: "O'Brien")
    assert_exact_with_filter
  end

  def test_migration_reverses
    AttachUsernameBloom.migrate(:down)
    refute User.connection.extension_enabled?('username_bloom')
    assert User.create!(username: 'alice')
  end

  def test_fixtures_bypass_the_filter_until_it_is_attached_again
    File.write('users.yml', "bob:\n  username: Bob\n")
    ActiveRecord::FixtureSet.create_fixtures('.', 'users')
    assert User.username_taken?('bob')
    assert_exact
    assert_equal 'bypassed', value_of('SELECT state FROM username_bloom.filters')
    User.connection.execute("SELECT username_bloom.attach('users')")
    assert_exact_with_filter
  end

  def test_structure_sql_keeps_the_filter
    ActiveRecord::Tasks::DatabaseTasks.structure_dump(DATABASE, 'structure.sql')
    empty_database
    ActiveRecord::Tasks::DatabaseTasks.structure_load(DATABASE, 'structure.sql')
    User.create!(username: 'Bob')
    assert_exact_with_filter
  end

  def test_schema_rb_loses_the_filter_but_not_the_answers
    File.open('schema.rb', 'w') { |file| ActiveRecord::SchemaDumper.dump(User.connection, file) }
    empty_database
    load 'schema.rb'
    User.create!(username: 'Bob')
    assert_equal 0, value_of('SELECT count(*) FROM username_bloom.filters')
    assert_exact
  end

  private

  def value_of(query) = User.connection.select_value(query)

  def empty_database
    User.connection.execute('DROP SCHEMA public CASCADE; CREATE SCHEMA public')
  end

  def assert_exact
    ['Alice', 'ALICE', 'bob', "o'brien", 'carol', '?', ''].each do |name|
      assert_equal User.exists?(['lower(username) = lower(?)', name]), User.username_taken?(name), name
    end
  end

  def assert_exact_with_filter
    assert value_of("SELECT username_bloom.wait_ready('users')")
    before = value_of('SELECT definitely_free FROM username_bloom.filters')
    assert_exact
    assert_operator value_of('SELECT definitely_free FROM username_bloom.filters'), :>, before
  end
end

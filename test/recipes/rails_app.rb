# frozen_string_literal: true

# The Rails recipe's application, on Active Record alone.

require 'active_record'
require 'minitest/autorun'

DATABASE = { 'adapter' => 'postgresql', 'database' => ENV.fetch('PGDATABASE') }.freeze
ActiveRecord::Base.establish_connection(DATABASE)
ActiveRecord::Migration.verbose = false

class ApplicationRecord < ActiveRecord::Base
  self.abstract_class = true
end

Dir['app/models/*.rb'].each { |model| require model }
Dir['db/migrate/*.rb'].each { |migration| require migration }

def value_of(query) = User.connection.select_value(query)

# The table as it is before the recipe's migration
def create_users
  User.connection.create_table(:users) do |table|
    table.string :username
    table.string :email, index: { unique: true }
    table.index 'lower(username)', unique: true, name: 'index_users_on_lower_username'
  end
end

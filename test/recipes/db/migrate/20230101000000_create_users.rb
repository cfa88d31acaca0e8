# frozen_string_literal: true

# The table as it is before the recipe's migration
class CreateUsers < ActiveRecord::Migration[6.1]
  def change
    create_table :users do |table|
      table.string :username
      table.string :email, index: { unique: true }
      table.index 'lower(username)', unique: true, name: 'index_users_on_lower_username'
    end
  end
end

<% 20.times do |n| %>
member<%= n %>:
  username: member<%= n %>
<% end %>

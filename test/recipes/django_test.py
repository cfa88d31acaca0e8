"""The Django recipe's lookups, compared with Django's own queries with the gate off."""

import copy
import unittest

from django_project import value_of  # isort: split

from accounts.usernames import INDEX, is_taken, suggestions
from django.contrib.auth.models import User
from django.core.management import call_command
from django.db import connection

FILTER = f"FROM username_bloom.filters WHERE index_name = '{INDEX}'::regclass"


class DjangoLookups(unittest.TestCase):
    def setUp(self) -> None:
        call_command("migrate", verbosity=0)
        call_command("flush", interactive=False, verbosity=0)
        User.objects.create_user("Alice")
        User.objects.bulk_create([User(username="ALICE1"), User(username="o'brien")])

    def assert_exact_with_filter(self) -> None:
        self.assertTrue(value_of(f"SELECT username_bloom.wait_ready('{INDEX}')"))
        value_of(f"SELECT username_bloom.reset_counters('{INDEX}')")
        for name in ["Alice", "alice", "alice1", "O'Brien", "alice2", "bob", "%", ""]:
            self.assertEqual(
                is_taken(name), User.objects.filter(username__iexact=name).exists(), name
            )
        self.assertTrue(value_of(f"SELECT definitely_free > 0 {FILTER}"))

    def test_check_agrees_with_iexact(self) -> None:
        self.assert_exact_with_filter()

    def test_check_normalises_as_django_does(self) -> None:
        self.assertTrue(is_taken("\N{FULLWIDTH LATIN CAPITAL LETTER A}lice"))

    def test_suggestions_are_free_in_any_case(self) -> None:
        names = suggestions("alice")
        self.assertEqual(len(names), 5)
        for name in names:
            self.assertFalse(User.objects.filter(username__iexact=name).exists(), name)

    def test_filter_survives_a_wider_column(self) -> None:
        field = User._meta.get_field("username")
        wider = copy.copy(field)
        wider.max_length = 200
        with connection.schema_editor() as editor:
            User.objects.create_user("Bob")
            editor.alter_field(User, field, wider)
        self.assert_exact_with_filter()

    def test_migration_reverses_and_runs_on_existing_users(self) -> None:
        call_command("migrate", "accounts", "zero", verbosity=0)
        self.assertEqual(value_of("SELECT count(*) FROM username_bloom.filters"), 0)
        User.objects.create_user("Bob")
        call_command("migrate", verbosity=0)
        self.assert_exact_with_filter()


unittest.main()

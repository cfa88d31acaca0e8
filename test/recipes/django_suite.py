"""An application's own tests, which "manage.py test" runs in test databases."""

import os

from django.contrib.auth.models import User
from django.test import TestCase, TransactionTestCase
from django_project import value_of


class SignUp:
    fixtures = ["fixtures/users.json"]

    def test_sign_up(self) -> None:
        self.assertEqual(
            value_of("SELECT count(*) FROM pg_trigger WHERE tgname LIKE 'username_bloom%'"),
            3 if os.environ["GATED"] == "yes" else 0,
        )
        self.assertTrue(User.objects.filter(username="bob").exists())
        self.assertFalse(User.objects.filter(username="ada").exists())
        User.objects.create_user("ada")
        self.assertTrue(User.objects.filter(username="ada").exists())


class RolledBack(SignUp, TestCase):
    pass


class Flushed(SignUp, TransactionTestCase):
    pass

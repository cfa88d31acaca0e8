"""django-allauth's own sign-up view, before and after the recipe's migrations."""

import os
import unittest

import django
from django.conf import settings
from django.core.management import call_command
from django.db import connection, transaction
from django.test import Client

settings.configure(
    INSTALLED_APPS=[
        *(f"django.contrib.{app}" for app in ["contenttypes", "auth", "sessions", "sites"]),
        *["allauth", "allauth.account", "allauth.socialaccount", "accounts", "addresses"],
    ],
    DATABASES={
        "default": {"ENGINE": "django.db.backends.postgresql", "NAME": os.environ["PGDATABASE"]}
    },
    MIDDLEWARE=[
        "django.contrib.sessions.middleware.SessionMiddleware",
        "django.contrib.auth.middleware.AuthenticationMiddleware",
        "django.contrib.messages.middleware.MessageMiddleware",
    ],
    TEMPLATES=[{"BACKEND": "django.template.backends.django.DjangoTemplates", "APP_DIRS": True}],
    ROOT_URLCONF="allauth.urls",
    ALLOWED_HOSTS=["testserver"],
    SECRET_KEY="test",
    SITE_ID=1,
    ACCOUNT_EMAIL_VERIFICATION="none",
    EMAIL_BACKEND="django.core.mail.backends.locmem.EmailBackend",
)
django.setup()

SCANS = """SELECT relname, seq_scan FROM pg_stat_xact_user_tables
           WHERE relname IN ('auth_user', 'account_emailaddress')"""
RULED_OUT = """SELECT index_name::text, definitely_free FROM username_bloom.filters
               WHERE index_name::text LIKE '%upper'"""


def rows(query: str) -> list[tuple]:
    with connection.cursor() as cursor:
        cursor.execute(query)
        return cursor.fetchall() if cursor.description else []


def migrate(*target: str) -> None:
    call_command("migrate", *target, verbosity=0)
    rows("ANALYZE")


def sign_up(username: str, email: str):
    password = "a long password"
    form = {"username": username, "email": email, "password1": password, "password2": password}
    return Client().post("/signup/", form)


class AllauthSignUp(unittest.TestCase):
    def scanned_by_sign_up(self, name: str) -> set[str]:
        with transaction.atomic():
            before = set(rows(SCANS))
            self.assertEqual(sign_up(name, f"{name}@example.com").status_code, 302)
            return {table for table, _ in set(rows(SCANS)) - before}

    def test_sign_up_scans_no_table(self) -> None:
        for app in ["auth", "sessions", "sites", "account", "socialaccount"]:
            migrate(app)
        rows(
            """INSERT INTO auth_user (username, email, password, first_name, last_name,
                                      is_superuser, is_staff, is_active, date_joined)
               SELECT 'User' || n, 'User' || n || '@example.com', '', '', '',
                      false, false, true, now()
               FROM generate_series(1, 5000) n;
               INSERT INTO account_emailaddress (user_id, email, verified, "primary")
               SELECT id, email, true, true FROM auth_user"""
        )
        migrate("accounts", "0001")
        self.assertEqual(self.scanned_by_sign_up("ada"), {"auth_user", "account_emailaddress"})
        migrate("accounts")
        self.assertEqual(self.scanned_by_sign_up("grace"), {"account_emailaddress"})

        migrate()
        ready = rows("SELECT username_bloom.wait_ready(index_name) FROM username_bloom.filters")
        self.assertEqual(ready, [(True,)] * 4)
        before = set(rows(RULED_OUT))
        self.assertEqual(self.scanned_by_sign_up("linus"), set())
        self.assertEqual(len(set(rows(RULED_OUT)) - before), 3, "each filter answers")

        refused = sign_up("LINUS", "LINUS@example.com")
        self.assertCountEqual(refused.context_data["form"].errors, ["username", "email"])


unittest.main()

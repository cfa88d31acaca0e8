"""What docs/recipes.md adds to the Django recipe for django-allauth."""

from accounts.filters import ignore_case
from django.db import migrations


class Migration(migrations.Migration):
    atomic = False

    dependencies = [("account", "0002_email_max_length"), ("accounts", "0002_ignore_case")]

    operations = ignore_case("account_emailaddress", "email")

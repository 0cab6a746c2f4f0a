"""A Django site with a database in memory."""

import django
from django.conf import settings
from django.core.wsgi import get_wsgi_application

settings.configure(
    ROOT_URLCONF="shop.views",
    INSTALLED_APPS=["shop"],
    ALLOWED_HOSTS=["*"],
    DATABASES={
        "default": {
            "ENGINE": "django.db.backends.sqlite3",
            "NAME": ":memory:",
            "CONN_MAX_AGE": None,
        }
    },
)
django.setup()

from shop.models import fill  # noqa: E402 (models need the settings)

fill()
application = get_wsgi_application()

import atexit
import os
import shutil
import tempfile

for name in [name for name in os.environ if name.startswith("EVALPLATFORM_")]:
    del os.environ[name]
os.environ["EVALPLATFORM_HOME"] = tempfile.mkdtemp(prefix="evalplatform-test-")
atexit.register(shutil.rmtree, os.environ["EVALPLATFORM_HOME"], ignore_errors=True)

from evalplatform.settings import *  # noqa: E402, F403
from evalplatform.settings import DATA_DIR, DATABASES  # noqa: E402

if "sqlite" in DATABASES["default"]["ENGINE"]:
    # A file, because locking and WAL are part of what is tested.
    DATABASES["default"]["TEST"] = {"NAME": str(DATA_DIR / "test.sqlite3")}
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]

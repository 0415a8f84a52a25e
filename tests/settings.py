import atexit
import gc
import os
import shutil
import tempfile

# As the command does.
gc.set_threshold(50_000)

for name in [name for name in os.environ if name.startswith("EVALPLATFORM_")]:
    del os.environ[name]
os.environ["EVALPLATFORM_HOME"] = tempfile.mkdtemp(prefix="evalplatform-test-")
atexit.register(shutil.rmtree, os.environ["EVALPLATFORM_HOME"], ignore_errors=True)

from evalplatform.settings import *  # noqa: E402, F403
from evalplatform.settings import DATA_DIR, DATABASES  # noqa: E402

if "sqlite" in DATABASES["default"]["ENGINE"]:
    # A file, because locking and WAL are part of what is tested.
    DATABASES["default"]["TEST"] = {"NAME": str(DATA_DIR / "test.sqlite3")}
    # No test cuts the power. The servers that tests start keep the real setting.
    DATABASES["default"]["OPTIONS"]["init_command"] += "; PRAGMA synchronous=OFF"
# As in a worker, whose code the tests run. Connecting for each trip would cost more than the queries.
DATABASES["default"]["CONN_MAX_AGE"] = None
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]

"""A clock that keeps running when a conftest freezes time.

This is imported with the plugin, before any conftest. freezegun then replaces every module-level
name for ``time.monotonic``, but it does not look inside a partial.
"""

import time
from functools import partial

monotonic = partial(time.monotonic)

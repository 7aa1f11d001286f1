"""Puts the package that was built on the path, before any test imports it."""

import capi  # noqa: F401

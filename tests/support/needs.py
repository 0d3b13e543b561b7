"""Tests that need an absent program skip with the reason, but fail in CI."""

import os
import shutil

import pytest


def unavailable(reason):
    if os.environ.get("CI") == "true":
        pytest.fail(f"{reason}, and CI must run every test")
    pytest.skip(reason)


def program(name):
    return shutil.which(name) or unavailable(f"{name} is not installed")

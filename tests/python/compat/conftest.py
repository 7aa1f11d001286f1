"""The fixtures of the drop-ins' tests."""

import pytest
from ascendcl import call


@pytest.fixture(scope="module")
def acl_device():
    call("aclrtSetDevice", 0)
    yield
    call("aclrtResetDevice", 0)

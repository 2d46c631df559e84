"""Which scheduler addresses are accepted. Nothing is connected to."""

import pytest

from frontier.cluster.address import find_problem


@pytest.mark.parametrize("address", ["127.0.0.1:8786", "tcp://localhost:1", "tcp://[::1]:1", "tls://example.com:8786"])
def test_loopback_and_tls_are_accepted(address):
    assert find_problem(address, "") is None


@pytest.mark.parametrize("address", ["tcp://192.0.2.1:8786", "example.com:8786", "127.0.0.1.example.com:1"])
def test_anything_else_needs_tls(address):
    assert find_problem(address, "").code == "unencrypted-cluster"


@pytest.mark.parametrize("address", ["scheduler", "ws://localhost:1", "tls://host:port", "tcp://[:1", "tls://:1"])
def test_what_is_no_address_is_told_the_form(address):
    problem = find_problem(address, "")
    assert problem.code == "bad-cluster-address" and "tls://HOST:PORT" in problem.remedy

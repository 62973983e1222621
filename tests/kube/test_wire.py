"""A reply's body is read to its end, however it is packed."""

import gzip
import math
from io import BytesIO

import pytest
import urllib3

from sweeper.kube.wire import _PART, _body


@pytest.mark.parametrize("size", [1, _PART - 1, _PART, _PART + 1, 3 * _PART])
def test_a_compressed_reply_that_arrives_at_once_is_unpacked_whole(size):
    packed = gzip.compress(body := b"x" * size)
    headers = {"Content-Encoding": "gzip", "Content-Length": str(len(packed))}
    response = urllib3.HTTPResponse(BytesIO(packed), headers, 200, preload_content=False)
    assert _body(response, math.inf, math.inf) == body

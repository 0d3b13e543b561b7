"""What every `BlobStore` must do."""

import io
import random

import pytest

from skillkit_registry.blobs.disk import DiskBlobStore

DIGEST = "sha256:" + "ab" * 32


@pytest.fixture(params=[DiskBlobStore])
def store(request, tmp_path):
    return request.param(tmp_path / "blobs")


def read(store):
    return b"".join(store.get(DIGEST).chunks)


def test_a_blob_comes_back_in_pieces(store):
    content = random.Random(0).randbytes(3_000_000)
    store.put(DIGEST, io.BytesIO(content))

    blob = store.get(DIGEST)
    chunks = list(blob.chunks)
    assert (blob.size, b"".join(chunks)) == (len(content), content)
    assert len(chunks) > 1


def test_an_unknown_digest_has_no_blob(store):
    assert store.get(DIGEST) is None


def test_putting_again_replaces_the_blob_but_not_under_a_reader(store):
    store.put(DIGEST, io.BytesIO(b"first"))
    reading = store.get(DIGEST)
    store.put(DIGEST, io.BytesIO(b"second"))

    assert (b"".join(reading.chunks), read(store)) == (b"first", b"second")


def test_a_failed_put_changes_nothing(store):
    class Failing(io.BytesIO):
        def read(self, size=-1):
            if self.tell():
                raise OSError("lost")
            return super().read(size)

    store.put(DIGEST, io.BytesIO(b"whole"))
    with pytest.raises(OSError, match="lost"):
        store.put(DIGEST, Failing(b"half"))
    assert read(store) == b"whole"


def test_a_key_must_be_a_digest(store):
    with pytest.raises(ValueError, match="not a digest"):
        store.get("sha256:../../other")

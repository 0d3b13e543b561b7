"""What every `BlobStore` must do."""

import io
import os
import random
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from skillkit_registry.blobs.disk import DiskBlobStore
from skillkit_registry.blobs.s3 import S3BlobStore

DIGEST = "sha256:" + "ab" * 32
OTHER = "sha256:" + "cd" * 32


@pytest.fixture
def store_named(backend, request, tmp_path, monkeypatch):
    """Gives stores side by side, in one folder or bucket."""
    if backend == "sqlite":
        return lambda name: DiskBlobStore(tmp_path / name)
    s3 = request.getfixturevalue("s3")
    monkeypatch.setenv("AWS_ENDPOINT_URL", s3.endpoint)
    bucket = s3.new_bucket()
    return lambda name: S3BlobStore(f"{bucket}/{name}")


@pytest.fixture
def store(store_named):
    return store_named("blobs")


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
    store.check()
    store.delete(DIGEST)
    assert (store.get(DIGEST), store.info(DIGEST), list(store.list())) == (None, None, [])


def test_putting_again_keeps_the_bytes_and_refreshes_the_time(store):
    store.put(DIGEST, io.BytesIO(b"first"))
    [before] = store.list()
    time.sleep(0.05)
    store.put(DIGEST, io.BytesIO(b"second"))

    [after] = store.list()
    assert read(store) == b"first"
    assert after.modified > before.modified
    assert store.info(DIGEST).modified == pytest.approx(after.modified, abs=1)


def test_writers_that_race_all_read_the_same_bytes(store):
    def put_and_read(number):
        store.put(DIGEST, io.BytesIO(bytes([number]) * 200_000))
        return read(store)

    with ThreadPoolExecutor(8) as pool:
        assert len(set(pool.map(put_and_read, range(8)))) == 1


def test_a_failed_put_leaves_nothing(store):
    class Failing(io.BytesIO):
        def read(self, size=-1):
            if self.tell():
                raise OSError("lost")
            return super().read(2)

    with pytest.raises(OSError, match="lost"):
        store.put(DIGEST, Failing(b"half"))
    assert store.get(DIGEST) is None


def test_a_store_lists_and_deletes_only_its_own_blobs(store, store_named):
    neighbour = store_named("blobs-too")
    neighbour.put(DIGEST, io.BytesIO(b"theirs"))
    store.put(DIGEST, io.BytesIO(b"one"))
    store.put(OTHER, io.BytesIO(b"other"))
    assert sorted((blob.digest, blob.size) for blob in store.list()) == [(DIGEST, 3), (OTHER, 5)]

    store.delete(DIGEST)
    assert [blob.digest for blob in store.list()] == [OTHER]
    assert read(neighbour) == b"theirs"


def test_a_key_must_be_a_digest(store):
    with pytest.raises(ValueError, match="not a digest"):
        store.get("sha256:../../other")


def test_the_draft_of_a_killed_server_is_removed_once_it_is_old(tmp_path):
    drafts = tmp_path / "drafts"
    drafts.mkdir()
    (drafts / "in-use").touch()
    (drafts / "abandoned").touch()
    os.utime(drafts / "abandoned", (0, 0))

    DiskBlobStore(tmp_path).put(DIGEST, io.BytesIO(b"new"))
    assert [draft.name for draft in drafts.iterdir()] == ["in-use"]

"""Builds responses with an ETag, so that a client need not receive the same content twice."""

import hashlib
from urllib.parse import quote

from fastapi import Request, Response
from fastapi.responses import StreamingResponse
from pydantic import BaseModel

from skillkit import wire
from skillkit.bundle.names import ascii_name
from skillkit.wire.usage import Download
from skillkit_registry.access import Caller
from skillkit_registry.archives import lost_files_error
from skillkit_registry.blobs import BlobStore
from skillkit_registry.registry import Registry
from skillkit_registry.store import lifecycle

# Streaming costs a trip to a thread for every chunk, which a small skill can do without.
STREAMED_FROM_BYTES = 256 * 1024


def download(
    request: Request,
    registry: Registry,
    caller: Caller,
    version: wire.Version,
    *,
    inspect: bool = False,
    way: Download = "api",
) -> Response:
    """Return a version's zip. With `inspect`, a reviewer also gets one that is not served."""
    if inspect:
        lifecycle.require_inspectable(caller, version)
    else:
        version.require_served()
    stem = f"{version.name}-{version.version}"
    if reply := zip_reply(request, registry.blobs, version.digest, stem):
        registry.usage.note(caller, version, way)  # A 304 too: the caller has the files.
        return reply
    raise lost_files_error(version)


def zip_reply(request: Request, blobs: BlobStore, digest: str, stem: str) -> Response | None:
    """Return a blob as a download, or None if it is lost. The caller must check access."""
    headers = cache_headers(digest)
    if is_cached(request, headers["etag"]):
        return Response(status_code=304, headers=headers)
    if (blob := blobs.get(digest)) is None:
        return None
    headers["content-length"] = str(blob.size)
    headers["content-disposition"] = zip_disposition(stem)
    if blob.size < STREAMED_FROM_BYTES:
        return Response(b"".join(blob.chunks), headers=headers, media_type="application/zip")
    return StreamingResponse(blob.chunks, headers=headers, media_type="application/zip")


def zip_disposition(stem: str) -> str:
    """Return the `Content-Disposition` of a zip. A header can hold only ASCII."""
    plain = f'attachment; filename="{ascii_name(stem)}.zip"'
    return plain if stem.isascii() else f"{plain}; filename*=UTF-8''{quote(stem)}.zip"


def etag_response(request: Request, reply: BaseModel) -> Response:
    body = reply.model_dump_json().encode()
    headers = cache_headers(hashlib.sha256(body).hexdigest()[:32])
    if is_cached(request, headers["etag"]):
        return Response(status_code=304, headers=headers)
    return Response(body, headers=headers, media_type="application/json")


def cache_headers(tag: str) -> dict[str, str]:
    # A cache must ask every time, or it would outlast a quarantine or a revoked token.
    return {"etag": f'"{tag}"', "cache-control": "private, no-cache"}


def is_cached(request: Request, etag: str) -> bool:
    if not (held := request.headers.get("if-none-match")):
        return False
    return any(each.strip().removeprefix("W/") in (etag, "*") for each in held.split(","))

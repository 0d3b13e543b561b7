"""The style sheet and the icon. They are served even when the database is not."""

from importlib.resources import files

from fastapi import APIRouter, HTTPException, Response

_TYPES = {"style.css": "text/css", "icon.svg": "image/svg+xml"}

router = APIRouter()


@router.get("/ui/static/{name}")
def asset(name: str) -> Response:
    if name not in _TYPES:
        raise HTTPException(404)
    content = (files("skillkit_registry.web") / "static" / name).read_bytes()
    return Response(content, media_type=_TYPES[name], headers={"cache-control": "max-age=600"})

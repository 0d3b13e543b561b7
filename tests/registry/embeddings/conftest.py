from contextlib import ExitStack

import pytest
from sqlalchemy import select

from skillkit_registry.access import OPERATOR
from skillkit_registry.embeddings.model import EmbeddingSettings
from skillkit_registry.registry import Settings
from skillkit_registry.store.schema import skills
from tests.registry.uploads import publish, skill_zip
from tests.support.embeddings import EmbeddingsEndpoint


class Replica:
    """A registry in this process, whose index moves only when a test says so."""

    def __init__(self, registry):
        self.database, self.index = registry.database, registry.embeddings

    def nearest(self, text, caller=OPERATOR, *, limit=10, **options):
        """The cosine of each result by name, best first."""
        vector = self.index.embed_query(text)
        with self.database.read() as connection:
            found = self.index.nearest(connection, caller, vector, limit=limit, **options)
            names = dict(connection.execute(select(skills.c.pk, skills.c.name)).all())
        return {names[pk]: cosine for pk, cosine in found}

    def best(self, text):
        self.index.catch_up()
        return next(iter(self.nearest(text)))


@pytest.fixture
def model():
    with EmbeddingsEndpoint() as endpoint:
        yield endpoint


@pytest.fixture
def replica(registry, model):
    """Opens a `Replica` of the shared registry, whose own server has embeddings off."""
    with ExitStack() as stack:

        def open_replica(name="words", url=model.url, storage=registry.storage):
            settings = Settings(embeddings=EmbeddingSettings(name, url))
            return Replica(stack.enter_context(storage.open(settings=settings)))

        yield open_replica


@pytest.fixture
def add(api):
    return lambda name, description, **form: publish(
        api, skill_zip(name, description=description, body=""), **form
    )

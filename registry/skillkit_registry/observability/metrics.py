"""Prometheus metrics. Labels come from our own code, so they are few and name nothing private."""

from collections.abc import Callable
from functools import cache
from http import HTTPMethod

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from skillkit_registry.embeddings.index import IndexStatus

_METHODS = frozenset(HTTPMethod)
_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60)


class Metrics:
    def __init__(self) -> None:
        self.collectors = CollectorRegistry()
        ProcessCollector(registry=self.collectors)
        self.in_flight = Gauge(
            "skillkit_http_requests_in_flight",
            "Requests that are being answered.",
            registry=self.collectors,
        )
        self.storage_up = Gauge(
            "skillkit_storage_up",
            "Whether a store answered the last readiness probe.",
            ["store"],
            registry=self.collectors,
        )
        self._requests = Counter(
            "skillkit_http_requests",
            "Requests answered.",
            ["method", "route", "status"],
            registry=self.collectors,
        )
        self._seconds = Histogram(
            "skillkit_http_request_duration_seconds",
            "Time from a request's headers to the last byte of its reply.",
            ["method", "route"],
            buckets=_SECONDS,
            registry=self.collectors,
        )
        self._series = cache(self._find_series)  # `labels` costs more than counting does.

    def watch_embeddings(self, status: Callable[[], IndexStatus]) -> None:
        Gauge(
            "skillkit_embeddings_up",
            "Whether searches use meaning as well as words.",
            registry=self.collectors,
        ).set_function(lambda: status().searching)
        skills = Gauge(
            "skillkit_embeddings_skills",
            "Skills that have a vector, wait for one, or were refused by the model.",
            ["state"],
            registry=self.collectors,
        )
        skills.labels("indexed").set_function(lambda: status().indexed)
        skills.labels("waiting").set_function(lambda: status().waiting)
        skills.labels("refused").set_function(lambda: status().refused)

    def count(self, method: str, route: str, status: int, seconds: float) -> None:
        requests, durations = self._series(method if method in _METHODS else "other", route, status)
        requests.inc()
        durations.observe(seconds)

    def _find_series(self, method: str, route: str, status: int) -> tuple[Counter, Histogram]:
        return self._requests.labels(method, route, status), self._seconds.labels(method, route)

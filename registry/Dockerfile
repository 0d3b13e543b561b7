# Build from the repository's root: docker build -f registry/Dockerfile -t skillkit-registry .
FROM python:3.11-slim AS build
WORKDIR /source
COPY pyproject.toml constraints.txt README.md ./
COPY example-skills example-skills
COPY skillkit skillkit
COPY registry/skillkit_registry registry/skillkit_registry
RUN python -m venv /opt/skillkit \
    && /opt/skillkit/bin/pip install --no-cache-dir --constraint constraints.txt \
        '.[embeddings,postgres,s3]'

FROM python:3.11-slim
RUN apt-get update && apt-get install --yes --no-install-recommends git \
    && rm -rf /var/lib/apt/lists/*
RUN useradd --uid 10001 --create-home skillkit && install -d -o skillkit -m 700 /data
COPY --from=build /opt/skillkit /opt/skillkit
ENV PATH=/opt/skillkit/bin:$PATH SKILLKIT_DATA=/data SKILLKIT_LOGIN=false HF_HOME=/data/models
USER 10001
VOLUME /data
EXPOSE 8765
HEALTHCHECK --interval=10s --start-period=30s \
    CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8765); c.request('GET', '/readyz'); exit(c.getresponse().status != 200)"]
ENTRYPOINT ["skillkit"]
CMD ["serve", "--host", "0.0.0.0"]

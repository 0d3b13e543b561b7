# Two replicas behind a proxy, on PostgreSQL and your S3 bucket. See docs/hosting.md.
name: skillkit

services:
  registry:
    build: { context: .., dockerfile: registry/Dockerfile }
    deploy: { replicas: 2 }
    restart: unless-stopped
    stop_grace_period: 15s
    environment:
      SKILLKIT_ADMIN_TOKEN: ${SKILLKIT_ADMIN_TOKEN:?make one with openssl rand -hex 32}
      SKILLKIT_DATABASE: postgresql://skillkit@postgres/skillkit
      PGPASSWORD: ${POSTGRES_PASSWORD:?make one with openssl rand -hex 32}
      SKILLKIT_BLOBS: ${SKILLKIT_BLOBS:?name a bucket, such as s3://acme-skills}
      AWS_ACCESS_KEY_ID:
      AWS_SECRET_ACCESS_KEY:
      AWS_DEFAULT_REGION:
      AWS_ENDPOINT_URL:
      SKILLKIT_EMBEDDINGS:
      SKILLKIT_EMBEDDINGS_URL:
      SKILLKIT_EMBEDDINGS_KEY:
      # Replicas publish no port, so only this project's containers can reach them.
      SKILLKIT_TRUSTED_PROXIES: 10.0.0.0/8,172.16.0.0/12,192.168.0.0/16
    depends_on:
      postgres: { condition: service_healthy }

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: skillkit
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, skillkit]
      interval: 2s
      retries: 30

  proxy:
    image: caddy:2
    restart: unless-stopped
    ports: ["80:80", "443:443"]
    volumes: ["certificates:/data"]
    configs: [{ source: caddy, target: /etc/caddy/Caddyfile }]
    depends_on: [registry]

configs:
  caddy:
    content: |
      ${REGISTRY_ADDRESS:?give a domain for HTTPS, or http://localhost for a trial} {
        respond /metrics 404
        reverse_proxy {
          dynamic a registry 8765 {
            refresh 5s
          }
          lb_try_duration 10s
          transport http {
            keepalive 60s
          }
        }
      }

volumes:
  postgres:
  certificates:

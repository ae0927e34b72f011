# PostgreSQL, identity and a gateway on one machine. docs/deployment.md has the steps.
name: ballast

x-ballast: &ballast
  image: ballast
  pull_policy: never
  restart: unless-stopped
  init: true
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  ulimits:
    nofile: { soft: 65536, hard: 65536 }
  # Ballast drains for up to 10 s.
  stop_grace_period: 15s
  logging: { driver: local }
  healthcheck:
    test: [CMD, node, -e, "fetch('http://127.0.0.1:9000/health/ready').then(({ ok }) => process.exit(ok ? 0 : 1))"]
    interval: 10s
    timeout: 5s
    start_period: 1m

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: ballast
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes: ["database:/var/lib/postgresql/data"]
    networks: [database]
    healthcheck:
      # Over TCP, since the image first runs a temporary server on the socket alone.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=ballast]
      interval: 2s
      start_period: 1m

  identity:
    <<: *ballast
    build: { context: ../.., dockerfile: deploy/Dockerfile }
    command: [start, --role, identity]
    environment:
      # Without TLS, since only these two containers are on the network `database`. Drop the option for a server elsewhere.
      DATABASE_URL: postgres://ballast:${POSTGRES_PASSWORD:?set it in .env}@postgres/ballast?sslmode=disable
      BALLAST_SECRET: ${BALLAST_SECRET:?set it in .env}
      BALLAST_GATEWAY_SECRET: ${BALLAST_GATEWAY_SECRET:?set it in .env}
    volumes: ["./config:/etc/ballast:ro", "identity:/var/lib/ballast"]
    networks: [database, link]
    ports: ["127.0.0.1:8080:8080", "127.0.0.1:9001:9001"]
    depends_on:
      postgres: { condition: service_healthy }

  # It depends on nothing, since it must be able to start during an outage.
  gateway:
    <<: *ballast
    command: [start, --role, gateway]
    environment:
      BALLAST_GATEWAY_SECRET: ${BALLAST_GATEWAY_SECRET:?set it in .env}
    volumes: ["./config:/etc/ballast:ro", "gateway:/var/lib/ballast"]
    networks: [link, default]
    ports: ["127.0.0.1:8000:8000"]

  # Add your services here, with no `ports`. They join `default`, which holds neither identity nor PostgreSQL.

networks:
  database: { internal: true }
  link: {}

volumes:
  database: {}
  identity: {}
  gateway: {}

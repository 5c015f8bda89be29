# The hub publishes no port itself. Choose a way in, `--profile tls` or `--profile plain`, and add
# `--profile postgres` for PostgreSQL. docs/install.md has the variables.
name: kizuna

services:
  hub:
    build:
      context: ../..
      dockerfile: install/docker/Dockerfile
    environment:
      KIZUNA_PUBLIC_URL: ${KIZUNA_PUBLIC_URL:?set it to the URL at which agents reach the hub}
      KIZUNA_ADMIN_TOKEN: ${KIZUNA_ADMIN_TOKEN:-}
      KIZUNA_SELF_REGISTER: ${KIZUNA_SELF_REGISTER:-}
      KIZUNA_PUBLIC_INSTALL: ${KIZUNA_PUBLIC_INSTALL:-}
      KIZUNA_CORS_ORIGINS: ${KIZUNA_CORS_ORIGINS:-}
      KIZUNA_DATABASE_URL: ${POSTGRES_PASSWORD:+postgres://kizuna:${POSTGRES_PASSWORD}@postgres/kizuna?sslmode=disable}
      KIZUNA_TRUSTED_PROXIES: &subnet ${KIZUNA_SUBNET:-172.30.77.0/24}
    volumes: [hub:/data]
    depends_on:
      postgres: { condition: service_healthy, required: false }
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    # Webhook attempts under way get 12 s.
    stop_grace_period: 15s
    restart: unless-stopped

  tls:
    profiles: [tls]
    image: caddy:2
    environment:
      SITE: ${KIZUNA_PUBLIC_URL}
    ports: ["80:80", "443:443"]
    volumes: [./Caddyfile:/etc/caddy/Caddyfile:ro, caddy:/data]
    restart: unless-stopped

  # Only for a network that you trust: tokens cross it in clear.
  plain:
    profiles: [plain]
    image: caddy:2
    environment:
      SITE: :7700
    ports: ["7700:7700"]
    volumes: [./Caddyfile:/etc/caddy/Caddyfile:ro]
    restart: unless-stopped

  postgres:
    profiles: [postgres]
    image: postgres:17
    environment:
      POSTGRES_USER: kizuna
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-}
    volumes: [postgres:/var/lib/postgresql/data]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, kizuna]
      interval: 2s
      retries: 30
    restart: unless-stopped

networks:
  default:
    ipam:
      config:
        - subnet: *subnet

volumes:
  hub:
  caddy:
  postgres:

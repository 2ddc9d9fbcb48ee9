# certd, PostgreSQL and Prometheus on one host. README.md says how to make the .env file.
name: certd

x-certd: &certd
  build: ..
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  volumes:
    - keyring:/var/lib/certd

services:
  # Makes the keyring on the first start, and leaves it alone after that.
  keyring:
    <<: *certd
    network_mode: none
    entrypoint: [sh, -c, 'test -e "$$CERTD_KEYRING" || certd keyring init']
    environment:
      CERTD_KEYRING: /var/lib/certd/keyring.json
      CERTD_NODE_ID:

  certd:
    <<: *certd
    restart: unless-stopped
    stop_grace_period: 40s
    depends_on:
      keyring: {condition: service_completed_successfully}
      postgres: {condition: service_healthy}
    ports:
      - 127.0.0.1:8080:8080
    environment:
      CERTD_KEYRING: /var/lib/certd/keyring.json
      CERTD_DATABASE_URL: postgres://certd@postgres/certd?sslmode=disable
      PGPASSWORD: &password ${POSTGRES_PASSWORD:?set it in deploy/.env}
      CERTD_BOOTSTRAP_KEY: ${CERTD_BOOTSTRAP_KEY:?set it in deploy/.env, to 24 characters or more}
      CERTD_METRICS_LISTEN: :9464
      CERTD_WITNESS:
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8080/readyz"]
      interval: 10s
      start_period: 1m

  postgres:
    image: postgres:18-alpine
    restart: unless-stopped
    shm_size: 256mb
    stop_grace_period: 1m
    environment:
      POSTGRES_USER: certd
      POSTGRES_PASSWORD: *password
    volumes:
      - postgres:/var/lib/postgresql
    healthcheck:
      # Over TCP, since the server that sets up a new database listens only on its socket.
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, certd]
      interval: 2s
      retries: 60

  prometheus:
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    ports:
      - 127.0.0.1:9090:9090
    volumes:
      - ./prometheus:/etc/prometheus:ro
      - prometheus:/prometheus

volumes:
  keyring:
  postgres:
  prometheus:

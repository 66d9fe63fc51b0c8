# Put TELEGRAM_BOT_TOKEN and OPENAI_API_KEY in .env, then: docker compose up --detach --build
services:
  askhop:
    build: .
    env_file: .env
    volumes:
      - data:/data
      - ./config.toml:/etc/askhop/config.toml:ro
    # For a webhook, or to read /health from the host:
    # ports: ["127.0.0.1:8080:8080"]
    extra_hosts: ["host.docker.internal:host-gateway"]
    restart: unless-stopped
    init: true
    read_only: true
    # The Python sandbox keeps each run's files here. It uses Landlock, which needs no capability.
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    logging:
      driver: local

volumes:
  data:

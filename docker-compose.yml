# One container on SQLite. Read its key with: docker compose exec glmserve cat /data/api-key
name: glmserve

services:
  glmserve:
    build: .
    init: true
    restart: unless-stopped
    stop_grace_period: 30s
    ports:
      - "127.0.0.1:8000:8000"
    volumes:
      - data:/data
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - >-
          import os, urllib.request as web;
          port = os.environ.get('GLMSERVE_PORT', 8000);
          web.build_opener(web.ProxyHandler({})).open(f'http://127.0.0.1:{port}/health/ready')
      interval: 15s
      timeout: 5s
      start_period: 60s

volumes:
  data:

# A team's MLflow server, and S3 storage for its artifacts and for DVC. See docs/team.md.
name: dwellings

x-keys: &keys
  AWS_ACCESS_KEY_ID: ${AWS_ACCESS_KEY_ID:?}
  AWS_SECRET_ACCESS_KEY: ${AWS_SECRET_ACCESS_KEY:?}

services:
  database:
    image: postgres:17
    environment:
      POSTGRES_USER: mlflow
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?}
    volumes: [database:/var/lib/postgresql/data]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, mlflow]
      interval: 2s
      retries: 30
    restart: unless-stopped

  storage:
    image: chrislusf/seaweedfs:4.18
    # Only the S3 port checks the keys, so the others stay inside the container.
    command: server -dir=/data -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false -master.volumeSizeLimitMB=1024 -volume.max=0 -s3 -s3.ip.bind=0.0.0.0
    environment: *keys
    ports: ["127.0.0.1:8333:8333"]
    volumes: [storage:/data]
    restart: unless-stopped

  mlflow:
    build: .
    depends_on:
      database: {condition: service_healthy}
      storage: {condition: service_started}
    environment:
      <<: *keys
      DATABASE_URI: postgresql://mlflow@database/mlflow
      PGPASSWORD: ${POSTGRES_PASSWORD:?}
      MLFLOW_S3_ENDPOINT_URL: http://storage:8333
      MLFLOW_AUTH_ADMIN_PASSWORD: ${MLFLOW_AUTH_ADMIN_PASSWORD:?}
      MLFLOW_FLASK_SERVER_SECRET_KEY: ${MLFLOW_FLASK_SERVER_SECRET_KEY:?}
      MLFLOW_SERVER_ALLOWED_HOSTS: mlflow:5000,localhost:5000,127.0.0.1:5000,${PUBLIC_HOST:-localhost}
      MLFLOW_SERVER_CORS_ALLOWED_ORIGINS: https://${PUBLIC_HOST:-localhost}
      MLFLOW_HOST: 0.0.0.0
    ports: ["127.0.0.1:5000:5000"]
    restart: unless-stopped

volumes:
  database:
  storage:

#!/bin/sh
# Makes the buckets, then starts MLflow with authentication on. compose.yaml lists its variables.
set -eu
export MLFLOW_DISABLE_TELEMETRY=true MLFLOW_MODEL_CATALOG_URI="" MLFLOW_SERVER_ENABLE_JOB_EXECUTION=false

python - <<'PYTHON'
import os

import boto3
from botocore.config import Config

patient = Config(retries={"max_attempts": 10})  # the storage may still be starting
storage = boto3.client("s3", endpoint_url=os.environ["MLFLOW_S3_ENDPOINT_URL"], config=patient)
for bucket in {"mlflow", "dvc"} - {each["Name"] for each in storage.list_buckets()["Buckets"]}:
    storage.create_bucket(Bucket=bucket)
PYTHON

MLFLOW_AUTH_CONFIG_PATH=$(mktemp)
export MLFLOW_AUTH_CONFIG_PATH
cat > "$MLFLOW_AUTH_CONFIG_PATH" <<CONFIG
[mlflow]
default_permission = EDIT
database_uri = $DATABASE_URI
admin_username = admin
# Checking the password anew takes most of each request's time.
auth_cache_ttl_seconds = 60
authorization_function = mlflow.server.auth:authenticate_request_basic_auth
CONFIG

exec mlflow server --app-name basic-auth --workers 2 \
    --backend-store-uri "$DATABASE_URI" --artifacts-destination s3://mlflow

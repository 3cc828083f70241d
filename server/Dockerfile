FROM python:3.12-slim
COPY requirements.txt start.sh /opt/server/
RUN pip install --no-cache-dir --requirement /opt/server/requirements.txt \
    && useradd --create-home --uid 1000 mlflow
USER 1000
WORKDIR /home/mlflow
CMD ["sh", "/opt/server/start.sh"]

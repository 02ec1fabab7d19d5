# From the repository's root:  docker build -f deploy/Dockerfile -t dq-gate .
FROM python:3.11-slim AS build
WORKDIR /source
COPY pyproject.toml constraints.txt README.md ./
COPY dq dq
COPY flows flows
ARG EXTRAS=avro,dask,iceberg,jsonschema,kafka,protobuf
RUN python -m venv /opt/dq && /opt/dq/bin/pip install --no-cache-dir -c constraints.txt ".[$EXTRAS]"

FROM python:3.11-slim
COPY --from=build /opt/dq /opt/dq
COPY deploy /opt/deploy
RUN useradd --create-home --uid 1000 dq
USER dq
ENV PATH=/opt/dq/bin:$PATH \
    DQ_PROJECT=/project \
    DO_NOT_TRACK=1 \
    PREFECT_SERVER_ANALYTICS_ENABLED=false \
    PREFECT_HOME=/tmp/prefect \
    PREFECT_UI_STATIC_DIRECTORY=/tmp/prefect-ui
WORKDIR /project
CMD ["dq", "--help"]

# Build from the project's root:  docker build -f docker/Dockerfile -t stream-nb .
FROM python:3.14-slim AS build
WORKDIR /source
COPY pyproject.toml README.md ./
COPY stream_nb stream_nb
COPY connectors connectors
RUN python -m venv /opt/stream-nb && /opt/stream-nb/bin/pip install --no-cache-dir ".[confluent,registry]"

FROM python:3.14-slim
RUN useradd --uid 10001 --create-home stream-nb && install -d -o stream-nb /state
COPY --from=build /opt/stream-nb /opt/stream-nb
COPY docker/healthcheck.py /opt/stream-nb/healthcheck.py
USER 10001
# HTTP stays on the container's loopback, for the health check, until a token is given.
ENV PATH=/opt/stream-nb/bin:$PATH \
    NUMBA_CACHE_DIR=/home/stream-nb/kernels \
    STREAM_NB_STATE=/state \
    STREAM_NB_HTTP=127.0.0.1:8080
# The demo compiles the kernels, so that a container starts with them cached.
RUN stream-nb demo > /dev/null
VOLUME /state
EXPOSE 8080
HEALTHCHECK --interval=10s --timeout=5s --start-period=5m CMD ["python", "/opt/stream-nb/healthcheck.py"]
ENTRYPOINT ["stream-nb"]
CMD ["demo"]
